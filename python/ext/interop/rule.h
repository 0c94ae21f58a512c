// Puts the results of other libraries on the tape, with a Python function for their derivatives.

#ifndef PYTHON_EXT_INTEROP_RULE_H_
#define PYTHON_EXT_INTEROP_RULE_H_

#include "python/ext/object.h"

namespace tracejit::python {

// Returns the outputs as tensors that depend on the inputs. `derive(forward, seeds, inputs)` gives
// their derivatives, with None for zero. Its `inputs` are None unless the derivatives must be
// differentiable.
Object AttachRule(PyObject* derive, PyObject* input_arrays, PyObject* output_arrays);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_INTEROP_RULE_H_
