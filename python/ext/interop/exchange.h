// Binds DLPack and the buffer protocol.

#ifndef PYTHON_EXT_INTEROP_EXCHANGE_H_
#define PYTHON_EXT_INTEROP_EXCHANGE_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindExchange(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_INTEROP_EXCHANGE_H_
