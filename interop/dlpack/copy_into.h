// Writes results to memory that another library has set aside for them.

#ifndef INTEROP_DLPACK_COPY_INTO_H_
#define INTEROP_DLPACK_COPY_INTO_H_

#include <dlpack/dlpack.h>

#include "interop/dlpack/tensor.h"

namespace tracejit::interop {

// `target` may be on any device, and must be dense, in row-major order, with the shape and the
// elements of `source`. On CUDA the copy is only launched: see HandOver.
void CopyInto(const DLTensor& target, const Tensor& source);

}  // namespace tracejit::interop

#endif  // INTEROP_DLPACK_COPY_INTO_H_
