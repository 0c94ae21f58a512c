// The arithmetic behind the classes PCG32 and Philox4x32.

#ifndef PYTHON_EXTRAS_RANDOM_H_
#define PYTHON_EXTRAS_RANDOM_H_

#include "python/object.h"

namespace tracejit::python {

void BindRandom(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXTRAS_RANDOM_H_
