#include "ir/trace/index_map.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <optional>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "ir/base/per_thread.h"
#include "ir/trace/reindex.h"
#include "ir/trace/subgraph.h"

namespace tracejit::trace {
namespace {

using Patches = std::vector<Patch>;
using MapsByIds = absl::flat_hash_map<std::array<uint64_t, 3>, std::shared_ptr<const IndexMap>>;

constexpr size_t kMostNodes = 96;
constexpr size_t kMostFormulas = 256;
constexpr size_t kMostIds = 1024;
constexpr size_t kMostPatches = 48;
// A box is cut at so many multiples of a divisor, or into so many single rows, at most.
constexpr int64_t kMostCuts = 3;
// Far from where a product of a stride and a coordinate could overflow.
constexpr int64_t kLargestSpan = int64_t{1} << 40;
constexpr int64_t kWord = int64_t{1} << 32;

int64_t FloorDivide(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

Patch WithValue(Patch box, int64_t value) {
  for (Patch::Axis& axis : box.axes) axis.stride = 0;
  box.offset = value;
  return box;
}

// a + factor * b, in the box of `a`.
Patch Combined(Patch a, int64_t factor, const Patch& b) {
  for (size_t i = 0; i < kMostAxes; ++i) a.axes[i].stride += factor * b.axes[i].stride;
  a.offset += factor * b.offset;
  return a;
}

// `value` in the part of its box that lies in that of `other`.
std::optional<Patch> Within(Patch value, const Patch& other) {
  for (size_t i = 0; i < kMostAxes; ++i) {
    value.axes[i].begin = std::max(value.axes[i].begin, other.axes[i].begin);
    value.axes[i].end = std::min(value.axes[i].end, other.axes[i].end);
    if (value.axes[i].extent() <= 0) return std::nullopt;
  }
  return value;
}

std::optional<int64_t> ConstantOf(const Patch& patch) {
  return patch.least() == patch.greatest() ? std::optional(patch.least()) : std::nullopt;
}

// Extends `a` by `b`, if they make up one box on which the formula of `a` holds.
bool Join(Patch& a, const Patch& b) {
  Patch joined = a;
  int differences = 0;
  for (size_t i = 0; i < kMostAxes; ++i) {
    const Patch::Axis& x = a.axes[i];
    const Patch::Axis& y = b.axes[i];
    if (x.begin == y.begin && x.end == y.end) continue;
    if ((x.end != y.begin && y.end != x.begin) || ++differences > 1) return false;
    joined.axes[i].begin = std::min(x.begin, y.begin);
    joined.axes[i].end = std::max(x.end, y.end);
  }
  if (ConstantOf(Combined(b, -1, a)) != 0) return false;
  a = joined;
  return true;
}

void JoinAll(Patches& patches) {
  for (bool changed = true; std::exchange(changed, false);) {
    for (size_t i = 0; i < patches.size(); ++i) {
      for (size_t j = 0; j < patches.size() && i < patches.size(); ++j) {
        if (i == j || !Join(patches[i], patches[j])) continue;
        patches.erase(patches.begin() + static_cast<ptrdiff_t>(j));
        changed = true;
        break;
      }
    }
  }
}

// Evaluates formulas on one grid. Integers are right modulo 2^32 until they are Reduced.
class Evaluator {
 public:
  explicit Evaluator(const IndexMap& grid) : grid_(grid) {
    for (size_t i = 0; i < grid.steps.size(); ++i) {
      lane_.axes[i] = {0, (i == 0 ? grid.width : grid.steps[i - 1]) / grid.steps[i], grid.steps[i]};
    }
  }

  bool has_failed() const { return has_failed_; }
  // If it has failed, a further step of the grid that would help, or else 0.
  int64_t missing_step() const { return missing_step_; }

  Patches Run(const std::vector<NodeCopy>& nodes, const Var& index, const Var& mask) {
    for (const NodeCopy& node : nodes) {
      Patches patches = Compute(node);
      if (has_failed_ || patches.size() > 4 * kMostPatches) return Fail();
      JoinAll(patches);
      if (patches.size() > kMostPatches) return Fail();
      values_[node.var.id()] = std::move(patches);
    }
    Patches active;
    ForEachPair(Reduced(index), values_.at(mask.id()), [&](const Patch& value, const Patch& is_on) {
      if (is_on.offset != 0) active.push_back(value);
    });
    JoinAll(active);
    return active;
  }

 private:
  using Visit = absl::FunctionRef<void(const Patch&, const Patch&)>;

  Patches Fail() {
    has_failed_ = true;
    return {};
  }

  // Visits both values on each box that they have in common.
  static void ForEachPair(const Patches& a, const Patches& b, Visit visit) {
    for (const Patch& x : a) {
      for (const Patch& y : b) {
        if (const auto common = Within(x, y)) visit(*common, *Within(y, x));
      }
    }
  }

  // Cuts `patch` into boxes on which it is below `bound`, and others on which it is not.
  void Cut(const Patch& patch, int64_t bound, absl::FunctionRef<void(const Patch&, bool)> visit) {
    if (patch.greatest() < bound || patch.least() >= bound) {
      return visit(patch, patch.greatest() < bound);
    }
    const auto weight = [](const Patch::Axis& a) {
      return a.extent() > 1 ? std::abs(a.stride) : 0;
    };
    const size_t i = std::ranges::max_element(patch.axes, {}, weight) - patch.axes.begin();
    const Patch::Axis axis = patch.axes[i];
    const auto part = [&](int64_t begin, int64_t end) {
      Patch rows = patch;
      rows.axes[i] = {begin, end, axis.stride};
      return rows;
    };
    // The first coordinate from which on the least or the greatest of a row is past the bound.
    const auto first_past = [&](int64_t (Patch::*extreme)() const) {
      const auto coordinates = std::views::iota(axis.begin, axis.end);
      const auto is_before = [&](int64_t c) {
        return ((part(c, c + 1).*extreme)() < bound) == (axis.stride > 0);
      };
      return axis.begin +
             (std::ranges::partition_point(coordinates, is_before) - coordinates.begin());
    };
    const int64_t by_least = first_past(&Patch::least);
    const int64_t by_greatest = first_past(&Patch::greatest);
    const auto [begin, end] = std::minmax(by_least, by_greatest);
    if (end - begin > kMostCuts) return void(Fail());
    if (begin > axis.begin) visit(part(axis.begin, begin), axis.stride > 0);
    for (int64_t c = static_cast<int64_t>(begin); c < end; ++c) Cut(part(c, c + 1), bound, visit);
    if (end < axis.end) visit(part(end, axis.end), axis.stride < 0);
  }

  // Visits the value and its quotient, rounded down, on boxes on which that is affine too.
  void Divide(const Patch& patch, int64_t divisor, Visit visit) {
    Patch quotient = WithValue(patch, 0);
    Patch rest = patch;
    for (size_t i = 0; i < kMostAxes; ++i) {
      if (patch.axes[i].stride % divisor != 0) continue;
      quotient.axes[i].stride = std::exchange(rest.axes[i].stride, 0) / divisor;
    }
    const int64_t lowest = FloorDivide(rest.least(), divisor);
    const int64_t cuts = FloorDivide(rest.greatest(), divisor) - lowest;
    if (cuts == 0) {
      quotient.offset = lowest;
      return visit(patch, quotient);
    }
    for (size_t i = 0; i < grid_.steps.size(); ++i) {
      const int64_t stride = std::abs(rest.axes[i].stride);
      if (stride == 0 || divisor % stride != 0) continue;
      const int64_t size = lane_.axes[i].end;
      if (const int64_t part = divisor / stride; part < size && size % part == 0) {
        missing_step_ = grid_.steps[i] * part;
        return void(Fail());
      }
    }
    if (cuts > kMostCuts) return void(Fail());
    Cut(rest, (lowest + 1) * divisor,
        [&](const Patch& box, bool) { Divide(*Within(patch, box), divisor, visit); });
  }

  // The true value.
  Patches Reduced(const Var& var) {
    const int64_t bias = var.type() == Type::kInt32 ? kWord / 2 : 0;
    Patches reduced;
    for (Patch patch : values_.at(var.id())) {
      patch.offset += bias;
      Divide(patch, kWord, [&](const Patch& value, const Patch& turns) {
        reduced.push_back(Combined(value, -kWord, turns));
        reduced.back().offset -= bias;
      });
    }
    return reduced;
  }

  // The same modulo 2^32, with small numbers.
  Patch Wrapped(Patch patch, uint64_t factor) {
    const auto wrap = [&](int64_t x) {
      return static_cast<int32_t>(static_cast<uint64_t>(x) * factor);
    };
    for (Patch::Axis& axis : patch.axes) {
      axis.stride = wrap(axis.stride);
      has_failed_ |= std::abs(axis.stride) > kLargestSpan / axis.end;
    }
    patch.offset = wrap(patch.offset);
    return patch;
  }

  void Quotient(const Patch& x, int64_t divisor, bool is_remainder, Patches& out) {
    if (divisor <= 0 || x.least() < 0) return void(Fail());
    Divide(x, divisor, [&](const Patch& value, const Patch& quotient) {
      out.push_back(is_remainder ? Combined(value, -divisor, quotient) : quotient);
    });
  }

  void Binary(Op op, Type type, const Patch& a, const Patch& b, Patches& out) {
    const std::optional<int64_t> right = ConstantOf(b);
    const Patch difference = Combined(a, -1, b);
    const auto where_below = [&](int64_t bound, const Patch& yes, const Patch& no) {
      Cut(difference, bound,
          [&](const Patch& box, bool below) { out.push_back(*Within(below ? yes : no, box)); });
    };
    switch (op) {
      case Op::kAdd: return out.push_back(Wrapped(Combined(a, 1, b), 1));
      case Op::kSub: return out.push_back(Wrapped(difference, 1));
      // A constant loses a tie, so that a clamp repeats as little as it can.
      case Op::kMin: return where_below(right ? 1 : 0, a, b);
      case Op::kMax: return where_below(right ? 0 : 1, b, a);
      case Op::kLt:
      case Op::kLe: return where_below(op == Op::kLe ? 1 : 0, WithValue(a, 1), WithValue(a, 0));
      case Op::kEq:
      case Op::kNe:
        return Cut(difference, 0, [&](const Patch& part, bool is_negative) {
          if (is_negative) return out.push_back(WithValue(part, op == Op::kNe ? 1 : 0));
          Cut(part, 1, [&](const Patch& box, bool is_zero) {
            out.push_back(WithValue(box, is_zero == (op == Op::kEq) ? 1 : 0));
          });
        });
      default: break;
    }
    if (!right && (op == Op::kMul || op == Op::kAnd) && ConstantOf(a)) {
      return Binary(op, type, b, a, out);
    }
    if (!right) return void(Fail());
    const auto bits = static_cast<uint64_t>(*right);
    if (type == Type::kBool && (op == Op::kAnd || op == Op::kOr)) {
      out.push_back(WithValue(a, op == Op::kAnd ? a.offset & *right : a.offset | *right));
    } else if (op == Op::kMul || (op == Op::kShl && bits < 32)) {
      out.push_back(Wrapped(a, op == Op::kMul ? bits : uint64_t{1} << bits));
    } else if (op == Op::kDiv || op == Op::kMod) {
      Quotient(a, *right, op == Op::kMod, out);
    } else if (op == Op::kShr && bits < 32) {
      Quotient(a, int64_t{1} << bits, /*is_remainder=*/false, out);
    } else if (op == Op::kAnd && std::has_single_bit(bits + 1)) {
      Quotient(a, *right + 1, /*is_remainder=*/true, out);
    } else {
      Fail();
    }
  }

  Patches Compute(const NodeCopy& node) {
    const Type type = node.var.type();
    if (type != Type::kUInt32 && type != Type::kInt32 && type != Type::kBool) return Fail();
    const VarList& x = node.operands;
    Patches out;
    switch (node.op) {
      case Op::kLane: return {lane_};
      case Op::kLiteral: return {WithValue(lane_, static_cast<uint32_t>(node.bits))};
      case Op::kCopy:
      case Op::kCast:
      case Op::kBitcast:
        return type == Type::kBool && x[0].type() != type ? Fail() : values_.at(x[0].id());
      case Op::kNeg:
      case Op::kNot:
        for (const Patch& patch : values_.at(x[0].id())) {
          out.push_back(Wrapped(patch, ~uint64_t{0}));
          if (node.op == Op::kNot) out.back().offset += type == Type::kBool ? 1 : -1;
        }
        return out;
      case Op::kSelect:
        for (const int64_t side : {1, 0}) {
          ForEachPair(values_.at(x[2 - side].id()), values_.at(x[0].id()),
                      [&](const Patch& value, const Patch& condition) {
                        if (condition.offset == side) out.push_back(value);
                      });
        }
        return out;
      default: break;
    }
    if (x.size() != 2) return Fail();
    const bool wraps = node.op == Op::kAdd || node.op == Op::kSub || node.op == Op::kMul;
    ForEachPair(wraps ? values_.at(x[0].id()) : Reduced(x[0]),
                wraps ? values_.at(x[1].id()) : Reduced(x[1]),
                [&](const Patch& a, const Patch& b) { Binary(node.op, x[0].type(), a, b, out); });
    return out;
  }

  const IndexMap& grid_;
  Patch lane_;
  absl::flat_hash_map<uint64_t, Patches> values_;
  bool has_failed_ = false;
  int64_t missing_step_ = 0;
};

std::shared_ptr<const IndexMap> Analyze(const std::vector<NodeCopy>& nodes, const Var& index,
                                        const Var& mask) {
  static constinit std::atomic<int64_t> count = 0;
  IndexMap map = {.steps = {1},
                  .width = std::max(index.free_width(), mask.free_width()),
                  .id = count.fetch_add(1, std::memory_order_relaxed),
                  .patches = {}};
  for (;;) {
    Evaluator evaluator(map);
    map.patches = evaluator.Run(nodes, index, mask);
    if (!evaluator.has_failed()) return std::make_shared<const IndexMap>(std::move(map));
    if (evaluator.missing_step() == 0 || map.steps.size() == kMostAxes) return nullptr;
    map.steps.push_back(evaluator.missing_step());
    std::ranges::sort(map.steps, std::greater<>());
  }
}

// A formula that each step builds anew has other nodes, but the same text.
std::shared_ptr<const IndexMap> AnalyzeOnce(const Var& index, const Var& mask) {
  const auto nodes = CopySubgraph({index, mask}, [](const Node&) { return true; }, kMostNodes);
  if (!nodes) return nullptr;
  const auto position = [&](const Var& var) -> uint64_t {
    return std::ranges::find(*nodes, var, &NodeCopy::var) - nodes->begin();
  };
  std::vector<uint64_t> text = {position(index), position(mask)};
  text.reserve(8 * nodes->size());
  for (const NodeCopy& node : *nodes) {
    text.insert(text.end(), {static_cast<uint64_t>(node.op), static_cast<uint64_t>(node.var.type()),
                             node.var.free_width(), node.bits, node.operands.size()});
    for (const Var& operand : node.operands) text.push_back(position(operand));
  }
  struct Formulas {
    absl::flat_hash_map<std::vector<uint64_t>, std::shared_ptr<const IndexMap>> maps;
  };
  auto& maps = PerThread<Formulas>::Get().maps;
  if (const auto known = maps.find(text); known != maps.end()) return known->second;
  if (maps.size() == kMostFormulas) maps.clear();
  std::shared_ptr<const IndexMap> map = Analyze(*nodes, index, mask);
  maps.emplace(std::move(text), map);
  return map;
}

bool IsFormula(const Var& var) { return var.node()->is_formula && var.free_width() != 0; }

// Each step of a simulation asks about the same few nodes.
template <typename Analysis>
std::shared_ptr<const IndexMap> Remembered(std::array<uint64_t, 3> ids, Analysis analyze) {
  auto& maps = PerThread<MapsByIds>::Get();
  if (const auto known = maps.find(ids); known != maps.end()) return known->second;
  std::shared_ptr<const IndexMap> map = analyze();
  if (maps.size() >= kMostIds) maps.clear();
  maps.emplace(ids, map);
  return map;
}

}  // namespace

int64_t Patch::lanes() const {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.extent();
  return count;
}

int64_t Patch::least() const {
  int64_t value = offset;
  for (const Axis& a : axes) value += a.stride * (a.stride > 0 ? a.begin : a.end - 1);
  return value;
}

int64_t Patch::greatest() const {
  int64_t value = offset;
  for (const Axis& a : axes) value += a.stride * (a.stride > 0 ? a.end - 1 : a.begin);
  return value;
}

std::shared_ptr<const IndexMap> MapIndex(const Var& index, const Var& mask) {
  if (!IsFormula(index) || !IsFormula(mask)) return nullptr;
  return Remembered({index.id(), mask.id()}, [&] { return AnalyzeOnce(index, mask); });
}

std::shared_ptr<const IndexMap> MapIndexAt(const Var& indices, const Var& index, const Var& mask) {
  if (!IsFormula(indices) || !IsFormula(index) || !IsFormula(mask)) return nullptr;
  return Remembered({index.id(), mask.id(), indices.id()}, [&] {
    const Var elements = FormulaAt(indices, index);
    return elements ? MapIndex(elements, mask) : nullptr;
  });
}

}  // namespace tracejit::trace
