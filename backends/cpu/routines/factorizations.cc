#include "backends/cpu/routines/factorizations.h"

#include <algorithm>
#include <cmath>

// Options that are given at run time are deprecated, but spare two more instances of the SVD.
#define EIGEN_NO_DEPRECATED_WARNING
#include "Eigen/Cholesky"
#include "Eigen/Core"
#include "Eigen/Eigenvalues"
#include "Eigen/LU"
#include "Eigen/QR"
#include "Eigen/SVD"

namespace tracejit::cpu::routines {
namespace {

using Eigen::Index;
using Matrix = Eigen::MatrixXd;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Matrix Load(const HostMatrix& a) { return Eigen::Map<const RowMajor>(a.data, a.rows, a.columns); }

// Gives the end of what it has written.
double* Store(const Matrix& matrix, double* target) {
  Eigen::Map<RowMajor>(target, matrix.rows(), matrix.cols()) = matrix;
  return target + matrix.size();
}

Matrix LoadLower(const HostMatrix& a) { return Load(a).triangularView<Eigen::Lower>(); }

}  // namespace

void FactorLu(const HostMatrix& a, double* result) {
  const Eigen::PartialPivLU<Matrix> lu(Load(a));
  double* order = Store(lu.matrixLU(), result);
  for (Index i = 0; i < a.rows; ++i) order[lu.permutationP().indices()[i]] = static_cast<double>(i);
  order[a.rows] = static_cast<double>(lu.permutationP().determinant());
}

bool FactorCholesky(const HostMatrix& a, double* result) {
  const Eigen::LLT<Matrix> cholesky(LoadLower(a));
  const Matrix lower = cholesky.matrixL();
  Store(lower, result);
  return cholesky.info() == Eigen::Success && lower.allFinite();
}

bool FactorQr(const HostMatrix& a, bool full, double* result) {
  Matrix matrix = Load(a);
  if (!matrix.allFinite()) return false;
  // Eigen squares the entries as they are.
  const int exponent = std::clamp(std::ilogb(matrix.cwiseAbs().maxCoeff()), -1000, 1000);
  matrix *= std::ldexp(1.0, -exponent);
  const Eigen::HouseholderQR<Matrix> qr(matrix);
  const Index inner = full ? a.rows : std::min(a.rows, a.columns);
  Matrix q = Matrix::Identity(a.rows, inner);
  qr.householderQ().applyThisOnTheLeft(q);
  Matrix r = qr.matrixQR().topRows(inner).triangularView<Eigen::Upper>();
  r *= std::ldexp(1.0, exponent);
  Store(r, Store(q, result));
  return true;
}

bool FactorEigh(const HostMatrix& a, bool values_only, double* result) {
  const Matrix lower = LoadLower(a);
  if (!lower.allFinite()) return false;
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(
      lower, values_only ? Eigen::EigenvaluesOnly : Eigen::ComputeEigenvectors);
  if (solver.info() != Eigen::Success) return false;
  result = std::copy_n(solver.eigenvalues().data(), a.rows, result);
  if (!values_only) Store(solver.eigenvectors(), result);
  return true;
}

bool FactorSvd(const HostMatrix& a, bool full, bool values_only, double* result) {
  const Matrix matrix = Load(a);
  if (!matrix.allFinite()) return false;
  const unsigned vectors =
      full ? Eigen::ComputeFullU | Eigen::ComputeFullV : Eigen::ComputeThinU | Eigen::ComputeThinV;
  const Eigen::BDCSVD<Matrix> svd(matrix, values_only ? 0 : vectors);
  if (svd.info() != Eigen::Success) return false;
  result = std::copy_n(svd.singularValues().data(), svd.singularValues().size(), result);
  if (values_only) return true;
  // The columns of V are the rows of its transpose.
  std::copy_n(svd.matrixV().data(), svd.matrixV().size(), Store(svd.matrixU(), result));
  return true;
}

bool SolveTriangular(const HostMatrix& a, const Triangle& triangle, const HostMatrix& b,
                     double* result) {
  Matrix matrix =
      triangle.transposed ? Matrix(Eigen::Map<const Matrix>(a.data, a.rows, a.rows)) : Load(a);
  if (triangle.unit_diagonal) matrix.diagonal().setOnes();
  if ((matrix.diagonal().array() == 0).any()) return false;
  Matrix x = Load(b);
  if (triangle.lower != triangle.transposed) {
    matrix.triangularView<Eigen::Lower>().solveInPlace(x);
  } else {
    matrix.triangularView<Eigen::Upper>().solveInPlace(x);
  }
  Store(x, result);
  return true;
}

}  // namespace tracejit::cpu::routines
