// The problem: the lanes of a packet should do the same work, and the usual shortcut for a small
// SVD, the eigenvectors of A'A, loses half the digits of the small singular values.
//
// The method: sweeps of Jacobi rotations. For the SVD they turn the columns of A itself until those
// are orthogonal. Their lengths are the singular values, and Householder reflections give a U that
// is orthogonal even if some are zero. The matrix is first scaled by a power of two, so that no
// square overflows. A fixed number of sweeps would not do: a rare matrix needs many more than
// the rest.

#include "array/linalg/orthogonal.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ad/function/control_flow.h"
#include "ad/rules/length.h"
#include "ad/tape/magnitude.h"
#include "ad/tape/ops.h"
#include "ad/tape/slot.h"
#include "array/linalg/elimination.h"
#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/base/ref.h"
#include "ir/base/type.h"
#include "ir/trace/builder.h"

namespace tracejit::array::linalg::lanes {
namespace {

using ad::Value;

// Most matrices take three to five.
constexpr int kMostSweeps = 64;

Value Abs(const Value& x) { return ad::Apply(Op::kAbs, x); }
Value Fma(const Value& a, const Value& b, const Value& c) { return ad::Apply(Op::kFma, a, b, c); }

Matrices Filled(const Matrices& a) {
  return Map(a, [](const Value& x) { return x; });
}

Matrices Scaled(const Matrices& a, const Value& factor) {
  return Map(a, [&](const Value& x) { return x * factor; });
}

// A symmetric 2 x 2 matrix.
struct Block {
  // Whether the off-diagonal entry is more than rounding error beside the diagonal ones.
  Value NeedsRotation() const {
    const double epsilon = first.type() == Type::kFloat32 ? 0x1p-23 : 0x1p-52;
    // The matrix is scaled to about 1, so this much is nothing.
    const double least = epsilon * epsilon;
    const double tiny = first.type() == Type::kFloat32 ? 0x1p-120 : 0x1p-1000;
    const Value scale = (Abs(first) + least) * (Abs(second) + least);
    return off_diagonal * off_diagonal >
           Fma(scale, ad::Like(scale, 2 * least), ad::Like(scale, tiny));
  }

  Value first;
  Value second;
  Value off_diagonal;
};

// The smaller of the rotations that make a block diagonal.
struct Rotation {
  explicit Rotation(const Block& block) {
    const Value gap = block.second - block.first;
    const Value rise = block.off_diagonal + block.off_diagonal;
    const Value run = Abs(gap) + ad::Apply(Op::kSqrt, Fma(gap, gap, rise * rise));
    // Between equal values, rounding error would turn by any angle, and undo earlier rotations.
    tangent = ad::Select(block.NeedsRotation(), rise / ad::Apply(Op::kCopySign, run, gap),
                         ad::Like(gap, 0));
    // Small angles have 1 - cosine to full precision, so that no length drifts.
    const Value secant = ad::Apply(Op::kSqrt, Fma(tangent, tangent, ad::Like(gap, 1)));
    sine = tangent / secant;
    half_tangent = tangent / (secant + 1);
  }

  void Turn(Value& x, Value& y) const {
    Value turned = Fma(-sine, Fma(half_tangent, x, y), x);
    y = Fma(sine, Fma(-half_tangent, y, x), y);
    x = std::move(turned);
  }

  void TurnColumns(Matrices& a, int64_t p, int64_t q) const {
    for (int64_t i = 0; i < a.rows(); ++i) Turn(a.at(i, p), a.at(i, q));
  }

  Value tangent;
  Value sine;
  Value half_tangent;  // That of half the angle.
};

// Calls `step` until `is_unfinished` is false in every lane. Both read `state`, which `step`
// changes.
void Repeat(const std::vector<Value*>& state, absl::FunctionRef<Value()> is_unfinished,
            absl::FunctionRef<void()> step) {
  // Constants, which all arrays of the scalar backend are, need no loop.
  for (Value known = is_unfinished(); known.var().is_literal(); known = is_unfinished()) {
    if (known.var().literal() == 0) return;
    step();
  }
  std::vector<Ref<ad::Slot>> slots;
  slots.reserve(state.size());
  for (const Value* value : state) slots.push_back(MakeRef<ad::Slot>(*value, false));
  ad::LoopRecorder loop(state[0]->backend(), slots,
                        std::vector<std::string>(state.size(), "matrix"));
  for (size_t i = 0; i < state.size(); ++i) *state[i] = slots[i]->value;
  const Value condition = is_unfinished();
  step();
  std::vector<Value> next;
  next.reserve(state.size());
  for (const Value* value : state) next.push_back(*value);
  const std::optional<std::vector<Value>> last = loop.Finish(condition.var(), next);
  if (!last) FailInternal("a loop without derivatives was refused");
  for (size_t i = 0; i < state.size(); ++i) *state[i] = (*last)[i];
}

// Makes diagonal the symmetric matrix whose blocks `block_at` gives from `a`. `turn` applies a
// rotation to `a`. Gives the product of the rotations.
Matrices Diagonalize(Matrices& a, absl::FunctionRef<Block(int64_t, int64_t)> block_at,
                     absl::FunctionRef<void(const Rotation&, int64_t, int64_t)> turn) {
  std::vector<std::pair<int64_t, int64_t>> pairs;
  for (int64_t p = 0; p < a.rows(); ++p) {
    for (int64_t q = p + 1; q < a.rows(); ++q) pairs.emplace_back(p, q);
  }
  Matrices v = Filled(a.Identity(a.rows()));
  Value sweeps = trace::Literal(a.backend(), Type::kUInt32, 0);
  const auto sweep = [&] {
    for (const auto& [p, q] : pairs) {
      const Rotation rotation(block_at(p, q));
      turn(rotation, p, q);
      rotation.TurnColumns(v, p, q);
    }
    sweeps = sweeps + 1;
  };
  if (pairs.size() <= 1) {
    sweep();
    return v;
  }
  const auto is_unfinished = [&] {
    Value any;
    for (const auto& [p, q] : pairs) {
      const Value own = block_at(p, q).NeedsRotation();
      any = any ? any | own : own;
    }
    return any & (sweeps < kMostSweeps);
  };
  std::vector<Value*> state = {&sweeps};
  for (Matrices* each : {&a, &v}) {
    for (Value& entry : each->values()) state.push_back(&entry);
  }
  Repeat(state, is_unfinished, sweep);
  return v;
}

// Sorts a column of `keys`, and moves the columns of `others` with them. It is stable.
void SortColumns(Matrices& keys, bool descending, std::initializer_list<Matrices*> others) {
  for (int64_t end = keys.rows(); end > 1; --end) {
    for (int64_t j = 1; j < end; ++j) {
      const Value swaps = descending ? keys(j - 1, 0) < keys(j, 0) : keys(j - 1, 0) > keys(j, 0);
      SwapWhere(swaps, keys.at(j - 1, 0), keys.at(j, 0));
      for (Matrices* a : others) {
        for (int64_t i = 0; i < a->rows(); ++i) SwapWhere(swaps, a->at(i, j - 1), a->at(i, j));
      }
    }
  }
}

// The reflection I - weight v v' that zeroes column k of `a` below the diagonal, with LAPACK's
// sign.
class Reflection {
 public:
  Reflection(const Matrices& a, int64_t k) : first_(k) {
    for (int64_t i = k; i < a.rows(); ++i) v_.push_back(a(i, k));
    const ad::Magnitude magnitude = ad::MagnitudeOf(v_);
    for (Value& entry : v_) entry = entry * magnitude.inverse;
    const Value head = std::exchange(v_[0], ad::Like(v_[0], 1));
    Value tail = v_[1] * v_[1];
    for (size_t i = 2; i < v_.size(); ++i) tail = Fma(v_[i], v_[i], tail);
    const Value is_done = ad::Equal(tail, 0);
    const Value length = ad::Apply(Op::kSqrt, Fma(head, head, tail));
    const Value signed_length = ad::Select(head < 0, -length, length);
    const Value sum = ad::Select(is_done, v_[0], head + signed_length);
    for (size_t i = 1; i < v_.size(); ++i) v_[i] = v_[i] / sum;
    weight_ = ad::Select(is_done, ad::Like(sum, 0), sum / signed_length);
    diagonal_ = ad::Select(is_done, a(k, k), -signed_length * magnitude.unit);
  }

  // What is left of that column.
  const Value& diagonal() const { return diagonal_; }

  void Apply(Matrices& a, int64_t column) const {
    Value along = a(first_, column);
    for (int64_t i = first_ + 1; i < a.rows(); ++i)
      along = Fma(v_[i - first_], a(i, column), along);
    along = -weight_ * along;
    for (int64_t i = first_; i < a.rows(); ++i) {
      a.at(i, column) = Fma(along, v_[i - first_], a(i, column));
    }
  }

 private:
  int64_t first_;
  std::vector<Value> v_;
  Value weight_;
  Value diagonal_;
};

}  // namespace

QrFactors Qr(const Matrices& a) {
  const int64_t size = a.rows();
  Matrices r = a;
  std::vector<Reflection> reflections;
  for (int64_t k = 0; k + 1 < size; ++k) {
    const Reflection& reflection = reflections.emplace_back(r, k);
    r.at(k, k) = reflection.diagonal();
    for (int64_t j = k + 1; j < size; ++j) reflection.Apply(r, j);
  }
  Matrices q = a.Identity(size);
  for (int64_t k = size - 2; k >= 0; --k) {
    for (int64_t j = k; j < size; ++j) reflections[k].Apply(q, j);
  }
  return {q, Upper(r)};
}

EighFactors Eigh(const Matrices& symmetric) {
  const ad::Magnitude magnitude = ad::MagnitudeOf(Filled(symmetric).values());
  Matrices a = Scaled(symmetric, magnitude.inverse);
  const auto block_at = [&](int64_t p, int64_t q) -> Block { return {a(p, p), a(q, q), a(p, q)}; };
  Matrices v = Diagonalize(a, block_at, [&](const Rotation& rotation, int64_t p, int64_t q) {
    // Only the upper triangle is kept.
    const auto at = [&](int64_t i, int64_t j) -> Value& {
      return a.at(std::min(i, j), std::max(i, j));
    };
    at(p, p) = Fma(-rotation.tangent, at(p, q), at(p, p));
    at(q, q) = Fma(rotation.tangent, at(p, q), at(q, q));
    at(p, q) = ad::Like(at(p, p), 0);
    for (int64_t k = 0; k < a.rows(); ++k) {
      if (k != p && k != q) rotation.Turn(at(k, p), at(k, q));
    }
  });
  Matrices values = Diagonal(a);
  SortColumns(values, /*descending=*/false, {&v});
  return {Scaled(values, magnitude.unit), v};
}

SvdFactors Svd(const Matrices& a) {
  const ad::Magnitude magnitude = ad::MagnitudeOf(Filled(a).values());
  Matrices b = Scaled(a, magnitude.inverse);
  const auto dot = [&](int64_t p, int64_t q) {
    Value sum = b(0, p) * b(0, q);
    for (int64_t i = 1; i < b.rows(); ++i) sum = Fma(b(i, p), b(i, q), sum);
    return sum;
  };
  Matrices v = Diagonalize(
      b, [&](int64_t p, int64_t q) -> Block { return {dot(p, p), dot(q, q), dot(p, q)}; },
      [&](const Rotation& rotation, int64_t p, int64_t q) { rotation.TurnColumns(b, p, q); });
  Matrices values = a.Zeros(a.rows(), 1);
  for (int64_t j = 0; j < a.rows(); ++j) values.at(j, 0) = ad::Length(Columns(b, j, 1).values());
  SortColumns(values, /*descending=*/true, {&b, &v});
  const auto [q, r] = Qr(b);
  const Matrices u = Zip(q, Transposed(Diagonal(r)), [](const Value& x, const Value& diagonal) {
    return ad::Select(diagonal < 0, -x, x);
  });
  return {u, Scaled(values, magnitude.unit), v};
}

}  // namespace tracejit::array::linalg::lanes
