// Linear algebra on arrays, with NumPy's results. operands.h says which arrays it takes.
//
// No function throws for the values of a matrix. One that is singular, not definite or not finite,
// where that matters, gets NaN in all of its results, and the others of its batch are unharmed.

#ifndef ARRAY_LINALG_FUNCTIONS_H_
#define ARRAY_LINALG_FUNCTIONS_H_

#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "array/core/array.h"
#include "array/linalg/factor_types.h"

namespace tracejit::array::linalg {

using Results = std::vector<ArrayRef>;

// U, the values and the transpose of V, or the values alone.
Results Svd(absl::string_view call, const Array& a, Vectors vectors);
// The values, and perhaps the vectors. These two read one triangle.
Results Eigh(absl::string_view call, const Array& a, bool upper, Vectors vectors);
ArrayRef Cholesky(absl::string_view call, const Array& a, bool upper);
// Q and R.
Results Qr(absl::string_view call, const Array& a, Vectors vectors);
// Q and P, where A is Q P, or with `left` P Q.
Results Polar(absl::string_view call, const Array& a, bool left, bool proper);

ArrayRef Solve(absl::string_view call, const Array& a, const Array& b);
ArrayRef SolveTriangular(absl::string_view call, const Array& a, const Triangle& triangle,
                         const Array& b);
ArrayRef Inverse(absl::string_view call, const Array& a);
ArrayRef Determinant(absl::string_view call, const Array& a);
// The same for all that array::Determinant takes too. Up to three rows, that is as accurate, and
// exact for small whole numbers.
ArrayRef AnyDeterminant(absl::string_view call, const Array& a);
// The sign and the logarithm.
Results LogDeterminant(absl::string_view call, const Array& a);

// The default `cutoff` is epsilon times the larger size.
ArrayRef PseudoInverse(absl::string_view call, const Array& a, std::optional<double> cutoff);
// The solution, the squared residuals, the rank and the singular values.
Results LeastSquares(absl::string_view call, const Array& a, const Array& b,
                     std::optional<double> cutoff);

// For tensors of any elements. The diagonal of the last two axes, or for rank 1 the matrix with
// that diagonal, and the sum of the former.
ArrayRef TensorDiagonal(absl::string_view call, const Array& tensor);
ArrayRef TensorTrace(absl::string_view call, const Array& tensor);

}  // namespace tracejit::array::linalg

#endif  // ARRAY_LINALG_FUNCTIONS_H_
