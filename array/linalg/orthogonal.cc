// The problem: all lanes must do the same work, and the usual shortcut for a small SVD, the
// eigenvectors of A'A, loses half the digits of the small singular values.
//
// The method: a fixed number of sweeps of Jacobi rotations, which converge quadratically. For the
// SVD they turn the columns of A itself until those are orthogonal. Their lengths are the singular
// values, and Householder reflections give a U that is orthogonal even if some are zero. The matrix
// is first scaled by a power of two, so that no square overflows.

#include "array/linalg/orthogonal.h"

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "ad/rules/length.h"
#include "ad/tape/magnitude.h"
#include "ad/tape/ops.h"
#include "array/linalg/elimination.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::array::linalg::lanes {
namespace {

using ad::Value;

Value Abs(const Value& x) { return ad::Apply(Op::kAbs, x); }
Value Fma(const Value& a, const Value& b, const Value& c) { return ad::Apply(Op::kFma, a, b, c); }

Matrices Filled(const Matrices& a) {
  return Map(a, [](const Value& x) { return x; });
}

Matrices Scaled(const Matrices& a, const Value& factor) {
  return Map(a, [&](const Value& x) { return x * factor; });
}

// By the size: enough for the slowest of millions of random, clustered and graded matrices.
int SweepCount(const Matrices& a) {
  constexpr int kSingle[] = {0, 0, 1, 4, 6};
  constexpr int kDouble[] = {0, 0, 1, 5, 7};
  return (a.type() == Type::kFloat32 ? kSingle : kDouble)[a.rows()];
}

// The smaller rotation that makes a symmetric 2 x 2 matrix diagonal.
struct Rotation {
  // `gap` is the second diagonal entry less the first.
  Rotation(const Value& gap, const Value& off_diagonal) {
    // Far below the rounding error there is nothing to gain, and denormals are slow.
    const double negligible = gap.type() == Type::kFloat32 ? 0x1p-60 : 0x1p-200;
    const Value zero = ad::Like(gap, 0);
    const Value rise = off_diagonal + off_diagonal;
    const Value run = Abs(gap) + ad::Apply(Op::kSqrt, Fma(gap, gap, rise * rise));
    tangent = ad::Select(Abs(rise) < negligible, zero, rise / ad::Apply(Op::kCopySign, run, gap));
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

template <typename Function>
void ForEachRotation(const Matrices& a, Function rotate) {
  for (int sweep = SweepCount(a); sweep > 0; --sweep) {
    for (int64_t p = 0; p < a.rows(); ++p) {
      for (int64_t q = p + 1; q < a.rows(); ++q) rotate(p, q);
    }
  }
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
  Matrices v = Filled(a.Identity(a.rows()));
  ForEachRotation(symmetric, [&](int64_t p, int64_t q) {
    const Rotation rotation(a(q, q) - a(p, p), a(p, q));
    a.at(p, p) = Fma(-rotation.tangent, a(p, q), a(p, p));
    a.at(q, q) = Fma(rotation.tangent, a(p, q), a(q, q));
    a.at(p, q) = a.at(q, p) = ad::Like(a(p, p), 0);
    for (int64_t k = 0; k < a.rows(); ++k) {
      if (k == p || k == q) continue;
      rotation.Turn(a.at(k, p), a.at(k, q));
      a.at(p, k) = a(k, p);
      a.at(q, k) = a(k, q);
    }
    rotation.TurnColumns(v, p, q);
  });
  Matrices values = Diagonal(a);
  SortColumns(values, /*descending=*/false, {&v});
  return {Scaled(values, magnitude.unit), v};
}

SvdFactors Svd(const Matrices& a) {
  const ad::Magnitude magnitude = ad::MagnitudeOf(Filled(a).values());
  Matrices b = Scaled(a, magnitude.inverse);
  Matrices v = Filled(a.Identity(a.rows()));
  const auto dot = [&](int64_t p, int64_t q) {
    Value sum = b(0, p) * b(0, q);
    for (int64_t i = 1; i < b.rows(); ++i) sum = Fma(b(i, p), b(i, q), sum);
    return sum;
  };
  ForEachRotation(a, [&](int64_t p, int64_t q) {
    const Rotation rotation(dot(q, q) - dot(p, p), dot(p, q));
    rotation.TurnColumns(b, p, q);
    rotation.TurnColumns(v, p, q);
  });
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
