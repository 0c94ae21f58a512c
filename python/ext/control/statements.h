// The drivers of array/control with Python callbacks, over lists of array objects.
//
// `mode` is "symbolic", "evaluated" or None. `describe(array)` gives a captured array's name.

#ifndef PYTHON_EXT_CONTROL_STATEMENTS_H_
#define PYTHON_EXT_CONTROL_STATEMENTS_H_

#include <optional>
#include <tuple>

#include "array/control/func.h"
#include "array/core/array.h"
#include "python/ext/object.h"

namespace tracejit::python {

// `loop` has these methods, in which `arrays` is None for what the call before gave:
//   test(arrays) -> (condition, the state's arrays or None if they are the same)
//   step(arrays) -> the next state's arrays
//   restart(), describe(array)
Object RunWhileLoop(PyObject* loop, PyObject* state, PyObject* names, array::Array& entry,
                    PyObject* captured, PyObject* mode, PyObject* compress);

// `arms` has these methods:
//   run(function) -> the arrays that an arm gives
//   match() -> for each output (name, a position or None for each arm, otherwise or None, like)
//   describe(array)
Object RunIfStmt(PyObject* arms, PyObject* arguments, PyObject* references, array::Array& condition,
                 PyObject* on_true, PyObject* on_false, PyObject* mode);
Object RunSwitch(PyObject* arms, PyObject* arguments, array::Array& index, PyObject* active,
                 PyObject* targets, PyObject* mode);

// `function()` gives a list of arrays. See array/control/func.h.
Object RunByValue(PyObject* function, PyObject* arguments);
std::tuple<Object, bool, std::optional<array::TracedFunc>> TraceFunc(PyObject* function,
                                                                     PyObject* arguments,
                                                                     PyObject* captures);
Object FuncSignature(PyObject* arguments);
// These give arrays with the classes of those in `like`. The first gives None if it cannot call.
Object CallTracedFunc(const array::TracedFunc& traced, PyObject* arguments, PyObject* like);
Object FuncLayouts(const array::TracedFunc& traced, PyObject* like);

// `step(carry, x)` takes two lists of arrays and gives two. These give the last carry, and RunScan
// also the stacked outputs.
Object RunScan(PyObject* step, PyObject* init, PyObject* xs, PyObject* names, PyObject* length,
               bool reverse, PyObject* budget, bool progress);
Object RunIterate(PyObject* step, PyObject* state, PyObject* names, PyObject* most,
                  PyObject* budget, bool progress);
// `call()` gives the arrays that outlive it.
void RunCheckpoint(PyObject* call, PyObject* arguments);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_CONTROL_STATEMENTS_H_
