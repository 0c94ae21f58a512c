// The problem: the gradient of a determinant is the matrix of cofactors, which is smooth. Its usual
// formula, det(A) inv(A)', is zero times infinity at a singular matrix, and the derivative of that
// formula cancels near one.
//
// The method: in lanes, each cofactor is a smaller determinant. Packed matrices are too large for
// that. With A = U S V', their cofactors are U C V' up to sign, where C has the products of all
// singular values but one, and the derivative has those of all but two.

#include "array/linalg/determinant.h"

#include <cstdint>

#include "ad/tape/ops.h"
#include "array/algebra/matrix.h"
#include "array/linalg/derivative.h"
#include "array/linalg/factors.h"
#include "array/linalg/solve.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::array::linalg {
namespace {

using ad::Value;

Matrices Cast(const Matrices& a, Type type) {
  return Map(a, [type](const Value& x) { return ad::Cast(x, type); });
}

Matrices SignOf(const LuFactors& factors) {
  const Matrices signs = Map(Diagonal(factors.lu), [](const Value& x) {
    return ad::Select(x > 0, ad::Like(x, 1), ad::Select(x < 0, ad::Like(x, -1), x));
  });
  return Map(Hadamard(factors.sign, Combine(ReduceOp::kMul, signs)),
             [](const Value& x) { return ad::Select(ad::Equal(x, 0), ad::Like(x, 0), x); });
}

Matrices SumOfLogarithms(const Matrices& a) {
  return Combine(ReduceOp::kAdd, Map(Op::kLog, Map(Op::kAbs, a)));
}

// The product of the pivots. Those of a large matrix may pass through any magnitude on the way.
Matrices ProductOf(const LuFactors& factors) {
  // Four pivots of single precision stay within the range of a double.
  const bool is_in_range = !factors.lu.is_packed() && factors.lu.type() != Type::kFloat64;
  const Matrices pivots = Cast(Diagonal(factors.lu), Type::kFloat64);
  const Matrices plain =
      Hadamard(Cast(factors.sign, Type::kFloat64), Combine(ReduceOp::kMul, pivots));
  if (is_in_range) return Cast(plain, factors.lu.type());
  const Matrices robust =
      Hadamard(Cast(SignOf(factors), Type::kFloat64), Map(Op::kExp, SumOfLogarithms(pivots)));
  const Matrices product = Zip(plain, robust, [](const Value& x, const Value& y) {
    return ad::Select(ad::Apply(Op::kAbs, x / y - 1) < 0x1p-32, x, y);
  });
  return Cast(product, factors.lu.type());
}

Matrices Minor(const Matrices& a, int64_t row, int64_t column) {
  Matrices minor = a.Zeros(a.rows() - 1, a.rows() - 1);
  for (int64_t i = 0; i < minor.rows(); ++i) {
    for (int64_t j = 0; j < minor.rows(); ++j) {
      minor.at(i, j) = a(i < row ? i : i + 1, j < column ? j : j + 1);
    }
  }
  return minor;
}

// Products of the singular values but some, from logarithms, with the zeros counted apart.
class Products {
 public:
  explicit Products(const Matrices& values)
      : type_(values.type()),
        zeros_(Cast(Map(values, [](const Value& x) { return ad::Equal(x, 0); }), Type::kFloat64)),
        logarithms_(Map(Op::kLog, Cast(values, Type::kFloat64) + zeros_)) {}

  // Entry i leaves out value i.
  Matrices ButOne() const { return Without(zeros_, logarithms_); }
  // Entry (i, j) leaves out both, and the diagonal is zero.
  Matrices ButTwo() const {
    const Matrices all =
        Without(zeros_ + Transposed(zeros_), logarithms_ + Transposed(logarithms_));
    return Lower(all, /*strict=*/true) + Upper(all, /*strict=*/true);
  }

 private:
  Matrices Without(const Matrices& zeros, const Matrices& logarithms) const {
    return Zip(Combine(ReduceOp::kAdd, zeros_) - zeros,
               Combine(ReduceOp::kAdd, logarithms_) - logarithms,
               [&](const Value& zeros_left, const Value& sum) {
                 const Value product = ad::Apply(Op::kExp, sum);
                 return ad::Cast(ad::Select(zeros_left > 0, ad::Like(sum, 0), product), type_);
               });
  }

  Type type_;
  Matrices zeros_;
  Matrices logarithms_;
};

// The derivative of the cofactors along `change`, which is its own transpose. The inputs are A, and
// its U, S and V, with the sign of det(U V') in `sign`.
List CofactorSlope(const Point& at, const List& seeds) {
  const Matrices& a = at.inputs[0];
  const Matrices& u = at.inputs[1];
  const Matrices& v = at.inputs[3];
  const Matrices& sign = at.inputs[4];
  const Matrices& change = seeds[0];
  const Matrices products = Products(at.inputs[2]).ButTwo();
  const Matrices e = Transposed(u) * Detach(change) * v;
  const Matrices turned =
      DiagonalMatrix(products * Diagonal(e)) - Hadamard(products, Transposed(e));
  const Matrices slope = Hadamard(sign, u * turned * Transposed(v));
  if (!IsRecorded(a) && !IsRecorded(change)) return {slope};
  // From the third order on, the usual formula has to do.
  const Matrices dual = Transposed(Solve(a, a.Identity(a.rows())));
  const Matrices usual = Hadamard(Combine(ReduceOp::kAdd, Hadamard(dual, change)), dual) -
                         dual * Transposed(change) * dual;
  return {ReplaceGrad(slope, Hadamard(Determinant(a), usual))};
}

constexpr Derivative kCofactors = {"cofactors", CofactorSlope, CofactorSlope};

Matrices Cofactors(const Matrices& a) {
  if (a.is_packed()) {
    const auto [u, values, v] = FactorSvd(a, Vectors::kThin);
    const Matrices sign = SignOf(FactorLu(u * Transposed(v)));
    const Matrices diagonal = Transposed(Hadamard(sign, Products(values).ButOne()));
    return WithDerivative(kCofactors,
                          {{a, u, values, v, sign}, {Hadamard(u, diagonal) * Transposed(v)}})[0];
  }
  Matrices cofactors = a.Zeros(a.rows(), a.rows());
  for (int64_t i = 0; i < a.rows(); ++i) {
    for (int64_t j = 0; j < a.rows(); ++j) {
      const Value minor = Determinant(Minor(a, i, j))(0, 0);
      cofactors.at(i, j) = (i + j) % 2 == 0 ? minor : -minor;
    }
  }
  return cofactors;
}

// The derivative of a number with this gradient.
template <Matrices (*kGradient)(const Point&)>
constexpr Derivative Scalar(const char* name) {
  return {name,
          [](const Point& at, const List& tangents) -> List {
            return {Combine(ReduceOp::kAdd, Hadamard(kGradient(at), tangents[0]))};
          },
          [](const Point& at, const List& seeds) -> List {
            return {Hadamard(kGradient(at), seeds[0])};
          }};
}

Matrices DeterminantGradient(const Point& at) { return Cofactors(at.inputs[0]); }

Matrices LogarithmGradient(const Point& at) {
  const Matrices& a = at.inputs[0];
  return Solve(a, at.inputs[1], at.inputs[2], /*transposed=*/true, a.Identity(a.rows()));
}

constexpr Derivative kDeterminant = Scalar<DeterminantGradient>("det");
constexpr Derivative kLogDeterminant = Scalar<LogarithmGradient>("slogdet");

}  // namespace

Matrices Determinant(const Matrices& a) {
  if (!a.is_packed() && a.rows() == 1) return a;
  if (!a.is_packed() && a.rows() == 2) {
    return {a.layout().Resized(1, 1), {DifferenceOfProducts(a(0, 0), a(1, 1), a(0, 1), a(1, 0))}};
  }
  return WithDerivative(kDeterminant, {{a}, {ProductOf(FactorLu(a))}})[0];
}

SignAndLogarithm LogDeterminant(const Matrices& a) {
  const LuFactors factors = FactorLu(a);
  const Point point = {{a, factors.lu, factors.order}, {SumOfLogarithms(Diagonal(factors.lu))}};
  return {SignOf(factors), WithDerivative(kLogDeterminant, point)[0]};
}

}  // namespace tracejit::array::linalg
