// The lookups and stores behind the texture classes.

#ifndef PYTHON_EXTRAS_TEXTURE_H_
#define PYTHON_EXTRAS_TEXTURE_H_

#include "python/object.h"

namespace tracejit::python {

void BindTexture(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXTRAS_TEXTURE_H_
