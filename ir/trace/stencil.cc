#include "ir/trace/stencil.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ir/trace/builder.h"
#include "ir/trace/formula_cache.h"
#include "ir/trace/index_map.h"

namespace tracejit::trace {
namespace {

using Numbers = absl::InlinedVector<int64_t, kMostAxes + 1>;
using Axes = absl::InlinedVector<Patch::Axis, kMostAxes + 1>;

// Narrower kernels take less time than it does to trace their shifts.
constexpr uint32_t kLeastLanes = 1024;
constexpr int64_t kShortestRow = 16;
// With more, a gather is quicker, and so is a scatter.
constexpr size_t kMostShifts = 4;
constexpr size_t kMostInverseShifts = 9;
constexpr int64_t kMostRepeats = 4;

std::shared_ptr<const IndexMap> MapWide(const Var& index, const Var& mask) {
  return index.free_width() < kLeastLanes ? nullptr : MapIndex(index, mask);
}

Var With(Op op, const Var& a, int64_t b) {
  return Apply(op, a, Literal(a.backend(), Type::kUInt32, static_cast<uint32_t>(b)));
}

// Appends the value of a box of a grid, and the mask of its lanes.
void AppendShift(const Var& lanes, absl::Span<const int64_t> steps,
                 absl::Span<const Patch::Axis> box, int64_t offset, Formulas& formulas) {
  Var mask = Literal(lanes.backend(), Type::kBool, 1);
  Numbers strides;
  for (size_t i = 0; i < steps.size(); ++i) {
    const Patch::Axis& axis = box[i];
    // Any stride will do for a single coordinate, and that of the lanes needs no arithmetic.
    strides.push_back(axis.extent() == 1 ? steps[i] : axis.stride);
    offset += (axis.stride - strides[i]) * axis.begin;
    const int64_t size =
        i == 0 ? (lanes.free_width() + steps[0] - 1) / steps[0] : steps[i - 1] / steps[i];
    if (axis.extent() == size) continue;
    // The position in the enclosing row serves as well as the coordinate.
    const Var position = i == 0 ? lanes : With(Op::kMod, lanes, steps[i - 1]);
    const int64_t end = std::min<int64_t>(axis.end * steps[i], lanes.free_width());
    const int64_t begin = axis.begin * steps[i];
    mask = Apply(Op::kAnd, mask, With(Op::kLt, With(Op::kSub, position, begin), end - begin));
  }
  formulas.insert(formulas.end(), {AffineIndex(lanes, steps, strides, offset), mask});
}

Shifts InPairs(Formulas formulas) {
  Shifts shifts;
  for (size_t i = 0; i < formulas.size(); i += 2)
    shifts.push_back({std::move(formulas[i]), std::move(formulas[i + 1])});
  return shifts;
}

Shifts AsShifts(const IndexMap& map, BackendId backend) {
  const size_t last = map.steps.size() - 1;
  const auto is_shift = [&](const Patch& patch) {
    return patch.axes[last].stride == 1 || patch.axes[last].extent() == 1;
  };
  if (map.patches.size() > kMostShifts || (last > 0 && map.steps[last - 1] < kShortestRow) ||
      !std::ranges::all_of(map.patches, is_shift)) {
    return {};
  }
  return InPairs(FindOrTrace(FormulaKind::kShifts, backend, {map.id}, [&] {
    const Var lanes = Lanes(backend, map.width);
    Formulas formulas;
    for (const Patch& patch : map.patches)
      AppendShift(lanes, map.steps, patch.axes, patch.offset, formulas);
    return formulas;
  }));
}

// The axes along which a patch has several lanes, by falling size of the stride.
absl::InlinedVector<size_t, kMostAxes> AxesByStride(const Patch& patch) {
  absl::InlinedVector<size_t, kMostAxes> order;
  for (size_t i = 0; i < kMostAxes; ++i) {
    if (patch.axes[i].extent() > 1) order.push_back(i);
  }
  std::ranges::sort(order, std::greater<>(),
                    [&](size_t i) { return std::abs(patch.axes[i].stride); });
  return order;
}

// A clamp repeats an edge. This gives each of a few such repeats a patch of its own.
std::vector<Patch> WithoutRepeats(std::vector<Patch> patches) {
  for (size_t k = 0; k < patches.size(); ++k) {
    for (size_t i = 0; i < kMostAxes; ++i) {
      const Patch::Axis axis = patches[k].axes[i];
      if (axis.stride != 0 || axis.extent() == 1 || axis.extent() > kMostRepeats) continue;
      patches.push_back(patches[k]);
      patches[k].axes[i].end = patches.back().axes[i].begin = axis.begin + 1;
    }
  }
  return patches;
}

struct Inverse {
  Numbers steps;
  Axes box;
  int64_t offset = 0;
};

// The patch's elements as a box in a grid over the array, whose value is the lane.
std::optional<Inverse> Invert(const IndexMap& map, const Patch& patch) {
  Inverse inverse;
  for (size_t i = 0; i < map.steps.size(); ++i) {
    inverse.offset += map.steps[i] * patch.axes[i].begin;
  }
  int64_t rest = patch.least();
  const auto add = [&](int64_t stride, int64_t extent, int64_t lane_step) {
    const int64_t step = std::abs(stride);
    if (step == 0) return false;
    const int64_t begin = rest / step;
    if (!inverse.steps.empty() &&
        (inverse.steps.back() % step != 0 || (begin + extent) * step > inverse.steps.back())) {
      return false;
    }
    rest %= step;
    inverse.steps.push_back(step);
    inverse.box.push_back({begin, begin + extent, stride > 0 ? lane_step : -lane_step});
    inverse.offset -= inverse.box.back().stride * (stride > 0 ? begin : begin + extent - 1);
    return true;
  };
  for (const size_t i : AxesByStride(patch)) {
    if (!add(patch.axes[i].stride, patch.axes[i].extent(), map.steps[i])) return std::nullopt;
  }
  if (inverse.steps.empty() || inverse.steps.back() != 1) add(1, 1, 0);
  return inverse;
}

Formulas TraceInverse(const IndexMap& map, BackendId backend, uint32_t size) {
  const std::vector<Patch> patches = WithoutRepeats(map.patches);
  if (patches.size() > kMostInverseShifts) return {};
  std::vector<Inverse> inverses;
  int64_t active = 0;
  for (const Patch& patch : patches) {
    std::optional<Inverse> inverse = Invert(map, patch);
    if (!inverse || patch.greatest() >= size) return {};
    inverses.push_back(*std::move(inverse));
    active += patch.lanes();
  }
  if (2 * active <= size) return {};
  PinWidth(map.width);
  const Var elements = Lanes(backend, size);
  Formulas formulas;
  for (const Inverse& inverse : inverses)
    AppendShift(elements, inverse.steps, inverse.box, inverse.offset, formulas);
  return formulas;
}

}  // namespace

// With q(k) = lane / step(k), the coordinate along axis k is q(k) - q(k - 1) * size(k). Collecting
// terms by q leaves no remainders; products may wrap.
Var AffineIndex(const Var& lanes, absl::Span<const int64_t> steps,
                absl::Span<const int64_t> strides, int64_t offset) {
  Var sum;
  for (size_t i = steps.size(); i-- > 0;) {
    const int64_t covered = i + 1 < steps.size() ? strides[i + 1] * (steps[i] / steps[i + 1]) : 0;
    if (strides[i] == covered) continue;
    Var term = steps[i] == 1 ? lanes : With(Op::kDiv, lanes, steps[i]);
    if (strides[i] - covered != 1) term = With(Op::kMul, term, strides[i] - covered);
    sum = sum ? Apply(Op::kAdd, sum, term) : term;
  }
  if (!sum) {
    return Literal(lanes.backend(), Type::kUInt32, static_cast<uint32_t>(offset),
                   Extent::Free(lanes.free_width()));
  }
  return offset == 0 ? sum : With(Op::kAdd, sum, offset);
}

Shifts ShiftsOf(const Var& index, const Var& mask) {
  const auto map = MapWide(index, mask);
  if (map == nullptr || (map->patches.size() == 1 && mask.is_literal())) return {};
  return AsShifts(*map, index.backend());
}

Shifts ShiftsThrough(const Var& view_index, const Var& index, const Var& mask) {
  const auto map = index.free_width() < kLeastLanes ? nullptr : MapIndexAt(view_index, index, mask);
  return map == nullptr ? Shifts() : AsShifts(*map, index.backend());
}

Shifts InverseShiftsOf(const Var& index, const Var& mask, uint32_t size) {
  const auto map = MapWide(index, mask);
  if (map == nullptr) return {};
  return InPairs(FindOrTrace(FormulaKind::kInverseShifts, index.backend(), {map->id, size},
                             [&] { return TraceInverse(*map, index.backend(), size); }));
}

bool IsKnownBelow(const Var& index, const Var& mask, uint32_t size) {
  const auto map = MapWide(index, mask);
  const auto is_below = [&](const Patch& patch) { return patch.greatest() < size; };
  if (map == nullptr || !std::ranges::all_of(map->patches, is_below)) return false;
  PinWidth(map->width);
  PinWidth(size);
  return true;
}

bool IsKnownOneToOne(const Var& index, const Var& mask) {
  const auto map = MapIndex(index, mask);
  if (map == nullptr || map->patches.size() != 1) return false;
  const Patch& patch = map->patches[0];
  int64_t span = patch.greatest() - patch.least();
  for (const size_t i : AxesByStride(patch)) {
    const int64_t stride = std::abs(patch.axes[i].stride);
    span -= stride * (patch.axes[i].extent() - 1);
    if (stride <= span) return false;
  }
  PinWidth(map->width);
  return true;
}

}  // namespace tracejit::trace
