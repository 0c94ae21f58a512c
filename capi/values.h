// Converts between the Values of <tracejit/detail/c_api.h> and the libraries' own types.
//
// A Value that is not what a function expects can only come from other headers than ours, and is
// reported as such.

#ifndef CAPI_VALUES_H_
#define CAPI_VALUES_H_

#include <tracejit/detail/c_api.h>

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "array/core/array_type.h"

namespace tracejit::capi {

using array::ArrayRef;
using array::ArrayType;
using Arrays = std::vector<ArrayRef>;
using Integers = std::vector<int64_t>;

struct Object {
  virtual ~Object() = default;
};

inline array::Array* FromHandle(Array* handle) { return reinterpret_cast<array::Array*>(handle); }
inline Array* ToHandle(ArrayRef array) { return reinterpret_cast<Array*>(array.Leak()); }

// Whether nothing else refers to `array`, or to a slot in it.
bool IsUnshared(const array::Array& array);

[[noreturn]] void FailMismatch(absl::string_view what);
// `value`, which must have that tag.
const Value& Expect(const Value& value, Value::Tag tag);

// An array shares its slots with the caller, and a number is one of the scalar backend.
ArrayRef ReadArray(const Value& value);
Arrays ReadArrays(const Value& list);
const ArrayType& ReadType(const Value& value);
// An unsigned number that is too large becomes the largest.
int64_t ReadInteger(const Value& value);
double ReadReal(const Value& value);
Integers ReadIntegers(const Value& list);

// A flat array or a number, with the backend and elements of `type`. It refuses an integer that
// they cannot hold, but lets a negative one wrap in a UInt32 or a UInt64, as C++ does.
ad::Value ReadLanes(absl::string_view call, const Value& value, const ArrayType& type);
// The same for an array of any structure, which is kept.
ArrayRef ReadAs(absl::string_view call, const Value& value, const ArrayType& type);

template <typename T>
const T& ReadObject(const Value& value) {
  const T* object = dynamic_cast<const T*>(Expect(value, Value::Tag::kObject).object);
  if (object == nullptr) FailMismatch("an object has another class");
  return *object;
}

// A Value for the caller, with all that it refers to.
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : value_(other.Release()) {}
  ~Owned() { Free(value_); }

  // An array is copied unless nothing else has it, so that the caller gets variables of its own.
  Owned(ArrayRef array) : Owned(Shared(IsUnshared(*array) ? std::move(array) : Copy(*array))) {}
  Owned(bool truth) : Owned(Number(Element::kBool, truth ? 1 : 0)) {}
  Owned(int64_t integer) : Owned(Number(Element::kInt64, static_cast<uint64_t>(integer))) {}
  Owned(const std::string& text);
  Owned(std::unique_ptr<Object> object);
  template <typename T>
  Owned(std::vector<T> items) : Owned(WithItems(Value::Tag::kList, items.size())) {
    for (size_t i = 0; i < items.size(); ++i)
      value_.items[i] = Owned(std::move(items[i])).Release();
  }

  // The very slots of the arrays.
  static Owned Shared(ArrayRef array);
  static Owned Shared(const Arrays& arrays);
  static Owned Number(Element element, uint64_t bits);
  static Owned Pointer(void* pointer);
  template <typename... Items>
  static Owned List(Items&&... items) {
    Owned list = WithItems(Value::Tag::kList, sizeof...(Items));
    Value* next = list.value_.items;
    ((*next++ = Owned(std::forward<Items>(items)).Release()), ...);
    return list;
  }

  static void Free(Value& value) noexcept {
    if (value.tag != Value::Tag::kNone) FreeContents(value);
  }

  Value& value() { return value_; }
  Value Release() { return std::exchange(value_, {}); }

 private:
  static Owned WithItems(Value::Tag tag, size_t count);
  static void FreeContents(Value& value) noexcept;

  Value value_;
};

// The differentiable flat array that holds `value`.
ArrayRef MakeFlat(ad::Value value);
Arrays MakeFlats(const std::vector<ad::Value>& values);
// The values of all leaves.
std::vector<ad::Value> ValuesOf(const Arrays& arrays);

}  // namespace tracejit::capi

#endif  // CAPI_VALUES_H_
