// Calls the library's functions with typed arguments, and lets it call back.

#ifndef TRACEJIT_DETAIL_CALL_H_
#define TRACEJIT_DETAIL_CALL_H_

#include <tracejit/detail/c_api.h>
#include <tracejit/error.h>
#include <tracejit/traits.h>
#include <tracejit/version.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <forward_list>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace tracejit::inline v0 {
namespace detail {

using capi::Value;
using Tag = Value::Tag;

// A string literal as a template's argument.
template <size_t N>
struct Name {
  constexpr Name(const char (&literal)[N]) { std::copy_n(literal, N, text); }
  char text[N] = {};
};

[[noreturn, gnu::cold, gnu::noinline]] inline void Throw(capi::Error* error) {
  const std::unique_ptr<capi::Error, void (*)(capi::Error*)> owner(error, error->destroy);
  if (error->rethrow != nullptr) error->rethrow(error);
  throw Error(error->code, error->message);
}

// The program's exception on its way through the library.
struct CaughtException : capi::Error {
  std::exception_ptr exception;
  std::string text;
};

// For a catch block.
inline capi::Error* CatchException(const char* message) noexcept {
  try {
    auto* caught = new CaughtException{{}, std::current_exception(), message};
    caught->message = caught->text.c_str();
    caught->rethrow = [](capi::Error* self) {
      std::rethrow_exception(static_cast<CaughtException*>(self)->exception);
    };
    caught->destroy = [](capi::Error* self) { delete static_cast<CaughtException*>(self); };
    return caught;
  } catch (const std::bad_alloc&) {
    static capi::Error no_memory = {ErrorCode::kMemory, "tracejit: out of memory.", nullptr,
                                    [](capi::Error*) {}};
    return &no_memory;
  }
}

// Owns a Value that the library gave.
class Result {
 public:
  Result() = default;
  Result(Result&& other) noexcept : value(std::exchange(other.value, {})) {}
  Result& operator=(Result&& other) noexcept {
    std::swap(value, other.value);
    return *this;
  }
  ~Result() {
    if (value.tag != Tag::kNone) capi::tracejit_release_value(&value);
  }

  Value& operator[](size_t i) const { return value.items[i]; }

  Value value;
};

// The base of flat arrays and tensors.
class Handle {
 public:
  // Takes the array out of `value`.
  explicit Handle(Value& value) : array_(std::exchange(value, {}).array) {}
  Handle(const Handle& other);
  Handle(Handle&& other) noexcept : array_(capi::tracejit_move(&other.array_)) {}
  // It keeps the variable and changes its contents, which loops and branches see.
  Handle& operator=(const Handle& other);
  ~Handle() { capi::tracejit_release_array(array_); }

  friend capi::Array* ArrayOf(const Handle& handle) { return handle.array_; }
  // Makes `handle` the variable in `value`, and leaves its earlier one there to be released.
  friend void Exchange(Handle& handle, Value& value) { std::swap(handle.array_, value.array); }

 protected:
  explicit Handle(Result result) : Handle(result.value) {}

 private:
  capi::Array* array_;  // Null once it has been moved from.
};

// Stands for a type among the arguments.
template <typename T>
struct TypeOf {
  static constexpr capi::TypeCode kCode = CodeOf<T>();
};

// Turns arguments into Values, and holds the items of lists while they are borrowed.
class Packer {
 public:
  template <typename T>
  Value operator()(const T& argument) {
    Value value;
    if constexpr (std::is_base_of_v<Handle, T>) {
      value.tag = Tag::kArray;
      value.array = ArrayOf(argument);
    } else if constexpr (std::is_enum_v<T>) {
      return (*this)(static_cast<int64_t>(argument));
    } else if constexpr (IsNumber<T>) {
      const auto number = static_cast<ScalarOf<ElementOf<T>()>>(argument);
      value.tag = Tag::kNumber;
      value.element = ElementOf<T>();
      std::memcpy(&value.bits, &number, sizeof(number));
    } else if constexpr (IsNested<T>) {
      value = List(argument);
      value.tag = Tag::kNested;
      value.form = Traits<T>::kForm;
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      value.tag = Tag::kText;
      value.text = argument.data();
      value.size = static_cast<uint32_t>(argument.size());
    } else if constexpr (std::is_same_v<T, capi::Callback>) {
      value.tag = Tag::kCallback;
      value.callback = &argument;
    } else if constexpr (std::is_pointer_v<T>) {
      value.tag = Tag::kPointer;
      value.pointer = const_cast<void*>(static_cast<const void*>(argument));
    } else if constexpr (std::is_same_v<T, Value>) {
      return argument;
    } else if constexpr (requires { T::kCode; }) {
      value.tag = Tag::kType;
      value.type = &T::kCode;
    } else {
      return List(argument);
    }
    return value;
  }

 private:
  template <typename Range>
  Value List(const Range& range) {
    std::vector<Value>& items = lists_.emplace_front();
    items.reserve(range.size());
    for (const auto& item : range) items.push_back((*this)(item));
    Value value;
    value.tag = Tag::kList;
    value.size = static_cast<uint32_t>(items.size());
    value.items = items.data();
    return value;
  }

  std::forward_list<std::vector<Value>> lists_;
};

// The interface is a parameter, so that modules with different headers share no result.
template <Name kName, Name kInterface = TRACEJIT_INTERFACE>
const capi::Function* Find() {
  static const capi::Function* const kFunction = [] {
    const capi::Function* function = nullptr;
    if (capi::Error* error = capi::tracejit_find(kInterface.text, kName.text, &function)) {
      Throw(error);
    }
    return function;
  }();
  return kFunction;
}

template <Name kName, typename... Arguments>
Result Invoke(const Arguments&... arguments) {
  [[maybe_unused]] Packer pack;
  const Value values[] = {pack(arguments)..., Value()};
  Result result;
  if (capi::Error* error =
          capi::tracejit_call(Find<kName>(), values, sizeof...(Arguments), &result.value)) {
    Throw(error);
  }
  return result;
}

// Takes the arrays out of `value`. One of a single lane also serves as a plain number.
template <typename T>
T Unpack(Value& value) {
  if constexpr (IsHandle<T>) {
    return T(value);
  } else if constexpr (IsNumber<T>) {
    using Exact = ScalarOf<ElementOf<T>()>;
    const bool is_exact = value.tag == Tag::kNumber && value.element == ElementOf<T>();
    const uint64_t bits = is_exact ? value.bits : Invoke<"item">(TypeOf<T>(), value).value.bits;
    Exact number;
    std::memcpy(&number, &bits, sizeof(number));
    return number;
  } else if constexpr (IsNested<T>) {
    return T::generate([&](size_t i) { return Unpack<typename T::Entry>(value.items[i]); });
  } else if constexpr (std::is_same_v<T, std::string>) {
    return std::string(value.text, value.size);
  } else {
    T list;
    list.reserve(value.size);
    for (uint32_t i = 0; i < value.size; ++i) {
      list.push_back(Unpack<typename T::value_type>(value.items[i]));
    }
    return list;
  }
}

template <typename T, Name kName, typename... Arguments>
T Call(const Arguments&... arguments) {
  Result result = Invoke<kName>(arguments...);
  return Unpack<T>(result.value);
}

inline Handle::Handle(const Handle& other)
    : Handle(other.array_ != nullptr ? Invoke<"copy">(other) : Result()) {}

inline Handle& Handle::operator=(const Handle& other) {
  if (array_ == nullptr) {
    Handle copy(other);
    std::swap(array_, copy.array_);
  } else if (this != &other) {
    Invoke<"assign">(*this, other);
  }
  return *this;
}

// Borrowed arrays.
using Values = std::vector<Value>;

// What a callback answers with. The library takes what it needs at once.
struct Reply {
  void operator()(const Values& first, const Values& second = {}) const {
    Invoke<"reply">(target, first, second);
  }

  void* target;
};

// `function(arguments, reply)` for the library to call. It must outlive the result.
template <typename Function>
capi::Callback MakeCallback(const Function& function) {
  const auto call = [](void* context, Value* arguments, void* reply) -> capi::Error* {
    try {
      (*static_cast<const Function*>(context))(arguments->items, Reply{reply});
      return nullptr;
    } catch (const std::exception& exception) {
      return CatchException(exception.what());
    } catch (...) {
      // The unwinding that ends a thread is no exception, and must go on.
      if (!std::current_exception()) throw;
      return CatchException("tracejit: a C++ callback threw what is no std::exception.");
    }
  };
  return {const_cast<Function*>(&function), call, nullptr};
}

}  // namespace detail
}  // namespace tracejit::inline v0

#endif  // TRACEJIT_DETAIL_CALL_H_
