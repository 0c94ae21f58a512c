#include "array/linalg/elimination.h"

#include <cstdint>
#include <limits>
#include <utility>

#include "ad/tape/ops.h"
#include "ir/base/op.h"

namespace tracejit::array::linalg::lanes {
namespace {

using ad::Value;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Value Abs(const Value& x) { return ad::Apply(Op::kAbs, x); }
// c - a b.
Value Less(const Value& c, const Value& a, const Value& b) { return ad::Apply(Op::kFma, -a, b, c); }

Matrices NanUnless(const Value& is_valid, const Matrices& a) {
  return Map(a, [&](const Value& x) { return ad::Select(is_valid, x, ad::Like(x, kNan)); });
}

}  // namespace

void SwapWhere(const Value& mask, Value& x, Value& y) {
  Value first = ad::Select(mask, y, x);
  y = ad::Select(mask, x, y);
  x = std::move(first);
}

LuFactors Lu(Matrices a) {
  const int64_t size = a.rows();
  a = Map(a, [](const Value& x) { return x; });
  Matrices order = a.Zeros(size, 1);
  for (int64_t i = 0; i < size; ++i) order.at(i, 0) = ad::Like(a(0, 0), static_cast<double>(i));
  Value sign = ad::Like(a(0, 0), 1);
  for (int64_t k = 0; k < size; ++k) {
    for (int64_t i = k + 1; i < size; ++i) {
      // A NaN becomes the pivot, so that it cannot hide behind a zero.
      const Value is_larger = (Abs(a(i, k)) > Abs(a(k, k))) | ~ad::Equal(a(i, k), a(i, k));
      for (int64_t j = 0; j < size; ++j) SwapWhere(is_larger, a.at(k, j), a.at(i, j));
      SwapWhere(is_larger, order.at(k, 0), order.at(i, 0));
      sign = ad::Select(is_larger, -sign, sign);
    }
    // Below a pivot of zero there are only zeros.
    const Value pivot = ad::Select(ad::Equal(a(k, k), 0), ad::Like(sign, 1), a(k, k));
    for (int64_t i = k + 1; i < size; ++i) {
      a.at(i, k) = a(i, k) / pivot;
      for (int64_t j = k + 1; j < size; ++j) a.at(i, j) = Less(a(i, j), a(i, k), a(k, j));
    }
  }
  return {a, order, Matrices(a.layout().Resized(1, 1), {sign})};
}

Matrices Cholesky(const Matrices& a) {
  Matrices l = a.Zeros(a.rows(), a.rows());
  Value is_definite;
  for (int64_t j = 0; j < a.rows(); ++j) {
    for (int64_t i = j; i < a.rows(); ++i) {
      Value rest = a(i, j);
      for (int64_t k = 0; k < j; ++k) rest = Less(rest, l(i, k), l(j, k));
      l.at(i, j) = i == j ? ad::Apply(Op::kSqrt, rest) : rest / l(j, j);
    }
    const Value holds = (l(j, j) > 0) & (l(j, j) < std::numeric_limits<double>::infinity());
    is_definite = is_definite ? is_definite & holds : holds;
  }
  return NanUnless(is_definite, l);
}

Matrices Substitute(const Matrices& a, const Triangle& triangle, const Matrices& b) {
  const int64_t size = a.rows();
  const Matrices t = triangle.transposed ? Transposed(a) : a;
  const auto row_at = [&](int64_t step) {
    return triangle.lower != triangle.transposed ? step : size - 1 - step;
  };
  Matrices x = b;
  for (int64_t step = 0; step < size; ++step) {
    const int64_t i = row_at(step);
    for (int64_t j = 0; j < b.columns(); ++j) {
      Value rest = b(i, j);
      for (int64_t k = 0; k < step; ++k) rest = Less(rest, t(i, row_at(k)), x(row_at(k), j));
      x.at(i, j) = triangle.unit_diagonal ? rest : rest / t(i, i);
    }
  }
  if (triangle.unit_diagonal) return x;
  const Matrices is_zero = Map(Diagonal(a), [](const Value& entry) { return ad::Equal(entry, 0); });
  return NanUnless(~Combine(ReduceOp::kOr, is_zero)(0, 0), x);
}

Matrices PermuteRows(const Matrices& b, const Matrices& order, bool inverse) {
  Matrices result = Repeated(TopRows(b, 1), b.rows(), b.columns());
  for (int64_t i = 0; i < b.rows(); ++i) {
    for (int64_t k = 1; k < b.rows(); ++k) {
      const Value is_source =
          ad::Equal(order(inverse ? k : i, 0), static_cast<double>(inverse ? i : k));
      for (int64_t j = 0; j < b.columns(); ++j) {
        result.at(i, j) = ad::Select(is_source, b(k, j), result(i, j));
      }
    }
  }
  return result;
}

}  // namespace tracejit::array::linalg::lanes
