#include "backends/cpu/routines/linalg.h"

#include <algorithm>
#include <cstddef>
#include <limits>

#include "backends/cpu/routines/factorizations.h"
#include "ir/base/routine.h"
#include "ir/base/type.h"

namespace tracejit::cpu::routines {
namespace {

using Kind = Routine::Kind;

bool RunOne(const Routine& routine, const HostMatrix& a, const HostMatrix& b, double* result) {
  switch (routine.kind) {
    case Kind::kLu: FactorLu(a, result); return true;
    case Kind::kCholesky: return FactorCholesky(a, result);
    case Kind::kQr: return FactorQr(a, routine.full, result);
    case Kind::kEigh: return FactorEigh(a, routine.values_only, result);
    case Kind::kSvd: return FactorSvd(a, routine.full, routine.values_only, result);
    default:
      return SolveTriangular(a, {routine.lower, routine.transpose_a, routine.unit_diagonal}, b,
                             result);
  }
}

template <typename T>
void RunBatch(const Work& work) {
  const Routine& routine = work.routine;
  const size_t a_size = size_t{routine.outer} * routine.length;
  const size_t b_size =
      routine.kind == Kind::kSolveTriangular ? size_t{routine.outer} * routine.inner : 0;
  const size_t results = routine.results_per_matrix();
  const size_t cycles = 1000 + a_size * std::min(routine.outer, routine.length);
  Ranges(*work.pool, routine.batch, cycles).Run([&](size_t begin, size_t end, int) {
    const Temporary<double> memory(a_size + b_size + results);
    double* a = memory.data();
    double* b = a + a_size;
    double* result = b + b_size;
    for (size_t i = begin; i < end; ++i) {
      std::copy_n(static_cast<const T*>(work.inputs[0]) + i * a_size, a_size, a);
      std::copy_n(static_cast<const T*>(work.inputs[1]) + i * b_size, b_size, b);
      if (!RunOne(routine, {a, routine.outer, routine.length}, {b, routine.outer, routine.inner},
                  result)) {
        std::fill_n(result, results, std::numeric_limits<double>::quiet_NaN());
      }
      std::transform(result, result + results, static_cast<T*>(work.output) + i * results,
                     [](double x) { return static_cast<T>(x); });
    }
  });
}

}  // namespace

void Linalg(const Work& work) {
  work.routine.type == Type::kFloat32 ? RunBatch<float>(work) : RunBatch<double>(work);
}

}  // namespace tracejit::cpu::routines
