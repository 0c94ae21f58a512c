#include "python/ext/runtime/evaluation.h"

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "array/core/array.h"
#include "array/core/layout.h"
#include "backends/runtime/eval.h"
#include "ir/base/error.h"
#include "ir/base/flags.h"
#include "ir/registry/scope.h"
#include "ir/registry/var.h"
#include "python/ext/function.h"
#include "python/ext/hooks.h"
#include "python/ext/pytree.h"

namespace tracejit::python {
namespace {

using array::Array;
using Vars = absl::InlinedVector<Var, 8>;

// JitFlag.SymbolicScope, which reports on the thread and is not stored.
constexpr uint32_t kSymbolicScope = 1U << 19;

Vars VarsOf(const Arguments& args) {
  Vars vars;
  for (PyObject* tree : args.rest) {
    VisitSlots(args.call, tree, [&](Array& slot) { vars.push_back(slot.value.var()); });
  }
  return vars;
}

Object Eval(const Arguments& args) {
  const bool computed = runtime::Flush(VarsOf(args));
  WriteDelayedOutput();
  return NewBool(computed);
}

Object MakeOpaque(const Arguments& args) {
  Vars vars;
  for (PyObject* tree : args.rest) {
    VisitSlots(args.call, tree, [&](Array& slot) {
      if (!slot.type().is_jit()) return;
      array::HideValue(slot);
      vars.push_back(slot.value.var());
    });
  }
  runtime::Flush(vars);
  return None();
}

uint32_t FlagBits(const Arguments& args) {
  if (PyLong_Check(args[0]) == 0) {
    Fail(ErrorKind::kType, args.call, ": expected a JitFlag, not ", Repr(args[0]), ".");
  }
  return static_cast<uint32_t>(AsInt(args[0]));
}

void BindVariables(PyObject* module) {
  Define(
      module, "eval(*args)",
      "Computes and stores the arrays in the PyTrees `args`, together with those that were "
      "scheduled and this thread's pending scatters. Constants stay as they are. Returns whether "
      "there was anything to compute.",
      Eval);
  Define(module, "set_output_hook(function, /)",
         "Makes evaluations and reads call `function`, or nothing if it is None.",
         [](const Arguments& args) {
           Py_XSETREF(output_hook, args.Given(0) ? Py_NewRef(args[0]) : nullptr);
           return None();
         });
  Define(module, "schedule(*args)",
         "Queues the arrays in the PyTrees `args` for this thread's next evaluation, so that they "
         "share its kernels. Returns whether any of them has yet to be computed.",
         [](const Arguments& args) {
           bool pending = false;
           for (const Var& var : VarsOf(args)) pending |= runtime::Schedule(var);
           return NewBool(pending);
         });
  Define(module, "make_opaque(*args)",
         "Evaluates the arrays in the PyTrees `args` in place, constants too, so that their values "
         "are not built into later kernels.",
         MakeOpaque);
  Define(module, "any_symbolic(arg, /)",
         "Returns whether an array in the PyTree depends on a symbolic loop or branch.",
         [](const Arguments& args) {
           bool symbolic = false;
           VisitSlots(args.call, args[0],
                      [&](Array& slot) { symbolic |= slot.value.var().scope() != nullptr; });
           return NewBool(symbolic);
         });
}

void BindFlags(PyObject* module) {
  Define(module, "flag(flag, /)", "Returns whether a JitFlag is set on this thread.",
         [](const Arguments& args) {
           const uint32_t scope = trace_state.scope != nullptr ? kSymbolicScope : 0;
           return NewBool(((trace_state.flags | scope) & FlagBits(args)) != 0);
         });
  Define(module, "set_flag(flag, value, /)", "Sets or clears a JitFlag on this thread.",
         [](const Arguments& args) {
           const uint32_t bits = FlagBits(args) & ~kSymbolicScope;
           trace_state.flags =
               AsBool(args[1]) ? trace_state.flags | bits : trace_state.flags & ~bits;
           return None();
         });
  Define(module, "trace_state.flags()", "Returns all flags of this thread.",
         [](const Arguments&) { return NewInt(trace_state.flags); });
}

}  // namespace

void BindEvaluation(PyObject* module) {
  BindVariables(module);
  BindFlags(module);
}

}  // namespace tracejit::python
