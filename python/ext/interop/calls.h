// interop/call/call.h on Python objects, for functions that PyTorch and JAX call. bind.cc documents
// each function.

#ifndef PYTHON_EXT_INTEROP_CALLS_H_
#define PYTHON_EXT_INTEROP_CALLS_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "interop/call/call.h"
#include "python/ext/object.h"

namespace tracejit::python {

Object WrapTensors(absl::Span<const interop::Tensor> tensors);
interop::Call RecordCall(PyObject* function, PyObject* inputs, PyObject* watched, uint32_t flags);
interop::Call DeriveCall(const interop::Call& call, bool forward, PyObject* seeds,
                         bool differentiable);
Object FinishCalls(const std::vector<interop::Call*>& calls);
Object FinishBatch(interop::Call& call, PyObject* batch, PyObject* inputs);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_INTEROP_CALLS_H_
