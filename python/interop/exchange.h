// Binds DLPack and the buffer protocol.

#ifndef PYTHON_INTEROP_EXCHANGE_H_
#define PYTHON_INTEROP_EXCHANGE_H_

#include "python/object.h"

namespace tracejit::python {

void BindExchange(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_INTEROP_EXCHANGE_H_
