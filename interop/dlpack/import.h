// Turns a DLPack tensor into a traced value, without copying it.

#ifndef INTEROP_DLPACK_IMPORT_H_
#define INTEROP_DLPACK_IMPORT_H_

#include "interop/dlpack/foreign_tensor.h"
#include "interop/dlpack/tensor.h"
#include "ir/registry/var.h"

namespace tracejit::interop {

struct Imported {
  Tensor tensor;
  // The node that reads the producer's memory, if there is one. See interop/dlpack/loan.h.
  Var loan;
  // If so, the tensor has an extra first axis for the real and imaginary parts.
  bool is_complex = false;
  // Whether the elements are not the producer's own, because those are misaligned or widened.
  bool is_copy = false;
};

// Any strides are allowed: they become index arithmetic in the kernels that use the value. bfloat16
// becomes Float32. The producer's memory is never written, and is released with the last value that
// reads it. Throws for a malformed tensor, and releases it then too.
Imported Import(ForeignTensor foreign);

// The same contents in memory of the library's own. `foreign` is released on return.
Imported ImportCopy(ForeignTensor foreign);

}  // namespace tracejit::interop

#endif  // INTEROP_DLPACK_IMPORT_H_
