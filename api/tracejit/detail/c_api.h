// All that passes between a program and libtracejit.so. It is not for users.
//
// The library has a private C++ runtime, so only plain data crosses: no exception and no standard
// type, and no memory that the other side would free. Each side catches its own exceptions, and
// hands them over as an Error.
//
// The library's functions are found by name, and take and give Values.

#ifndef TRACEJIT_DETAIL_C_API_H_
#define TRACEJIT_DETAIL_C_API_H_

#include <cstddef>
#include <cstdint>

namespace tracejit::capi {

struct Array;  // A counted reference to a variable, which assignment rebinds.
struct Function;
struct Object;  // Anything else that the library makes, with one owner.

enum class Backend : uint8_t { kScalar, kCpu, kCuda };

// Of two elements, an operation is done in the later one.
enum class Element : uint8_t {
  kBool,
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

enum class Form : uint8_t { kNumber, kFlat, kVector, kComplex, kQuaternion, kMatrix, kTensor };

struct TypeCode {
  Backend backend;
  Element element;
  Form form;
  uint8_t depth;
  int sizes[3];
};

enum class ErrorCode : uint8_t { kRuntime, kType, kValue, kIndex, kMemory, kInterrupt, kInternal };

// Its layout and that of tracejit_find() never change, so that any mismatch can be reported.
struct Error {
  ErrorCode code;
  const char* message;
  // Throws the program's exception that this stands for. Null for the library's own errors.
  void (*rethrow)(Error* self);
  void (*destroy)(Error* self);
};

struct Value;

struct Callback {
  void* context;
  // `arguments` is a list, whose arrays it may take. It answers by passing `reply` to the function
  // of that name.
  Error* (*call)(void* context, Value* arguments, void* reply);
  // Null unless the library keeps the callback after the call that it was given to.
  void (*destroy)(void* context);
};

// An argument is borrowed. A result owns its array, object, text or items.
struct Value {
  enum class Tag : uint8_t {
    kNone,
    kArray,
    kNumber,  // `bits` has the bytes of an `element`.
    kNested,  // A vector, a matrix or their like, with `size` entries in `items`.
    kList,
    kText,
    kType,
    kCallback,
    kObject,
    kPointer,
  };

  Tag tag = Tag::kNone;
  Element element = Element::kBool;
  Form form = Form::kNumber;
  uint32_t size = 0;
  union {
    uint64_t bits = 0;
    Array* array;
    Value* items;
    const char* text;
    const TypeCode* type;
    const Callback* callback;
    Object* object;
    void* pointer;
  };
};

#pragma GCC visibility push(default)
extern "C" {

// These two return null if they succeed. `interface` is the caller's TRACEJIT_INTERFACE.
Error* tracejit_find(const char* interface, const char* name, const Function** function);
Error* tracejit_call(const Function* function, const Value* arguments, size_t count, Value* result);

// Moves the contents of a variable to the one that it returns. It leaves `*source` as it is if
// Python shares it, or if a loop or a branch is watching it, and otherwise null.
Array* tracejit_move(Array** source) noexcept;

void tracejit_release_array(Array* array) noexcept;
void tracejit_release_value(Value* value) noexcept;
}
#pragma GCC visibility pop

}  // namespace tracejit::capi

#endif  // TRACEJIT_DETAIL_C_API_H_
