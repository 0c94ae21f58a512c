// Convolution and resampling of floating-point data.

#ifndef ARRAY_TENSOR_FILTER_H_
#define ARRAY_TENSOR_FILTER_H_

#include <cstddef>
#include <cstdint>
#include <functional>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/tensor/view.h"

namespace tracejit::array {

// What lies to the left of `a b c d`, and likewise to the right.
enum class Boundary : uint8_t {
  kZero,     // 0 0 0
  kNearest,  // a a a
  kWrap,     // b c d
  kReflect,  // c b a
  kMirror,   // d c b
};

// The length after which an axis of `length` repeats itself, for the last three.
int64_t Period(Boundary boundary, int64_t length);

// A weight for each offset of an input sample from the output sample, within (-radius, radius].
struct Filter {
  std::function<double(double)> weight;
  double radius;
};

// These throw, naming `call` and the choices, for an unknown name.
Boundary BoundaryNamed(absl::string_view call, absl::string_view name);
Filter FilterNamed(absl::string_view call, absl::string_view name);

// The Float64 weights of the stretched filter at whole offsets. `flip` is for one that weighs by
// the offset of the input, as the named ones do, which runs against the order of the taps.
ad::Value SampleTaps(BackendId backend, const Filter& filter, double stretch, bool flip);

// result[i] is the sum of taps[k] * dense[i + (taps.width() - 1) / 2 - k]. With `normalize` it is
// divided by the sum of the taps that met an element. `taps` may have any floating-point type.
Dense Convolve(const Dense& dense, size_t axis, const ad::Value& taps, Boundary boundary,
               bool normalize);
// The same with a kernel of any rank, which is not empty. It has an axis for each of `axes`, and
// these differ.
Dense Convolve(const Dense& dense, absl::Span<const size_t> axes, const Dense& kernel,
               Boundary boundary, bool normalize);

// Gives `axis` another `size`. Samples lie at the centres of cells, the filter is widened when the
// axis shrinks, and the weights of each output sum to one.
Dense Resample(absl::string_view call, const Dense& dense, size_t axis, int64_t size,
               const Filter& filter, Boundary boundary);

}  // namespace tracejit::array

#endif  // ARRAY_TENSOR_FILTER_H_
