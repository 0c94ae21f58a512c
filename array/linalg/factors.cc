#include "array/linalg/factors.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "ad/tape/ops.h"
#include "array/linalg/elimination.h"
#include "array/linalg/orthogonal.h"
#include "array/tensor/view.h"
#include "ir/base/op.h"
#include "ir/base/routine.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::array::linalg {
namespace {

using ad::Value;
using Kind = Routine::Kind;

int64_t BatchOf(const Matrices& a) { return a.layout().batch.value_or(1); }
bool IsEmpty(const Matrices& a) { return BatchOf(a) == 0 || a.rows() == 0 || a.columns() == 0; }

// The output of a routine, from which the results are taken in turn.
class Output {
 public:
  Output(Routine routine, const Matrices& a, const Matrices* b = nullptr) : all_(a) {
    routine.type = a.type();
    routine.batch = static_cast<uint32_t>(BatchOf(a));
    routine.outer = static_cast<uint32_t>(a.rows());
    routine.length = static_cast<uint32_t>(a.columns());
    std::vector<Var> inputs = {a.Filled(0).var()};
    if (b != nullptr) {
      routine.inner = static_cast<uint32_t>(b->columns());
      inputs.push_back(b->Filled(0).var());
    }
    const auto count = static_cast<int64_t>(routine.results_per_matrix());
    all_ = Matrices(a.layout().Resized(count, 1), {trace::RunRoutine(routine, inputs)});
  }

  Matrices Take(int64_t rows, int64_t columns) {
    const int64_t offset = next_;
    next_ += rows * columns;
    return Rearrange(all_, {rows, columns, columns, 1, offset});
  }

 private:
  Matrices all_;
  int64_t next_ = 0;
};

// Puts NaN in place of the factors of a matrix that has an entry which is not finite.
class Poison {
 public:
  explicit Poison(const Matrices& a)
      : is_finite_(Combine(ReduceOp::kAnd, Map(a, [](const Value& x) {
                             return ad::Apply(Op::kAbs, x) <
                                    std::numeric_limits<double>::infinity();
                           }))) {}

  Matrices operator()(const Matrices& factor) const {
    return Select(is_finite_, factor, factor.Full(1, 1, std::numeric_limits<double>::quiet_NaN()));
  }

 private:
  Matrices is_finite_;
};

Matrices PermuteRows(const Matrices& b, const Matrices& order, bool inverse) {
  if (!b.is_packed()) return lanes::PermuteRows(b, order, inverse);
  const Value row = ad::Cast(Repeated(order, b.rows(), b.columns()).Filled(0), Type::kUInt32);
  const View first_rows = {{BatchOf(b), b.rows(), b.columns()}, {b.rows() * b.columns(), 0, 1}};
  const Var index =
      (row * static_cast<double>(b.columns()) + Positions(b.backend(), first_rows)).var();
  const Var x = b.Filled(0).var();
  const Var all = trace::True(b.backend());
  return {b.layout(),
          {inverse ? trace::Scatter(ReduceOp::kNone, trace::ZerosLike(x), x, index, all)
                   : trace::Gather(x, index, all)}};
}

}  // namespace

LuFactors FactorLu(const Matrices& a) {
  if (!a.is_packed()) return lanes::Lu(Detach(a));
  if (IsEmpty(a)) return {Detach(a), a.Zeros(a.rows(), 1), a.Full(1, 1, 1)};
  Output output({.kind = Kind::kLu}, a);
  return {output.Take(a.rows(), a.rows()), output.Take(a.rows(), 1), output.Take(1, 1)};
}

Matrices FactorCholesky(const Matrices& a) {
  if (!a.is_packed()) return lanes::Cholesky(Detach(a));
  return IsEmpty(a) ? Detach(a) : Output({.kind = Kind::kCholesky}, a).Take(a.rows(), a.rows());
}

EighFactors FactorEigh(const Matrices& a, Vectors vectors) {
  const int64_t size = a.rows();
  if (!a.is_packed()) {
    const Matrices symmetric = Mirrored(Detach(a));
    const Poison poison(symmetric);
    const EighFactors factors = lanes::Eigh(symmetric);
    return {poison(factors.values), poison(factors.vectors)};
  }
  if (IsEmpty(a)) return {a.Zeros(size, 1), a.Zeros(size, size)};
  const bool values_only = vectors == Vectors::kNone;
  Output output({.kind = Kind::kEigh, .values_only = values_only}, a);
  return {output.Take(size, 1), values_only ? a.Zeros(size, size) : output.Take(size, size)};
}

QrFactors FactorQr(const Matrices& a, Vectors vectors) {
  if (!a.is_packed()) {
    const Poison poison(Detach(a));
    const QrFactors factors = lanes::Qr(Detach(a));
    return {poison(factors.q), poison(factors.r)};
  }
  const bool full = vectors == Vectors::kFull;
  const int64_t inner = full ? a.rows() : std::min(a.rows(), a.columns());
  if (IsEmpty(a)) {
    return {full ? a.Identity(inner) : a.Zeros(a.rows(), inner), a.Zeros(inner, a.columns())};
  }
  Output output({.kind = Kind::kQr, .full = full}, a);
  return {output.Take(a.rows(), inner), output.Take(inner, a.columns())};
}

SvdFactors FactorSvd(const Matrices& a, Vectors vectors) {
  if (!a.is_packed()) {
    const Poison poison(Detach(a));
    const SvdFactors factors = lanes::Svd(Detach(a));
    return {poison(factors.u), poison(factors.values), poison(factors.v)};
  }
  const int64_t count = std::min(a.rows(), a.columns());
  const bool full = vectors == Vectors::kFull;
  const auto without_vectors = [&](const Matrices& values) -> SvdFactors {
    if (full) return {a.Identity(a.rows()), values, a.Identity(a.columns())};
    return {a.Zeros(a.rows(), count), values, a.Zeros(a.columns(), count)};
  };
  if (IsEmpty(a)) return without_vectors(a.Zeros(count, 1));
  Output output({.kind = Kind::kSvd, .full = full, .values_only = vectors == Vectors::kNone}, a);
  const Matrices values = output.Take(count, 1);
  if (vectors == Vectors::kNone) return without_vectors(values);
  return {output.Take(a.rows(), full ? a.rows() : count), values,
          Transposed(output.Take(full ? a.columns() : count, a.columns()))};
}

Matrices Substitute(const Matrices& a, const Triangle& triangle, const Matrices& b) {
  if (!a.is_packed()) return lanes::Substitute(Detach(a), triangle, Detach(b));
  if (IsEmpty(b)) return Detach(b);
  const Routine routine = {.kind = Kind::kSolveTriangular,
                           .transpose_a = triangle.transposed,
                           .lower = triangle.lower,
                           .unit_diagonal = triangle.unit_diagonal};
  return Output(routine, a, &b).Take(b.rows(), b.columns());
}

Matrices Substitute(const Matrices& lu, const Matrices& order, bool transposed, const Matrices& b) {
  if (IsEmpty(b)) return Detach(b);
  const Triangle l = {.lower = true, .transposed = transposed, .unit_diagonal = true};
  const Triangle u = {.transposed = transposed};
  if (transposed) return PermuteRows(Substitute(lu, l, Substitute(lu, u, b)), order, true);
  return Substitute(lu, u, Substitute(lu, l, PermuteRows(Detach(b), order, false)));
}

}  // namespace tracejit::array::linalg
