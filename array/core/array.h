// An array of any type: a tree whose leaves are slots.
//
// A leaf (a flat array or a number) is the slot itself and always holds a value. A nested array
// holds its entries, and a tensor its shape and flat storage in row-major order; their own `value`
// is empty. Whoever holds an entry or the storage shares that slot with its parent.

#ifndef ARRAY_CORE_ARRAY_H_
#define ARRAY_CORE_ARRAY_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ad/tape/slot.h"
#include "ad/tape/value.h"
#include "array/core/array_type.h"
#include "ir/base/ref.h"

namespace tracejit::array {

class Array;
using ArrayRef = Ref<Array>;
using Entries = absl::InlinedVector<ArrayRef, 4>;
using Shape = absl::InlinedVector<int64_t, 4>;

inline constexpr int kMaxRank = 32;

class Array final : public ad::Slot {
 public:
  // Use the Make functions below.
  Array(const ArrayType& type, ad::Value value)
      : Slot(std::move(value), type.differentiable()), type_(&type) {}

  const ArrayType& type() const { return *type_; }

  // Nested arrays only. `entries` of a dynamic vector may be resized.
  size_t size() const { return entries.size(); }
  Array& operator[](size_t i) const { return *entries[i]; }

  // Tensors only.
  Array& storage() const { return *entries[0]; }

  // Makes an emptied array that nothing else refers to as good as a new one.
  void Reuse(const ArrayType& type, ad::Value&& contents) {
    type_ = &type;
    value = std::move(contents);
    differentiable = type.differentiable();
    birth = ad::region_clock;
  }

  Entries entries;  // For a tensor, its storage alone.
  Shape shape;      // Of a tensor; see ShapeOf for other arrays.

 private:
  const ArrayType* type_;
};

// `value` must have the backend and element type of `type`. It loses its derivative unless `type`
// is differentiable, and is evaluated if its pending graph is over the runtime's budget.
ArrayRef MakeLeaf(const ArrayType& type, ad::Value value);
// These two adopt the slots that they are given, which must have the type `type.child()`.
ArrayRef MakeNested(const ArrayType& type, Entries entries);
ArrayRef MakeTensor(const ArrayType& type, Shape shape, ArrayRef storage);
// `value` must have as many lanes as `shape` has elements.
ArrayRef MakeTensor(const ArrayType& type, Shape shape, ad::Value value);
// A nested array of `size` entries.
ArrayRef Generate(const ArrayType& type, size_t size, absl::FunctionRef<ArrayRef(size_t)> entry);

// The same values in new slots.
ArrayRef Copy(const Array& array);
// Rebinds the slots of `target` to the values of `source`, which has the same type and may share
// slots with it. Dynamic sizes and a tensor's shape follow `source`.
void Assign(Array& target, const Array& source);

// Visits the slots that hold values, in row-major order.
void ForEachLeaf(Array& array, absl::FunctionRef<void(Array&)> visit);
void ForEachLeaf(const Array& array, absl::FunctionRef<void(const Array&)> visit);
// An array of `type`, which has the structure of `array`, with the values that `map` gives.
ArrayRef MapLeaves(const Array& array, const ArrayType& type,
                   absl::FunctionRef<ad::Value(Array&)> map);

// What Python's len() gives. Throws for a number and for a tensor of rank 0.
size_t Length(const Array& array);
// The sizes of all levels, then the lanes; leaves of width 1 broadcast. TryShapeOf returns false,
// and ShapeOf throws, if the array is ragged.
bool TryShapeOf(const Array& array, Shape& shape);
Shape ShapeOf(const Array& array);
// The lanes that all leaves broadcast to. Throws if the array is ragged.
uint32_t Width(const Array& array);

// The product of `shape`. Throws for a negative size, a rank above kMaxRank or more than kMaxWidth
// elements.
uint32_t ElementCount(absl::Span<const int64_t> shape);
// As Python prints a tuple: "(2, 3)".
std::string ShapeText(absl::Span<const int64_t> shape);
// The start of a message. Any `call` parameter may be "add" or "tracejit.add()"; both give the
// latter.
std::string CallText(absl::string_view call);

}  // namespace tracejit::array

#endif  // ARRAY_CORE_ARRAY_H_
