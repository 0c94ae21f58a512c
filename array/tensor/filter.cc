#include "array/tensor/filter.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "ad/rules/memory.h"
#include "ad/tape/ops.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::array {
namespace {

double Sinc(double x) {
  if (x == std::round(x)) return x == 0 ? 1 : 0;
  return std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
}

double Box(double x) { return x > -0.5 && x <= 0.5 ? 1 : 0; }
double Tent(double x) { return 1 - std::abs(x); }
double Hamming(double x) { return Sinc(x) * (0.54 + (0.46 * std::cos(std::numbers::pi * x))); }
double Lanczos(double x) { return Sinc(x) * Sinc(x / 3); }
// Lowered so that it reaches zero at its radius.
double Gaussian(double x) { return std::exp(-2 * x * x) - std::exp(-8.0); }
double CatmullRom(double x) {
  const double d = std::abs(x);
  return d < 1 ? (((1.5 * d) - 2.5) * d * d) + 1 : -0.5 * (d - 1) * (d - 2) * (d - 2);
}

// Float16 is accumulated in Float32.
Type WorkingType(Type type) { return type == Type::kFloat16 ? Type::kFloat32 : type; }

int64_t Modulo(int64_t a, int64_t b) { return ((a % b) + b) % b; }

// The element that stands at `position` of the extended axis; for kZero, the nearest.
int64_t Fold(Boundary boundary, int64_t position, int64_t length) {
  if (boundary <= Boundary::kNearest) return std::clamp<int64_t>(position, 0, length - 1);
  const int64_t period = Period(boundary, length);
  const int64_t phase = Modulo(position, period);
  return phase < length ? phase : period - phase - (boundary == Boundary::kReflect ? 1 : 0);
}

// The same in each lane, for the position `coordinate + shift`. The coordinate is signed.
ad::Value Fold(Boundary boundary, const ad::Value& coordinate, int64_t shift, int64_t length) {
  const auto number = [&](int64_t n) { return ad::Like(coordinate, static_cast<double>(n)); };
  if (boundary == Boundary::kNearest) {
    const ad::Value position = coordinate + number(std::clamp(shift, -length, length));
    return ad::Apply(Op::kMin, ad::Apply(Op::kMax, position, number(0)), number(length - 1));
  }
  const int64_t period = Period(boundary, length);
  ad::Value phase = coordinate + number(Modulo(shift, period));
  phase = ad::Select(phase < number(period), phase, phase - number(period));
  if (boundary == Boundary::kWrap) return phase;
  const ad::Value mirrored = number(period - (boundary == Boundary::kReflect ? 1 : 0)) - phase;
  return ad::Select(phase < number(length), phase, mirrored);
}

// For each lane of an array with the given split, its coordinate along the middle axis.
Var Coordinates(BackendId backend, const AxisSplit& split) {
  return Positions(backend,
                   {.shape = {split.outer, split.length, split.inner}, .strides = {0, 1, 0}});
}

ad::Value AddProduct(const ad::Value& sum, const ad::Value& a, const ad::Value& b) {
  return sum ? ad::Apply(Op::kFma, a, b, sum) : a * b;
}

// How each lane reaches the sample of one tap along one axis.
struct Reach {
  int64_t tap = 0;
  ad::Value distance;  // In the storage.
  ad::Value inside;
};

// For the taps that can meet an element.
std::vector<Reach> Reaches(BackendId backend, const AxisSplit& split, int64_t taps,
                           Boundary boundary) {
  const int64_t length = split.length;
  const ad::Value coordinate = Coordinates(backend, split);
  const ad::Value signed_coordinate =
      ad::Cast(coordinate, length < (1 << 29) ? Type::kInt32 : Type::kInt64);
  std::vector<Reach> reaches;
  for (int64_t k = 0; k < taps; ++k) {
    const int64_t shift = ((taps - 1) / 2) - k;
    ad::Value inside = trace::True(backend);
    ad::Value steps = IndexLiteral(backend, shift);
    if (boundary == Boundary::kZero && shift != 0) {
      if (std::abs(shift) >= length) continue;
      inside = shift < 0 ? coordinate >= static_cast<double>(-shift)
                         : coordinate < static_cast<double>(length - shift);
    } else if (shift != 0) {
      steps =
          ad::Cast(Fold(boundary, signed_coordinate, shift, length), Type::kUInt32) - coordinate;
    }
    reaches.push_back({k, steps * IndexLiteral(backend, split.inner), inside});
  }
  return reaches;
}

// The inputs of each output sample, with one row of `size` entries for each tap.
struct TapTable {
  size_t taps = 0;
  std::vector<uint32_t> offsets;
  std::vector<double> weights;
};

TapTable Tabulate(absl::string_view call, const AxisSplit& input, int64_t size,
                  const Filter& filter, Boundary boundary) {
  const double ratio = static_cast<double>(input.length) / static_cast<double>(size);
  const double stretch = std::max(ratio, 1.0);
  const double reach = filter.radius * stretch;
  TapTable table;
  for (int64_t i = 0; i < size; ++i) {
    const double centre = (static_cast<double>(i) + 0.5) * ratio;
    auto first = static_cast<int64_t>(std::floor(centre - reach + 0.5));
    auto end = static_cast<int64_t>(std::floor(centre + reach + 0.5));
    if (boundary == Boundary::kZero) {
      first = std::max<int64_t>(first, 0);
      end = std::min<int64_t>(end, input.length);
    }
    size_t taps = 0;
    double total = 0;
    for (int64_t j = first; j < end; ++j) {
      // Rounded in this order, a sample on the edge of a box falls on the side that it does in
      // Pillow.
      const double weight = filter.weight((static_cast<double>(j) - centre + 0.5) * (1 / stretch));
      if (weight == 0) continue;
      if (taps == table.taps) {
        table.weights.resize(ElementCount({static_cast<int64_t>(++table.taps), size}));
        table.offsets.resize(table.weights.size());
      }
      const size_t entry = (taps++ * size) + i;
      table.offsets[entry] = static_cast<uint32_t>(Fold(boundary, j, input.length)) * input.inner;
      table.weights[entry] = weight;
      total += weight;
    }
    if (total == 0) {
      Fail(ErrorKind::kRuntime, call, ": the filter's weights for output sample ", i,
           " sum to zero. Use a wider filter.");
    }
    for (size_t tap = 0; tap < taps; ++tap) table.weights[(tap * size) + i] /= total;
  }
  return table;
}

}  // namespace

int64_t Period(Boundary boundary, int64_t length) {
  if (boundary == Boundary::kWrap) return length;
  return boundary == Boundary::kReflect ? 2 * length : std::max<int64_t>((2 * length) - 2, 1);
}

Boundary BoundaryNamed(absl::string_view call, absl::string_view name) {
  if (name == "zero") return Boundary::kZero;
  if (name == "nearest") return Boundary::kNearest;
  if (name == "wrap") return Boundary::kWrap;
  if (name == "reflect") return Boundary::kReflect;
  if (name == "mirror") return Boundary::kMirror;
  Fail(ErrorKind::kRuntime, call, ": there is no boundary '", name,
       "'. Choose 'zero', 'nearest', 'wrap', 'reflect' or 'mirror'.");
}

Filter FilterNamed(absl::string_view call, absl::string_view name) {
  if (name == "box") return {Box, 0.5};
  if (name == "linear") return {Tent, 1};
  if (name == "hamming") return {Hamming, 1};
  if (name == "cubic") return {CatmullRom, 2};
  if (name == "lanczos") return {Lanczos, 3};
  if (name == "gaussian") return {Gaussian, 2};
  Fail(ErrorKind::kRuntime, call, ": there is no filter '", name,
       "'. Choose 'box', 'linear', 'hamming', 'cubic', 'lanczos' or 'gaussian'.");
}

ad::Value SampleTaps(BackendId backend, const Filter& filter, double stretch, bool flip) {
  const auto reach = static_cast<int64_t>(filter.radius * stretch);
  std::vector<double> taps;
  for (int64_t k = -reach; k <= reach; ++k) {
    const double x = static_cast<double>(flip ? -k : k) / stretch;
    taps.push_back(flip && x <= -filter.radius ? 0 : filter.weight(x));
  }
  absl::Span<const double> used = taps;
  while (used.size() > 1 && used.front() == 0 && used.back() == 0) {
    used = used.subspan(1, used.size() - 2);
  }
  return runtime::Upload(backend, Type::kFloat64, used.size(), used.data());
}

Dense Convolve(const Dense& dense, size_t axis, const ad::Value& taps, Boundary boundary,
               bool normalize) {
  return Convolve(dense, absl::MakeConstSpan(&axis, 1), {{taps.width()}, taps}, boundary,
                  normalize);
}

Dense Convolve(const Dense& dense, absl::Span<const size_t> axes, const Dense& kernel,
               Boundary boundary, bool normalize) {
  if (dense.value.width() == 0) return dense;
  const BackendId backend = dense.value.backend();
  const Type type = WorkingType(dense.value.type());
  std::vector<Reach> reaches = {{0, IndexLiteral(backend, 0), trace::True(backend)}};
  for (size_t k = 0; k < axes.size(); ++k) {
    const std::vector<Reach> along =
        Reaches(backend, AxisSplit(dense.shape, axes[k]), kernel.shape[k], boundary);
    for (const Reach& outer : std::exchange(reaches, {})) {
      for (const Reach& inner : along) {
        reaches.push_back({(outer.tap * kernel.shape[k]) + inner.tap,
                           outer.distance + inner.distance, outer.inside & inner.inside});
      }
    }
  }
  const ad::Value lanes = trace::Lanes(backend, dense.value.width());
  ad::Value sum;
  ad::Value total = trace::Literal(backend, type, 0);
  for (const auto& [tap, distance, inside] : reaches) {
    const ad::Value weight = ad::Cast(Read(kernel.value, {.offset = tap}), type);
    const ad::Value sample =
        ad::GatherUnchecked(dense.value, (lanes + distance).var(), inside.var());
    sum = AddProduct(sum, ad::Cast(sample, type), weight);
    if (normalize) total = total + ad::Select(inside, weight, ad::Like(weight, 0));
  }
  return {dense.shape, ad::Cast(normalize ? sum / total : sum, dense.value.type())};
}

Dense Resample(absl::string_view call, const Dense& dense, size_t axis, int64_t size,
               const Filter& filter, Boundary boundary) {
  const AxisSplit input(dense.shape, axis);
  if (size < 1 || input.length == 0) {
    Fail(ErrorKind::kRuntime, call, ": axis ", axis, " cannot go from ", input.length, " to ", size,
         " samples. Both must be at least 1.");
  }
  Shape shape = dense.shape;
  shape[axis] = size;
  if (ElementCount(shape) == 0) return {std::move(shape), dense.value};
  const BackendId backend = dense.value.backend();
  const Type type = WorkingType(dense.value.type());
  const TapTable table = Tabulate(call, input, size, filter, boundary);
  const auto entries = static_cast<uint32_t>(table.weights.size());
  const Var offsets = runtime::Upload(backend, Type::kUInt32, entries, table.offsets.data());
  const Var weights = runtime::Upload(backend, type, entries, [&](void* memory) {
    if (type == Type::kFloat64) {
      std::copy(table.weights.begin(), table.weights.end(), static_cast<double*>(memory));
    } else {
      std::copy(table.weights.begin(), table.weights.end(), static_cast<float*>(memory));
    }
  });
  const ad::Value coordinate = Coordinates(backend, AxisSplit(shape, axis));
  const ad::Value line =
      Positions(backend, {.shape = {input.outer, size, input.inner},
                          .strides = {int64_t{input.length} * input.inner, 0, 1}});
  ad::Value sum;
  for (size_t tap = 0; tap < table.taps; ++tap) {
    const Var entry = (coordinate + static_cast<double>(tap * size)).var();
    const ad::Value weight = ad::GatherUnchecked(weights, entry);
    // Rows are padded with zero weights, which must not meet an infinite sample.
    const ad::Value sample =
        ad::GatherUnchecked(dense.value, (line + ad::GatherUnchecked(offsets, entry)).var(),
                            (~ad::Equal(weight, 0)).var());
    sum = AddProduct(sum, ad::Cast(sample, type), weight);
  }
  return {std::move(shape), ad::Cast(sum, dense.value.type())};
}

}  // namespace tracejit::array
