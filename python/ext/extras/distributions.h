// The distributions that python/tracejit/random.py makes from uniform variates.

#ifndef PYTHON_EXT_EXTRAS_DISTRIBUTIONS_H_
#define PYTHON_EXT_EXTRAS_DISTRIBUTIONS_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindDistributions(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_EXTRAS_DISTRIBUTIONS_H_
