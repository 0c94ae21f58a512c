// Writes and reads small arrays of the CPU backend as lists of numbers, for tests.

#ifndef ARRAY_CORE_TESTING_H_
#define ARRAY_CORE_TESTING_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "array/core/array.h"
#include "array/core/array_type.h"
#include "array/core/create.h"
#include "array/core/layout.h"
#include "ir/base/error.h"
#include "ir/base/scalar.h"

namespace tracejit::array::testing {

using Numbers = std::vector<double>;

inline const ArrayType& Listed(absl::string_view name) {
  return *ArrayType::Find(BackendId::kCpu, false, name);
}

// `elements` are in row-major order, and `shape` ends with the lanes.
inline ArrayRef Make(absl::string_view name, const Shape& shape, const Numbers& elements) {
  const ArrayType& flat = Listed(name).flat();
  return Unflatten(Listed(name), shape, [&](uint32_t offset, uint32_t count) {
    std::vector<ad::Value> parts;
    parts.reserve(count);
    for (uint32_t i = 0; i < count; ++i) {
      parts.push_back(Constant(flat, elements.at(offset + i))->value);
    }
    return JoinValues(flat, parts);
  });
}

inline ArrayRef Make(absl::string_view name, const Numbers& elements) {
  return Make(name, {std::ssize(elements)}, elements);
}

inline Numbers Elements(const ad::Value& value) {
  Numbers elements(value.width());
  for (uint32_t i = 0; i < value.width(); ++i) {
    elements[i] = ToDouble(value.type(), ReadElement(value, i));
  }
  return elements;
}

inline Numbers Elements(const ArrayRef& array) { return Elements(Flatten(*array)); }

// Whether `call` throws an error that blames its caller.
inline bool IsRefused(absl::FunctionRef<void()> call) {
  try {
    call();
  } catch (const Error& error) {
    return error.kind() != ErrorKind::kInternal;
  }
  return false;
}

}  // namespace tracejit::array::testing

#endif  // ARRAY_CORE_TESTING_H_
