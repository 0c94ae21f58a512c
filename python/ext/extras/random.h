// The arithmetic behind the classes PCG32 and Philox4x32.

#ifndef PYTHON_EXT_EXTRAS_RANDOM_H_
#define PYTHON_EXT_EXTRAS_RANDOM_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindRandom(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_EXTRAS_RANDOM_H_
