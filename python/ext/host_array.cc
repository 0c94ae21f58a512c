#include "python/ext/host_array.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "array/core/convert.h"
#include "array/core/create.h"
#include "array/core/layout.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/base/scalar.h"
#include "ir/trace/builder.h"

namespace tracejit::python {
namespace {

template <typename From, typename To>
void CastRun(const char* source, int64_t stride, size_t count, char* target) {
  for (size_t i = 0; i < count; ++i, source += stride) {
    From from;
    std::memcpy(&from, source, sizeof(From));
    const auto to = static_cast<To>(from);
    std::memcpy(target + i * sizeof(To), &to, sizeof(To));
  }
}

using RunCaster = void (*)(const char*, int64_t, size_t, char*);

// A tight loop for the conversions that large inputs usually need, or null.
RunCaster FindCaster(Type from, Type to) {
  using enum Type;
  if (from == to && from != kBool) {
    if (SizeOf(to) == 4) return &CastRun<uint32_t, uint32_t>;
    if (SizeOf(to) == 8) return &CastRun<uint64_t, uint64_t>;
    return SizeOf(to) == 2 ? &CastRun<uint16_t, uint16_t> : &CastRun<uint8_t, uint8_t>;
  }
  if (to == kBool && SizeOf(from) == 1) return &CastRun<uint8_t, bool>;
  if (to == kFloat32) {
    if (from == kFloat64) return &CastRun<double, float>;
    if (from == kInt64) return &CastRun<int64_t, float>;
    if (from == kInt32) return &CastRun<int32_t, float>;
    if (from == kUInt8) return &CastRun<uint8_t, float>;
  }
  if (from == kFloat32 && to == kFloat64) return &CastRun<float, double>;
  if (IsInteger(from) && IsInteger(to) && SizeOf(to) == 4 && SizeOf(from) >= 4) {
    return &CastRun<uint32_t, uint32_t>;  // The low half comes first.
  }
  return nullptr;
}

}  // namespace

HostArray::HostArray(PyObject* object) {
  if (PyObject_CheckBuffer(object) == 0 || PyBytes_Check(object)) return;
  if (PyObject_GetBuffer(object, &buffer_, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return;
  }
  usable_ = ParseFormat();
  shape_.assign(buffer_.shape, buffer_.shape + buffer_.ndim);
  strides_.resize(buffer_.ndim);
  int64_t dense = buffer_.itemsize;
  for (int axis = buffer_.ndim - 1; axis >= 0; dense *= shape_[axis--]) {
    strides_[axis] = buffer_.strides != nullptr ? buffer_.strides[axis] : dense;
  }
}

HostArray::~HostArray() { PyBuffer_Release(&buffer_); }

bool HostArray::ParseFormat() {
  absl::string_view format = buffer_.format != nullptr ? buffer_.format : "B";
  if (!format.empty() && absl::StrContains("@=<>!^", format[0])) {
    is_swapped_ = format[0] == '>' || format[0] == '!';
    format.remove_prefix(1);
  }
  is_complex_ = absl::ConsumePrefix(&format, "Z");
  if (format.size() != 1) return false;
  const size_t size = buffer_.itemsize / (is_complex_ ? 2 : 1);
  if (format == "g") {
    element_ = Type::kFloat64;
    is_long_double_ = true;
    return size == sizeof(long double) && !is_swapped_;
  }
  const char code = format[0];
  const int family = (absl::StrContains("bhilqn", code) ? kSignedInts : 0) |
                     (absl::StrContains("BHILQN", code) ? kUnsignedInts : 0) |
                     (absl::StrContains("efd", code) ? kFloats : 0) | (code == '?' ? kBools : 0);
  for (int i = 0; i < kTypeCount; ++i) {
    element_ = static_cast<Type>(i);
    if (Info(element_).type_class == family && SizeOf(element_) == size) return true;
  }
  return false;
}

void HostArray::ReverseAxes() {
  std::ranges::reverse(shape_);
  std::ranges::reverse(strides_);
}

void HostArray::ReadRun(const char* source, int64_t stride, size_t count, Type type,
                        char* target) const {
  const size_t size = SizeOf(element_);
  if (!is_swapped_ && !is_long_double_) {
    if (type == element_ && type != Type::kBool && stride == static_cast<int64_t>(size)) {
      std::memcpy(target, source, count * size);
      return;
    }
    if (const RunCaster cast = FindCaster(element_, type))
      return cast(source, stride, count, target);
  }
  for (size_t i = 0; i < count; ++i, source += stride) {
    Bits bits = 0;
    if (is_long_double_) {
      CastRun<long double, double>(source, 0, 1, reinterpret_cast<char*>(&bits));
    } else {
      std::memcpy(&bits, source, size);
    }
    if (is_swapped_) bits = __builtin_bswap64(bits) >> (64 - 8 * size);
    if (element_ == Type::kBool) bits = bits != 0 ? 1 : 0;
    if (type != element_) bits = ApplyPrimitive(Op::kCast, element_, type, bits);
    std::memcpy(target + i * SizeOf(type), &bits, SizeOf(type));
  }
}

void HostArray::Read(uint32_t offset, uint32_t count, Type type, char* target) const {
  // Trailing axes that continue each other in memory are read as one run.
  size_t outer = shape_.size();
  const int64_t stride = outer == 0 ? 0 : strides_.back();
  int64_t run = 1;
  while (outer > 0 && strides_[outer - 1] == run * stride) run *= shape_[--outer];

  while (count > 0) {
    const int64_t start = offset % run;
    const char* source = static_cast<const char*>(buffer_.buf) + start * stride;
    int64_t rest = offset / run;
    for (size_t axis = outer; axis-- > 0; rest /= shape_[axis]) {
      source += rest % shape_[axis] * strides_[axis];
    }
    const auto length = static_cast<uint32_t>(std::min<int64_t>(count, run - start));
    ReadRun(source, stride, length, type, target);
    target += length * SizeOf(type);
    offset += length;
    count -= length;
  }
}

array::ArrayRef HostArray::ToArray(const array::ArrayType& type) {
  if (is_complex_) {
    if (type.kind() != array::Kind::kComplex) {
      Fail(ErrorKind::kType, type.FullName(),
           "(): the input is complex. Take its real part, or use Complex2f.");
    }
    shape_.insert(shape_.begin(), 2);
    strides_.insert(strides_.begin(), buffer_.itemsize / 2);
    is_complex_ = false;
  }
  const Type element = type.element();
  const auto read_one = [&](uint32_t offset) {
    Bits bits = 0;
    Read(offset, 1, element, reinterpret_cast<char*>(&bits));
    return bits;
  };
  if (shape_.empty()) {
    return array::Convert(*array::Full(array::ArrayType::Number(element), read_one(0), {}), type);
  }
  return array::Unflatten(type, shape_, [&](uint32_t offset, uint32_t count) -> ad::Value {
    if (count == 0) return trace::Literal(type.backend(), element, 0, 0);
    if (type.leaf().is_number()) return trace::Literal(type.backend(), element, read_one(offset));
    return runtime::Upload(type.backend(), element, count, [&](void* target) {
      Read(offset, count, element, static_cast<char*>(target));
    });
  });
}

}  // namespace tracejit::python
