#include "ir/kernel/conflicts.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <limits>
#include <map>
#include <optional>
#include <utility>

namespace tracejit {
namespace {

using Access = BufferUse::Access;

constexpr int64_t kIndexRange = int64_t{1} << 32;

bool DependsOnOrder(const BufferUse& use) {
  return use.access == Access::kUpdate || (use.access == Access::kCombine && IsFloat(use.type));
}

// offset + the sum of factor * (lane / divisor), modulo 2^32.
struct Formula {
  uint32_t offset = 0;
  std::map<uint32_t, uint32_t> factors;  // By divisor. None is zero.

  bool is_constant() const { return factors.empty(); }
  bool is_quotient() const {
    return offset == 0 && factors.size() == 1 && factors.begin()->second == 1;
  }
};

// a + b * scale.
Formula Add(Formula a, const Formula& b, uint32_t scale) {
  a.offset += b.offset * scale;
  for (const auto& [divisor, factor] : b.factors) {
    a.factors[divisor] += factor * scale;
    if (a.factors[divisor] == 0) a.factors.erase(divisor);
  }
  return a;
}

// The formulas of a kernel's 32-bit integers.
class Formulas {
 public:
  Formulas(const Kernel& kernel, uint32_t width, absl::Span<const Bits> arguments)
      : width_(width), arguments_(arguments) {
    formulas_.reserve(kernel.code.size());
    for (const Instruction& in : kernel.code) formulas_.push_back(Derive(in));
  }

  const std::optional<Formula>& operator[](ValueId id) const { return formulas_[id]; }

 private:
  std::optional<Formula> Derive(const Instruction& in) const {
    if (in.type != Type::kUInt32 && in.type != Type::kInt32) return std::nullopt;
    switch (in.op) {
      case Op::kLiteral: return Formula{static_cast<uint32_t>(in.imm)};
      case Op::kArgument: return Formula{static_cast<uint32_t>(arguments_[in.imm])};
      case Op::kLane: return Formula{0, {{1, 1}}};
      case Op::kSplat:
      case Op::kCast:
      case Op::kBitcast: return formulas_[in.operands[0]];
      default: break;
    }
    if (!IsElementwise(in.op) || Info(in.op).arity != 2) return std::nullopt;
    const std::optional<Formula>& a = formulas_[in.operands[0]];
    const std::optional<Formula>& b = formulas_[in.operands[1]];
    return a && b ? Apply(in, *a, *b) : std::nullopt;
  }

  std::optional<Formula> Apply(const Instruction& in, const Formula& a, const Formula& b) const {
    if (in.op == Op::kAdd || in.op == Op::kSub) return Add(a, b, in.op == Op::kAdd ? 1 : ~0U);
    if (in.op == Op::kMul && a.is_constant()) return Add({}, b, a.offset);
    if (!b.is_constant()) return std::nullopt;
    const uint32_t number = b.offset;
    const uint32_t power = number < 32 ? 1U << number : 0;
    switch (in.op) {
      case Op::kMul: return Add({}, a, number);
      case Op::kShl: return Add({}, a, power);
      case Op::kDiv: return Quotient(in.type, a, number);
      case Op::kShr: return Quotient(in.type, a, power);
      case Op::kMod: return Remainder(in.type, a, number);
      case Op::kAnd:
        return (number & (number + 1)) == 0 ? Remainder(in.type, a, number + 1) : std::nullopt;
      default: return std::nullopt;
    }
  }

  std::optional<Formula> Quotient(Type type, const Formula& a, uint32_t divisor) const {
    const bool may_be_negative =
        type == Type::kInt32 && std::max(width_, divisor) > std::numeric_limits<int32_t>::max();
    if (!a.is_quotient() || divisor == 0 || may_be_negative) return std::nullopt;
    const uint64_t product = uint64_t{a.factors.begin()->first} * divisor;
    return product >= width_ ? Formula() : Formula{0, {{static_cast<uint32_t>(product), 1}}};
  }

  std::optional<Formula> Remainder(Type type, const Formula& a, uint32_t divisor) const {
    const std::optional<Formula> quotient = Quotient(type, a, divisor);
    if (!quotient) return std::nullopt;
    return Add(a, *quotient, -divisor);
  }

  uint32_t width_;
  absl::Span<const Bits> arguments_;
  std::vector<std::optional<Formula>> formulas_;
};

// The elements that one access reaches, each from a single lane.
struct Footprint {
  struct Axis {
    int64_t stride = 0;  // Positive.
    int64_t extent = 0;
    int64_t inner_span = 0;  // Of the axes with smaller strides.
  };

  const Formula* formula = nullptr;
  std::vector<Axis> axes;  // By rising stride.
  int64_t least = 0;
  int64_t span = 0;
};

std::optional<Footprint> FootprintOf(const Formula& formula, uint32_t width) {
  Footprint result = {.formula = &formula, .least = formula.offset};
  int64_t divisor = 1;
  uint32_t stride = 0;
  const auto add_axis = [&](int64_t extent) {
    if (extent == 1) return;
    const int64_t step = static_cast<int32_t>(stride);
    result.axes.push_back({std::abs(step), extent});
    if (step < 0) result.least += step * (extent - 1);
  };
  for (const auto& [next, factor] : formula.factors) {
    if (next % divisor != 0) return std::nullopt;
    add_axis(next / divisor);
    stride = stride * static_cast<uint32_t>(next / divisor) + factor;
    divisor = next;
  }
  add_axis((width + divisor - 1) / divisor);

  std::ranges::sort(result.axes, {}, &Footprint::Axis::stride);
  for (Footprint::Axis& axis : result.axes) {
    if (axis.stride <= result.span) return std::nullopt;
    axis.inner_span = result.span;
    result.span += axis.stride * (axis.extent - 1);
    if (result.span >= kIndexRange) return std::nullopt;
  }
  return result;
}

// Whether two elements of a footprint with these axes are so far apart.
bool HasDistance(absl::Span<const Footprint::Axis> axes, int64_t distance) {
  if (axes.empty()) return distance == 0;
  const Footprint::Axis& outer = axes.back();
  for (const int64_t steps : {distance / outer.stride, distance / outer.stride + 1}) {
    const int64_t rest = std::abs(distance - steps * outer.stride);
    if (steps < outer.extent && rest <= outer.inner_span &&
        HasDistance(axes.first(axes.size() - 1), rest)) {
      return true;
    }
  }
  return false;
}

bool AreApart(std::vector<Footprint> footprints) {
  std::ranges::sort(footprints, {}, &Footprint::least);
  for (auto a = footprints.begin(); a != footprints.end(); ++a) {
    if (a->least + a->span - footprints.front().least >= kIndexRange) return false;
    for (auto b = a + 1; b != footprints.end() && b->least <= a->least + a->span; ++b) {
      if (a->formula->factors != b->formula->factors) return false;
      // With no distance, each lane meets only itself.
      if (b->least != a->least && HasDistance(a->axes, b->least - a->least)) return false;
    }
  }
  return true;
}

}  // namespace

bool MayHaveConflicts(const Kernel& kernel) {
  return !kernel.scalar && std::ranges::any_of(kernel.buffers, DependsOnOrder);
}

std::vector<uint32_t> ConflictingSlots(const Kernel& kernel, uint32_t width,
                                       absl::Span<const Bits> arguments) {
  if (width <= 1 || !MayHaveConflicts(kernel)) return {};
  const Formulas formulas(kernel, width, arguments);
  std::vector<std::vector<Footprint>> footprints(kernel.buffers.size());
  std::vector<bool> is_unknown(kernel.buffers.size());
  for (const CallSite& call : kernel.calls) {
    for (const uint32_t slot : call.buffers) is_unknown[slot] = true;
  }
  for (const Instruction& in : kernel.code) {
    if (IsProduct(in.op)) is_unknown[in.imm] = true;
    if (in.op != Op::kGather && in.op != Op::kScatter && in.op != Op::kAtomic) continue;
    if (!DependsOnOrder(kernel.buffers[in.imm]) || is_unknown[in.imm]) continue;
    const std::optional<Formula>& index = formulas[in.operands[in.op == Op::kGather ? 0 : 1]];
    std::optional<Footprint> footprint = index ? FootprintOf(*index, width) : std::nullopt;
    is_unknown[in.imm] = !footprint;
    if (footprint) footprints[in.imm].push_back(*std::move(footprint));
  }
  std::vector<uint32_t> slots;
  for (uint32_t slot = 0; slot < kernel.buffers.size(); ++slot) {
    if (!DependsOnOrder(kernel.buffers[slot])) continue;
    if (is_unknown[slot] || !AreApart(std::move(footprints[slot]))) slots.push_back(slot);
  }
  return slots;
}

}  // namespace tracejit
