// Element types and backends.

#ifndef IR_BASE_TYPE_H_
#define IR_BASE_TYPE_H_

#include <cstddef>
#include <cstdint>
#include <limits>

namespace tracejit {

enum class Type : uint8_t {
  kBool,  // One byte in memory, 0 or 1.
  kInt8,
  kUInt8,
  kInt16,
  kUInt16,
  kInt32,
  kUInt32,
  kInt64,
  kUInt64,
  kFloat16,
  kFloat32,
  kFloat64,
};
inline constexpr int kTypeCount = 12;

// A set of types, as the op table names them.
enum TypeClass : uint8_t {
  kBools = 1,
  kSignedInts = 2,
  kUnsignedInts = 4,
  kFloats = 8,
  kInts = kSignedInts | kUnsignedInts,
  kNumbers = kInts | kFloats,
  kIntsAndBools = kInts | kBools,
  kAllTypes = kNumbers | kBools,
};

struct TypeInfo {
  const char* name;
  uint8_t size;
  TypeClass type_class;
};

inline constexpr TypeInfo kTypeTable[kTypeCount] = {
    {"Bool", 1, kBools},          {"Int8", 1, kSignedInts},     {"UInt8", 1, kUnsignedInts},
    {"Int16", 2, kSignedInts},    {"UInt16", 2, kUnsignedInts}, {"Int32", 4, kSignedInts},
    {"UInt32", 4, kUnsignedInts}, {"Int64", 8, kSignedInts},    {"UInt64", 8, kUnsignedInts},
    {"Float16", 2, kFloats},      {"Float32", 4, kFloats},      {"Float64", 8, kFloats},
};

constexpr const TypeInfo& Info(Type type) { return kTypeTable[static_cast<int>(type)]; }
constexpr const char* Name(Type type) { return Info(type).name; }
constexpr size_t SizeOf(Type type) { return Info(type).size; }
constexpr bool IsIn(Type type, TypeClass set) { return (Info(type).type_class & set) != 0; }
constexpr bool IsFloat(Type type) { return IsIn(type, kFloats); }
constexpr bool IsInteger(Type type) { return IsIn(type, kInts); }
constexpr bool IsSignedInt(Type type) { return IsIn(type, kSignedInts); }
constexpr bool IsUnsignedInt(Type type) { return IsIn(type, kUnsignedInts); }

// The unsigned integer type with the size of `type`.
constexpr Type UnsignedLike(Type type) {
  switch (SizeOf(type)) {
    case 1: return Type::kUInt8;
    case 2: return Type::kUInt16;
    case 4: return Type::kUInt32;
    default: return Type::kUInt64;
  }
}

// Where an array lives. Arrays of kScalar run on the CPU too, but never mix with those of kCpu.
enum class BackendId : uint8_t { kScalar, kCpu, kCuda };
inline constexpr int kBackendCount = 3;

// The name of the Python module that holds the backend's types.
constexpr const char* Name(BackendId backend) {
  return backend == BackendId::kScalar ? "scalar" : backend == BackendId::kCpu ? "llvm" : "cuda";
}

// One element of any type: its bytes in memory, extended with zeros.
using Bits = uint64_t;

// The most lanes that an array can have. The margin keeps padded lane indices within 32 bits.
inline constexpr uint32_t kMaxWidth = std::numeric_limits<uint32_t>::max() - 65535;

}  // namespace tracejit

#endif  // IR_BASE_TYPE_H_
