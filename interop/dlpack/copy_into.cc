#include "interop/dlpack/copy_into.h"

#include <cstddef>
#include <cstdint>

#include "backends/cuda/sharing.h"
#include "backends/runtime/transfer.h"
#include "interop/dlpack/format.h"
#include "ir/base/error.h"

namespace tracejit::interop {
namespace {

bool IsDense(const DLTensor& view, const array::Shape& shape) {
  if (static_cast<size_t>(view.ndim) != shape.size()) return false;
  int64_t stride = 1;
  for (size_t i = shape.size(); i-- > 0; stride *= shape[i]) {
    if (view.shape[i] != shape[i]) return false;
    if (view.strides != nullptr && shape[i] > 1 && view.strides[i] != stride) return false;
  }
  return true;
}

}  // namespace

void CopyInto(const DLTensor& target, const Tensor& source) {
  const Var& values = source.value.var();
  if (values.width() == 0) return;
  const Format format = FormatOf(target.dtype);
  if (format.encoding != Format::Encoding::kPlain || format.stored != values.type() ||
      !IsDense(target, source.shape)) {
    Fail(ErrorKind::kValue, "tracejit: the memory for a result is not a dense tensor of ",
         DtypeName(values.type()), " with the shape ", array::ShapeText(source.shape), ".");
  }
  void* data = static_cast<std::byte*>(target.data) + target.byte_offset;
  if (BackendOf(target.device) != BackendId::kCuda) return runtime::Download(values, data);
  cuda::CopyOut(data, *runtime::BufferOf(runtime::Migrate(values, BackendId::kCuda)));
}

}  // namespace tracejit::interop
