// The lookups and stores behind the texture classes.

#ifndef PYTHON_EXT_EXTRAS_TEXTURE_H_
#define PYTHON_EXT_EXTRAS_TEXTURE_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindTexture(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_EXTRAS_TEXTURE_H_
