#include "python/ext/types/python_term.h"

#include <array>

#include "array/algebra/term.h"
#include "python/ext/array_object.h"

namespace tracejit::python {
namespace {

constinit PyObject* term_module = nullptr;

// `function` keeps what `name` is in the module, from the first call on.
template <typename... Terms>
PythonTerm CallNamed(PyObject*& function, const char* name, const Terms&... terms) {
  if (function == nullptr) function = GetAttr(term_module, name).release();
  return PythonTerm(Call(function, {terms.get()...}));
}

template <typename... Terms>
PythonTerm CallOp(Op op, const Terms&... terms) {
  static constinit std::array<PyObject*, kOpCount> functions = {};
  return CallNamed(functions[static_cast<int>(op)], Name(op), terms...);
}

}  // namespace

void SetTermModule(PyObject* module) { term_module = Py_NewRef(module); }

PythonTerm Apply(Op op, const PythonTerm& a) { return CallOp(op, a); }
PythonTerm Apply(Op op, const PythonTerm& a, const PythonTerm& b) { return CallOp(op, a, b); }

PythonTerm Fma(const PythonTerm& a, const PythonTerm& b, const PythonTerm& c) {
  return CallOp(Op::kFma, a, b, c);
}

PythonTerm Select(const PythonTerm& mask, const PythonTerm& a, const PythonTerm& b) {
  return CallOp(Op::kSelect, mask, a, b);
}

PythonTerm Dot(const PythonTerm& a, const PythonTerm& b) {
  static constinit PyObject* function = nullptr;
  return CallNamed(function, "dot", a, b);
}

PythonTerm Norm(const PythonTerm& a) {
  static constinit PyObject* function = nullptr;
  return CallNamed(function, "norm", a);
}

PythonTerm Normalize(const PythonTerm& a) {
  static constinit PyObject* function = nullptr;
  return CallNamed(function, "normalize", a);
}

PythonTerm Like(const PythonTerm& like, const PythonTerm& value) {
  return PythonTerm(Call(reinterpret_cast<PyObject*>(Py_TYPE(like.get())), {value.get()}));
}

PythonTerm Components(const PythonTerm& a) {
  const bool special = IsArray(a.get()) && Unwrap(a.get()).type().is_special();
  return special ? PythonTerm(GetAttr(a.get(), "array")) : a;
}

double Epsilon(const PythonTerm& a) {
  return AsDouble(Call(Import("tracejit", "epsilon").get(), {a.get()}).get());
}

bool IsRecorded(const PythonTerm& a) {
  if (IsArray(a.get())) return array::IsRecorded(array::ArrayRef(&Unwrap(a.get())));
  static constinit PyObject* function = nullptr;
  return AsBool(CallNamed(function, "grad_enabled", a).get());
}

PythonTerm Detach(const PythonTerm& a) {
  static constinit PyObject* function = nullptr;
  return CallNamed(function, "detach", a);
}

PythonTerm ReplaceGrad(const PythonTerm& primal, const PythonTerm& source) {
  static constinit PyObject* function = nullptr;
  return CallNamed(function, "replace_grad", primal, source);
}

}  // namespace tracejit::python
