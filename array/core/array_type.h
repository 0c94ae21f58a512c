// The types of arrays. Each is interned and lives for ever, so types compare by address.

#ifndef ARRAY_CORE_ARRAY_TYPE_H_
#define ARRAY_CORE_ARRAY_TYPE_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ir/base/type.h"

namespace tracejit::array {

enum class Kind : uint8_t {
  kNumber,  // One literal of the scalar backend. Python sees a float, an int or a bool.
  kFlat,    // Float, UInt32 and so on; on the scalar backend, ArrayXf and its like.
  kVector,  // Array3f, Array44f, ArrayXf and so on.
  kComplex,
  kQuaternion,
  kMatrix,
  kTensor,
};

// In `dims`, a level whose size belongs to the array and not to its type.
inline constexpr int kDynamic = -1;
inline constexpr int kMaxNesting = 3;

class ArrayType {
 public:
  // `dims` are the sizes of the levels above the leaves: {3} for Array3f, {4, 4} for Matrix4f, none
  // for numbers, flat arrays and tensors. The scalar backend is never differentiable, and its
  // dynamic vector is its flat array. Types that no module lists, such as Array33i, exist too.
  static const ArrayType& Get(BackendId backend, bool differentiable, Type element, Kind kind,
                              absl::Span<const int> dims = {});
  static const ArrayType& Flat(BackendId backend, bool differentiable, Type element);
  static const ArrayType& Number(Type element);

  // The type that a module lists under `name`, or null, and all such names.
  static const ArrayType* Find(BackendId backend, bool differentiable, absl::string_view name);
  static std::vector<std::string> Names(BackendId backend);

  ArrayType(const ArrayType&) = delete;
  ArrayType& operator=(const ArrayType&) = delete;
  bool operator==(const ArrayType& other) const { return this == &other; }

  BackendId backend() const { return backend_; }
  bool differentiable() const { return differentiable_; }
  Type element() const { return element_; }
  Kind kind() const { return kind_; }
  absl::Span<const int> dims() const { return {dims_.data(), nesting_}; }

  bool is_number() const { return kind_ == Kind::kNumber; }
  bool is_flat() const { return kind_ == Kind::kFlat; }
  bool is_leaf() const { return kind_ <= Kind::kFlat; }
  bool is_tensor() const { return kind_ == Kind::kTensor; }
  bool is_nested() const { return nesting_ != 0; }
  // Whether multiplication follows an algebra other than the elementwise one.
  bool is_special() const { return is_nested() && kind_ != Kind::kVector; }
  bool is_jit() const { return backend_ != BackendId::kScalar; }
  // The length of an array's shape: its levels, and its lanes unless its leaves are numbers. Zero
  // for a tensor.
  int depth() const { return is_tensor() ? 0 : nesting_ + (leaf_->is_flat() ? 1 : 0); }

  // The type of a nested array's entries, or of a tensor's storage. Not for leaves.
  const ArrayType& child() const { return *child_; }
  const ArrayType& leaf() const { return *leaf_; }

  const ArrayType& WithElement(Type element) const;
  const ArrayType& WithBackend(BackendId backend, bool differentiable) const;
  // The type with the same backend and elements, and another structure.
  const ArrayType& WithShape(Kind kind, absl::Span<const int> dims = {}) const;
  const ArrayType& flat() const { return Flat(backend_, differentiable_, element_); }
  const ArrayType& tensor() const { return WithShape(Kind::kTensor); }
  // Without a special algebra: Array44f for Matrix4f.
  const ArrayType& plain() const { return is_special() ? WithShape(Kind::kVector, dims()) : *this; }
  // What comparisons give.
  const ArrayType& mask() const { return plain().WithElement(Type::kBool); }

  const std::string& name() const { return name_; }  // "Array3f"
  std::string ModuleName() const;                    // "tracejit.llvm.ad"
  std::string FullName() const;                      // "tracejit.llvm.ad.Array3f"

  // For the language binding, which keeps its class here.
  mutable void* binding = nullptr;

 private:
  ArrayType(BackendId backend, bool differentiable, Type element, Kind kind,
            absl::Span<const int> dims, const ArrayType* child);

  BackendId backend_;
  bool differentiable_;
  Type element_;
  Kind kind_;
  uint8_t nesting_;
  std::array<int, kMaxNesting> dims_ = {};
  const ArrayType* child_;
  const ArrayType* leaf_;
  std::string name_;
};

}  // namespace tracejit::array

#endif  // ARRAY_CORE_ARRAY_TYPE_H_
