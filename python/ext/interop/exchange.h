// DLPack and the buffer protocol.

#ifndef PYTHON_EXT_INTEROP_EXCHANGE_H_
#define PYTHON_EXT_INTEROP_EXCHANGE_H_

#include "array/core/array.h"
#include "python/ext/object.h"

namespace tracejit::python {

// Lets constructors take other libraries' tensors, and arrays offer their buffers.
void ConnectExchange();

array::ArrayRef ImportDlpack(PyObject* capsule, PyObject* copy);
// `stream` is the consumer's, or None.
Object ExportDlpack(const array::Array& array, bool versioned, bool writable, bool to_host,
                    PyObject* stream, bool may_show_loan);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_INTEROP_EXCHANGE_H_
