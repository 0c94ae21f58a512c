// The operands of a call as batches of matrices, and its results as arrays like them.
//
// An operand is a tensor, whose last two axes are the matrix, or a nested array, which has a matrix
// in each lane. Small square matrices of a tensor are put in lanes too. Integers become Float32,
// and Float16 is computed in it.

#ifndef ARRAY_LINALG_OPERANDS_H_
#define ARRAY_LINALG_OPERANDS_H_

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "array/core/array.h"
#include "array/core/array_type.h"
#include "array/linalg/matrices.h"

namespace tracejit::array::linalg {

class Operands {
 public:
  enum class Needs : uint8_t { kAnyShape, kSquare };

  // `b` has right sides for `a`: a vector, or matrices whose batch broadcasts with that of `a`.
  // Throws, naming `call`, for operands that do not suit.
  Operands(absl::string_view call, Needs needs, const Array& a, const Array* b = nullptr);

  const Matrices& a() const { return *a_; }
  const Matrices& b() const { return *b_; }

  ArrayRef Matrix(const Matrices& result) const;
  ArrayRef Vector(const Matrices& column) const;
  ArrayRef Number(const Matrices& result) const;
  // A result with a column for each of `b`, and one that is a row of such.
  ArrayRef Solution(const Matrices& result) const;
  ArrayRef ForEachSide(const Matrices& row) const;

 private:
  void ReadNested(absl::string_view call, const Array& a, const Array* b);
  void ReadTensors(absl::string_view call, Needs needs, const Array& a, const Array* b);
  // `axes` are those of one matrix's result.
  ArrayRef Result(const Matrices& result, absl::Span<const int64_t> axes, Kind kind) const;
  Matrices Unfolded(const Matrices& result) const;

  const ArrayType* flat_;  // With the elements of the results.
  Kind kind_;
  Shape batch_;
  bool b_is_vector_ = false;
  // If one matrix has a batch of right sides, they are its columns: this many for each member.
  std::optional<int64_t> folded_columns_;
  std::optional<Matrices> a_;
  std::optional<Matrices> b_;
};

}  // namespace tracejit::array::linalg

#endif  // ARRAY_LINALG_OPERANDS_H_
