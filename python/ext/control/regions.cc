#include "python/ext/control/regions.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "array/control/branches.h"
#include "array/control/evaluated_loop.h"
#include "array/control/state.h"
#include "array/control/symbolic_loop.h"
#include "ir/base/error.h"
#include "ir/registry/scope.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/control/captures.h"
#include "python/ext/frames.h"
#include "python/ext/function.h"
#include "python/ext/runtime/host.h"

namespace tracejit::python {
namespace {

using array::Arrays;
using array::Branches;
using array::EvaluatedLoop;
using array::SymbolicLoop;

Arrays ToArrays(const Arguments& args, size_t position) {
  Arrays arrays;
  for (const Object& item : Items(args[position])) {
    arrays.emplace_back(&RequireArray(args.call, item.get()));
  }
  return arrays;
}

std::vector<std::string> ToNames(PyObject* list) {
  std::vector<std::string> names;
  for (const Object& item : Items(list)) names.emplace_back(AsString(item.get()));
  return names;
}

// A list of `arrays` with the classes of the objects in `like`, or None.
Object WrapAll(const std::optional<Arrays>& arrays, PyObject* like) {
  if (!arrays) return None();
  std::vector<Object> objects = Items(like);
  if (objects.size() != arrays->size()) FailInternal("a region has lost an array");
  for (size_t i = 0; i < objects.size(); ++i) objects[i] = WrapLike(objects[i].get(), (*arrays)[i]);
  return NewList(objects);
}

void BindSymbolicLoop(PyObject* module) {
  Define(module, "open_symbolic_loop(state, names, entry)",
         "Makes the arrays of `state` symbolic, and returns a frame.", [](const Arguments& args) {
           WatchInterrupts();
           return OpenFrame<SymbolicLoop>(ToArrays(args, 0), ToNames(args[1]),
                                          RequireArray(args.call, args[2]));
         });
  Define(module, "symbolic_loop_touched(frame)", "Returns whether anything has been changed.",
         [](const Arguments& args) { return NewBool(Frame<SymbolicLoop>(args[0])->Touched()); });
  Define(module, "finish_symbolic_loop(frame, condition, next)",
         "Returns the final state, or None if the loop has to be evaluated.",
         [](const Arguments& args) {
           return WrapAll(Frame<SymbolicLoop>(args[0])->Finish(RequireArray(args.call, args[1]),
                                                               ToArrays(args, 2)),
                          args[2]);
         });
  Define(module, "symbolic_loop_entry(frame)", "Returns the entry condition, at the loop's width.",
         [](const Arguments& args) { return Wrap(Frame<SymbolicLoop>(args[0])->WideEntry()); });
  Define(module, "in_symbolic_loop()", "Returns whether this thread is recording a loop.",
         [](const Arguments&) { return NewBool(Scope::BodyOf(trace_state.scope) != nullptr); });
}

void BindEvaluatedLoop(PyObject* module) {
  Define(module, "open_evaluated_loop(state, names, entry, compress)", "Returns a frame.",
         [](const Arguments& args) {
           return OpenFrame<EvaluatedLoop>(ToArrays(args, 0), ToNames(args[1]),
                                           RequireArray(args.call, args[2]), AsBool(args[3]));
         });
  Define(module, "begin_iteration(frame, like)", "Returns the state, or None after the last one.",
         [](const Arguments& args) {
           return WrapAll(Frame<EvaluatedLoop>(args[0])->Begin(), args[1]);
         });
  Define(module, "end_iteration(frame, condition, next)", "Takes the next state and its condition.",
         [](const Arguments& args) {
           Frame<EvaluatedLoop>(args[0])->End(ToArrays(args, 2), RequireArray(args.call, args[1]));
           return None();
         });
  Define(module, "finish_evaluated_loop(frame, like)", "Returns the final state.",
         [](const Arguments& args) {
           return WrapAll(Frame<EvaluatedLoop>(args[0])->Finish(), args[1]);
         });
}

Object FinishBranches(const Arguments& args) {
  std::vector<Arrays> results;
  for (const Object& arm : Items(args[1])) {
    Arrays& arrays = results.emplace_back();
    for (const Object& item : Items(arm.get())) arrays.emplace_back(UnwrapOrNull(item.get()));
  }
  return WrapAll(Frame<Branches>(args[0])->Finish(results, ToNames(args[2]), AsBool(args[3])),
                 args[4]);
}

void BindBranches(PyObject* module) {
  Define(module, "check_condition(call, condition)", "Raises unless control flow can use it.",
         [](const Arguments& args) {
           const array::Condition condition(AsString(args[0]), RequireArray(args.call, args[1]));
           return None();
         });
  Define(module, "all_lanes(like)", "Returns a true mask on the backend of an array.",
         [](const Arguments& args) {
           return Wrap(Coerce(RequireArray(args.call, args[0]).type().flat().mask(), Py_True));
         });
  Define(module, "open_branches(call, arguments, symbolic)", "Returns a frame.",
         [](const Arguments& args) {
           return OpenFrame<Branches>(std::string(AsString(args[0])), ToArrays(args, 1),
                                      AsBool(args[2]));
         });
  Define(module, "begin_arm(frame, condition)", "Enters the lanes of `condition`.",
         [](const Arguments& args) {
           Frame<Branches>(args[0])->Begin(RequireArray(args.call, args[1]));
           return None();
         });
  Define(module, "end_arm(frame, results)", "Leaves them, and returns copies of `results`.",
         [](const Arguments& args) {
           return WrapAll(Frame<Branches>(args[0])->End(ToArrays(args, 1)), args[1]);
         });
  Define(module, "finish_branches(frame, results, names, exhaustive, like)",
         "Merges the results of the arms, in which None stands for zeros.", FinishBranches);
  Define(module, "switch_lanes(index, count, active, arguments)",
         "Returns the active lanes whose index is in range.", [](const Arguments& args) {
           const array::Array& index = RequireArray(args.call, args[0]);
           const array::ArrayRef active = Coerce(index.type().flat().mask(), args[2]);
           return Wrap(array::SwitchLanes(index, static_cast<uint32_t>(AsInt(args[1])), *active,
                                          ToArrays(args, 3)));
         });
}

}  // namespace

void BindRegions(PyObject* module) {
  BindSymbolicLoop(module);
  BindCaptures(module);
  BindEvaluatedLoop(module);
  BindBranches(module);
}

}  // namespace tracejit::python
