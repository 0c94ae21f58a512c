// The arithmetic behind the classes PCG32 and Philox4x32. bind.cc documents each function.

#ifndef PYTHON_EXT_EXTRAS_RANDOM_H_
#define PYTHON_EXT_EXTRAS_RANDOM_H_

#include "python/ext/object.h"

namespace tracejit::python {

Object SeedPcg32(PyObject* generator, PyObject* state, PyObject* sequence);
Object DrawPcg32(PyObject* generator, PyObject* element, bool normal, bool backward,
                 PyObject* active);
void AdvancePcg32(PyObject* generator, PyObject* steps);
Object Pcg32Distance(PyObject* generator, PyObject* origin);
Object PhiloxVariates(PyObject* generator, PyObject* element, bool normal);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_EXTRAS_RANDOM_H_
