// The functions that the public headers call by name.
//
// To add one, Define() it in the file of its subject and call it from a header. After a change to
// one that exists, raise the revision in <tracejit/version.h>.

#ifndef CAPI_TABLE_H_
#define CAPI_TABLE_H_

#include <tracejit/detail/c_api.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/strings/string_view.h"
#include "capi/values.h"

namespace tracejit::capi {

// The start of a message, as in "tracejit::gather()".
using Call = absl::string_view;

struct Function {
  std::string call;
  size_t arity;
  std::function<Owned(Call call, const Value* arguments)> body;
};

// Both are safe on any thread. A function stays for ever, and Find gives null if there is none.
void Add(absl::string_view name, size_t arity, std::function<Owned(Call, const Value*)> body);
const Function* Find(absl::string_view name);

namespace internal {

template <typename Parameter>
decltype(auto) Read(const Value& value) {
  using T = std::remove_cvref_t<Parameter>;
  if constexpr (std::is_same_v<T, Value>) {
    return (value);
  } else if constexpr (std::is_same_v<T, ArrayRef>) {
    return ReadArray(value);
  } else if constexpr (std::is_same_v<T, Arrays>) {
    return ReadArrays(value);
  } else if constexpr (std::is_same_v<T, ArrayType>) {
    return ReadType(value);
  } else if constexpr (std::is_same_v<T, Integers>) {
    return ReadIntegers(value);
  } else if constexpr (std::is_same_v<T, Callback>) {
    return *Expect(value, Value::Tag::kCallback).callback;
  } else if constexpr (std::is_same_v<T, absl::string_view>) {
    return absl::string_view(Expect(value, Value::Tag::kText).text, value.size);
  } else if constexpr (std::is_base_of_v<Object, T>) {
    return ReadObject<T>(value);
  } else if constexpr (std::is_pointer_v<T>) {
    return static_cast<T>(Expect(value, Value::Tag::kPointer).pointer);
  } else if constexpr (std::is_same_v<T, double>) {
    return ReadReal(value);
  } else {
    return static_cast<T>(ReadInteger(value));
  }
}

template <typename Body, typename Result, typename... Parameters, size_t... kPositions>
void Define(absl::string_view name, Body body, Result (Body::*)(Call, Parameters...) const,
            std::index_sequence<kPositions...>) {
  Add(name, sizeof...(Parameters),
      [body](Call call, [[maybe_unused]] const Value* arguments) -> Owned {
        if constexpr (std::is_void_v<Result>) {
          body(call, Read<Parameters>(arguments[kPositions])...);
          return {};
        } else {
          return body(call, Read<Parameters>(arguments[kPositions])...);
        }
      });
}

template <typename Body, typename Result, typename... Parameters>
std::index_sequence_for<Parameters...> PositionsOf(Result (Body::*)(Call, Parameters...) const);

}  // namespace internal

// `body` is a lambda. It takes a Call and then types that internal::Read knows, and gives nothing
// or what an Owned is made from.
template <typename Body>
void Define(absl::string_view name, Body body) {
  internal::Define(name, body, &Body::operator(),
                   decltype(internal::PositionsOf(&Body::operator()))());
}

// The same for a function.
template <auto kFunction>
void Define(absl::string_view name) {
  [name]<typename Result, typename... Parameters>(Result (*)(Call, Parameters...)) {
    Define(name,
           [](Call call, Parameters... parameters) { return kFunction(call, parameters...); });
  }(kFunction);
}

}  // namespace tracejit::capi

#endif  // CAPI_TABLE_H_
