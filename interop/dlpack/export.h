// Hands arrays to other libraries. A writable export has a buffer that nothing else reads.

#ifndef INTEROP_DLPACK_EXPORT_H_
#define INTEROP_DLPACK_EXPORT_H_

#include <dlpack/dlpack.h>

#include <cstdint>
#include <vector>

#include "array/core/array.h"
#include "interop/dlpack/format.h"
#include "interop/dlpack/tensor.h"
#include "ir/base/buffer.h"
#include "ir/base/ref.h"
#include "ir/base/type.h"

namespace tracejit::interop {

// Dense, in row-major order. Making one throws if the contents depend on an access out of range.
struct Exported {
  Ref<Buffer> buffer;
  BackendId backend = BackendId::kCpu;
  Format format;
  array::Shape shape;
  bool writable = false;
};

// The tensor's own buffer, read-only. It keeps its contents whatever then happens to the array.
// Memory that is lent for one call is first replaced by a copy, unless `may_show_loan` and it is
// on the CPU.
Exported ExportShared(Tensor tensor, bool may_show_loan = false);

// Evaluates all of `tensors` together, and with them what a user's eval() would. A pending value is
// computed straight into its export; only one that is stored and still in use is copied.
std::vector<Exported> ExportWritable(std::vector<Tensor> tensors);

// Any array, on `backend`. A complex one gets complex elements.
Exported ExportArray(const array::Array& array, BackendId backend, bool writable,
                     bool may_show_loan = false);

// Whether a read-only ExportArray on the array's own backend shows memory that the array holds.
bool CanShare(const array::Array& array);

// The deleters may run on any thread, at any time. An unversioned tensor cannot
// say that it is read-only, so ToManaged throws unless `exported` is writable.
DLManagedTensor* ToManaged(Exported exported);
DLManagedTensorVersioned* ToVersioned(Exported exported);

}  // namespace tracejit::interop

#endif  // INTEROP_DLPACK_EXPORT_H_
