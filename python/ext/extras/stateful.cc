#include "python/ext/extras/stateful.h"

#include <vector>

#include "absl/types/span.h"
#include "backends/runtime/eval.h"
#include "ir/base/error.h"
#include "ir/registry/scope.h"
#include "python/ext/array_object.h"
#include "python/ext/function.h"
#include "python/ext/pytree.h"

namespace tracejit::python {
namespace {

std::vector<Object> Children(PyObject* self) {
  return Items(Call(GetAttr(self, "_tree_children").get()).get());
}

Object Rebuild(PyObject* self, absl::Span<const Object> children) {
  return Call(GetAttr(self, "_tree_rebuild").get(), {NewList(children).get()});
}

}  // namespace

void BindStateful(PyObject* module) {
  Define(module, "register_tree_class(cls, /)",
         "Makes PyTree nodes of a class with the methods _tree_children and _tree_rebuild.",
         [](const Arguments& args) {
           if (PyType_Check(args[0]) == 0) {
             Fail(ErrorKind::kType, args.call, ": expected a class, not ", Repr(args[0]), ".");
           }
           RegisterTreeClass(reinterpret_cast<PyTypeObject*>(Py_NewRef(args[0])),
                             {.children = Children, .rebuild = Rebuild});
           return None();
         });
  Define(module, "type_module_name(dtype, /)", "Returns the name of an array class's module.",
         [](const Arguments& args) {
           return NewString(RequireType(args.call, args[0]).ModuleName());
         });
  Define(module, "store(array, /)", "Evaluates a flat array, and nothing else that is waiting.",
         [](const Arguments& args) {
           const Var var = RequireArray(args.call, args[0]).value.var();
           return NewBool(var && runtime::Eval({var}));
         });
  Define(module, "in_region()", "Returns whether a loop or branch, of any mode, is being traced.",
         [](const Arguments&) {
           return NewBool(trace_state.scope != nullptr || trace_state.mask != nullptr);
         });
}

}  // namespace tracejit::python
