// The lookups and stores behind the texture classes. bind.cc documents each function.

#ifndef PYTHON_EXT_EXTRAS_TEXTURE_H_
#define PYTHON_EXT_EXTRAS_TEXTURE_H_

#include <vector>

#include "python/ext/object.h"

namespace tracejit::python {

Object SampleTexture(PyObject* texture, PyObject* position, PyObject* active, bool linear);
Object TextureCorners(PyObject* texture, PyObject* position, PyObject* active);
Object SampleCubic(PyObject* texture, PyObject* position, PyObject* active,
                   const std::vector<std::vector<int>>& derivatives);
Object WrapCoordinates(PyObject* texture, PyObject* coordinates);
void WriteTexel(PyObject* texture, PyObject* coordinates, PyObject* active, PyObject* channels);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_EXTRAS_TEXTURE_H_
