// Any Python object as an operand of array/algebra/formulas.h.
//
// Operators are Python's own, and the functions are the package's. So a formula treats integers,
// lists, NumPy's arrays and a user's subclasses just as it would if it were written in Python.

#ifndef PYTHON_EXT_TYPES_PYTHON_TERM_H_
#define PYTHON_EXT_TYPES_PYTHON_TERM_H_

#include <utility>

#include "ir/base/op.h"
#include "python/ext/object.h"

namespace tracejit::python {

class PythonTerm {
 public:
  explicit PythonTerm(Object object) : object_(std::move(object)) {}
  PythonTerm(double number) : object_(NewFloat(number)) {}
  PythonTerm(int number) : object_(NewInt(number)) {}

  PyObject* get() const { return object_.get(); }

 private:
  Object object_;
};

// Names the module whose functions those below call.
void SetTermModule(PyObject* module);

// See array/algebra/term.h.
PythonTerm Apply(Op op, const PythonTerm& a);
PythonTerm Apply(Op op, const PythonTerm& a, const PythonTerm& b);
PythonTerm Fma(const PythonTerm& a, const PythonTerm& b, const PythonTerm& c);
PythonTerm Select(const PythonTerm& mask, const PythonTerm& a, const PythonTerm& b);
PythonTerm Dot(const PythonTerm& a, const PythonTerm& b);
PythonTerm Norm(const PythonTerm& a);
PythonTerm Normalize(const PythonTerm& a);
PythonTerm Like(const PythonTerm& like, const PythonTerm& value);
PythonTerm Components(const PythonTerm& a);
double Epsilon(const PythonTerm& a);
bool IsRecorded(const PythonTerm& a);
PythonTerm Detach(const PythonTerm& a);
PythonTerm ReplaceGrad(const PythonTerm& primal, const PythonTerm& source);

inline PythonTerm operator-(const PythonTerm& a) {
  return PythonTerm(Own(PyNumber_Negative(a.get())));
}

#define TRACEJIT_PYTHON_OPERATOR(name, function, ...)                              \
  inline PythonTerm name(const PythonTerm& a, const PythonTerm& b) {               \
    return PythonTerm(Own(function(a.get(), b.get() __VA_OPT__(, ) __VA_ARGS__))); \
  }

TRACEJIT_PYTHON_OPERATOR(operator+, PyNumber_Add)
TRACEJIT_PYTHON_OPERATOR(operator-, PyNumber_Subtract)
TRACEJIT_PYTHON_OPERATOR(operator*, PyNumber_Multiply)
TRACEJIT_PYTHON_OPERATOR(operator/, PyNumber_TrueDivide)
TRACEJIT_PYTHON_OPERATOR(operator&, PyNumber_And)
TRACEJIT_PYTHON_OPERATOR(operator|, PyNumber_Or)
TRACEJIT_PYTHON_OPERATOR(operator<, PyObject_RichCompare, Py_LT)
TRACEJIT_PYTHON_OPERATOR(operator>, PyObject_RichCompare, Py_GT)
TRACEJIT_PYTHON_OPERATOR(operator>=, PyObject_RichCompare, Py_GE)
TRACEJIT_PYTHON_OPERATOR(Equal, PyObject_RichCompare, Py_EQ)

#undef TRACEJIT_PYTHON_OPERATOR

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TYPES_PYTHON_TERM_H_
