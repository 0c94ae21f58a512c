// DLPack tensors in the capsules that Python libraries pass around.

#ifndef PYTHON_EXT_INTEROP_CAPSULE_H_
#define PYTHON_EXT_INTEROP_CAPSULE_H_

#include "interop/dlpack/export.h"
#include "interop/dlpack/foreign_tensor.h"
#include "python/ext/object.h"

namespace tracejit::python {

// Takes the tensor out of `capsule`, which is marked as used. Throws if it holds none.
interop::ForeignTensor Consume(PyObject* capsule);

// The tensor in `capsule`, which keeps it. Throws if it holds none.
const DLTensor& Peek(PyObject* capsule);

// The capsule releases the tensor unless a consumer takes it.
Object ToCapsule(interop::Exported exported, bool versioned);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_INTEROP_CAPSULE_H_
