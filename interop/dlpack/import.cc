#include "interop/dlpack/import.h"

#include <cstdint>
#include <cstdlib>
#include <limits>
#include <memory>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "backends/cuda/devices.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/transfer.h"
#include "interop/dlpack/format.h"
#include "interop/dlpack/loan.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::interop {
namespace {

class ForeignBuffer final : public BorrowedBuffer {
 public:
  ForeignBuffer(void* data, size_t size, ForeignTensor owner, BackendId backend)
      : BorrowedBuffer(data, size),
        owner_(std::move(owner)),
        device_(backend == BackendId::kCuda ? cuda::HoldDevice() : nullptr) {}

 private:
  ForeignTensor owner_;
  std::shared_ptr<const void> device_;
};

struct Axis {
  int64_t size;
  int64_t stride;
};

// Where the elements lie, counted in stored elements from the lowest one.
struct StridedView {
  // Innermost first. None has size 1, and no two can be merged.
  absl::InlinedVector<Axis, 4> axes;
  int64_t first = 0;
  int64_t span = 1;
};

template <typename... Parts>
[[noreturn]] void FailMalformed(const Parts&... parts) {
  Fail(ErrorKind::kValue, "tracejit: the DLPack tensor is malformed: ", parts..., ".");
}

array::Shape ShapeOf(const DLTensor& view) {
  if (view.ndim < 0) FailMalformed("its rank is ", view.ndim);
  if (view.ndim > array::kMaxRank) {
    Fail(ErrorKind::kValue, "tracejit: a tensor has rank ", view.ndim, ", and the limit is ",
         array::kMaxRank, ". Merge some of its axes.");
  }
  if (view.ndim > 0 && view.shape == nullptr) FailMalformed("it has no shape");
  array::Shape shape(view.shape, view.shape + view.ndim);
  for (const int64_t size : shape) {
    if (size < 0) FailMalformed("its shape is ", array::ShapeText(shape));
  }
  return shape;
}

void AddOuterAxis(StridedView& layout, int64_t size, int64_t stride, int64_t parts) {
  if (size == 1) return;
  const int64_t longest_stride = (kMaxWidth - layout.span) / (size - 1) / parts;
  if (stride > longest_stride || stride < -longest_stride) {
    Fail(ErrorKind::kValue, "tracejit: a tensor with the stride ", stride, " spans more than ",
         kMaxWidth, " elements. Make it contiguous first.");
  }
  stride *= parts;
  layout.span += (size - 1) * std::abs(stride);
  if (stride < 0) layout.first -= (size - 1) * stride;
  if (!layout.axes.empty() && stride == layout.axes.back().size * layout.axes.back().stride) {
    layout.axes.back().size *= size;
  } else {
    layout.axes.push_back({size, stride});
  }
}

// `view` must have between 1 and kMaxWidth elements.
StridedView LayoutOf(const DLTensor& view, bool is_complex) {
  StridedView layout;
  int64_t dense_stride = 1;
  for (int i = view.ndim - 1; i >= 0; --i) {
    const int64_t stride = view.strides != nullptr ? view.strides[i] : dense_stride;
    AddOuterAxis(layout, view.shape[i], stride, is_complex ? 2 : 1);
    dense_stride *= view.shape[i];
  }
  if (is_complex) AddOuterAxis(layout, 2, 1, 1);
  return layout;
}

void* LowestAddress(const DLTensor& view, const StridedView& layout, size_t element_size) {
  if (view.data == nullptr) FailMalformed("it has elements and no data");
  uintptr_t first = 0;
  const uintptr_t below = layout.first * element_size;
  const uintptr_t above = (layout.span - layout.first) * element_size;
  if (__builtin_add_overflow(reinterpret_cast<uintptr_t>(view.data), view.byte_offset, &first) ||
      first <= below || first > std::numeric_limits<uintptr_t>::max() - above) {
    FailMalformed("its offset and strides lead outside the address space");
  }
  return static_cast<char*>(view.data) + view.byte_offset - below;
}

// The `width` elements that `layout` picks from `memory`.
Var Arrange(const Var& memory, const StridedView& layout, uint32_t width) {
  if (layout.span == 1) return trace::Broadcast(memory, width);
  if (layout.axes.size() == 1 && layout.axes[0].stride == 1) return memory;

  const BackendId backend = memory.backend();
  // A negative stride wraps around, and so does the sum.
  const auto constant = [backend](int64_t value) {
    return trace::Literal(backend, Type::kUInt32, static_cast<uint32_t>(value));
  };
  Var index = constant(layout.first);
  Var rest = trace::Lanes(backend, width);
  for (const Axis& axis : layout.axes) {
    Var position = rest;
    if (&axis != &layout.axes.back()) {
      position = trace::Apply(Op::kMod, rest, constant(axis.size));
      rest = trace::Apply(Op::kDiv, rest, constant(axis.size));
    }
    index = trace::Apply(Op::kAdd, index, trace::Apply(Op::kMul, position, constant(axis.stride)));
  }
  return trace::Gather(memory, index, trace::True(backend));
}

Var Decode(const Var& stored, Format format) {
  if (format.encoding == Format::Encoding::kBfloat16) {
    const Var bits = trace::Cast(stored, Type::kUInt32);
    return trace::Bitcast(trace::Apply(Op::kShl, bits, trace::LiteralLike(bits, 16)),
                          Type::kFloat32);
  }
  return trace::Cast(stored, format.stored);
}

}  // namespace

Imported Import(ForeignTensor foreign) {
  const DLTensor& view = foreign.view();
  const BackendId backend = BackendOf(view.device);
  const Format format = FormatOf(view.dtype);
  // Kernels rely on a Bool being 0 or 1, which a producer's bytes need not be.
  const Type stored = format.stored == Type::kBool ? Type::kUInt8 : format.stored;

  Imported result = {.is_complex = format.encoding == Format::Encoding::kComplex};
  array::Shape& shape = result.tensor.shape = ShapeOf(view);
  if (result.is_complex) shape.insert(shape.begin(), 2);
  const uint32_t width = array::ElementCount(shape);
  if (width == 0) {
    result.tensor.value = Decode(trace::Literal(backend, stored, 0, 0), format);
    return result;
  }

  const StridedView layout = LayoutOf(view, result.is_complex);
  const auto span = static_cast<uint32_t>(layout.span);
  void* data = LowestAddress(view, layout, SizeOf(stored));
  result.is_copy = format.encoding == Format::Encoding::kBfloat16;
  Var memory;
  if (reinterpret_cast<uintptr_t>(data) % SizeOf(stored) == 0) {
    memory = result.loan = trace::FromBuffer(
        backend, stored, span,
        MakeRef<ForeignBuffer>(data, span * SizeOf(stored), std::move(foreign), backend));
  } else if (backend == BackendId::kCpu) {
    memory = runtime::Upload(backend, stored, span, data);
    result.is_copy = true;
  } else {
    FailMalformed("its data is not aligned to its elements");
  }
  result.tensor.value = Decode(Arrange(memory, layout, width), format);
  return result;
}

Imported ImportCopy(ForeignTensor foreign) {
  Imported result = Import(std::move(foreign));
  const Var loan = std::move(result.loan);
  if (!loan) return result;
  const Var& value = result.tensor.value.var();
  if (value == loan || loan.width() == 1) {
    EndLoan(loan);
  } else {
    runtime::Eval({value});
  }
  return result;
}

}  // namespace tracejit::interop
