#include "array/tensor/broadcast.h"

#include <cstddef>

#include "ir/base/error.h"

namespace tracejit::array {

Shape BroadcastShapes(absl::string_view call, absl::Span<const int64_t> a,
                      absl::Span<const int64_t> b) {
  const absl::Span<const int64_t> longer = a.size() < b.size() ? b : a;
  const absl::Span<const int64_t> shorter = a.size() < b.size() ? a : b;
  Shape result(longer.begin(), longer.end());
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = result[longer.size() - shorter.size() + i];
    if (size == 1) {
      size = shorter[i];
    } else if (shorter[i] != 1 && shorter[i] != size) {
      Fail(ErrorKind::kRuntime, call, ": the shapes ", ShapeText(a), " and ", ShapeText(b),
           " do not broadcast. Counted from the end, sizes must be equal or 1.");
    }
  }
  return result;
}

View BroadcastView(absl::Span<const int64_t> from, absl::Span<const int64_t> to) {
  const View source = View::RowMajor(from);
  View view{.shape = Shape(to.begin(), to.end()), .strides = Shape(to.size(), 0)};
  for (size_t back = 1; back <= from.size(); ++back) {
    const int64_t size = from[from.size() - back];
    if (size == 1) continue;
    if (back > to.size() || to[to.size() - back] != size) {
      Fail(ErrorKind::kRuntime, "tracejit: the shape ", ShapeText(from), " does not broadcast to ",
           ShapeText(to), ". Counted from the end, its sizes must be equal to those or 1.");
    }
    view.strides[to.size() - back] = source.strides[from.size() - back];
  }
  return view;
}

ad::Value BroadcastTensor(const Array& tensor, absl::Span<const int64_t> shape) {
  return Read(DenseOf(tensor).value, BroadcastView(tensor.shape, shape));
}

}  // namespace tracejit::array
