// Factorisations of one matrix of doubles, by Eigen. That is slow to compile, so this is its only
// user, and includes nothing else of the project.
//
// Matrices are in row-major order and are not empty. Results are laid out as ir/base/routine.h
// says. A function that gives false has no result.

#ifndef BACKENDS_CPU_ROUTINES_FACTORIZATIONS_H_
#define BACKENDS_CPU_ROUTINES_FACTORIZATIONS_H_

#include <cstddef>

namespace tracejit::cpu::routines {

struct HostMatrix {
  const double* data;
  std::ptrdiff_t rows;
  std::ptrdiff_t columns;
};

void FactorLu(const HostMatrix& a, double* result);
bool FactorCholesky(const HostMatrix& a, double* result);
bool FactorQr(const HostMatrix& a, bool full, double* result);
bool FactorEigh(const HostMatrix& a, bool values_only, double* result);
bool FactorSvd(const HostMatrix& a, bool full, bool values_only, double* result);

struct Triangle {
  bool lower;
  bool transposed;
  bool unit_diagonal;
};
bool SolveTriangular(const HostMatrix& a, const Triangle& triangle, const HostMatrix& b,
                     double* result);

}  // namespace tracejit::cpu::routines

#endif  // BACKENDS_CPU_ROUTINES_FACTORIZATIONS_H_
