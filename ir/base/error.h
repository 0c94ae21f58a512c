// The one exception type that the libraries throw.

#ifndef IR_BASE_ERROR_H_
#define IR_BASE_ERROR_H_

#include <cstdint>
#include <stdexcept>
#include <string>

#include "absl/strings/str_cat.h"

namespace tracejit {

// Each kind but kInternal is the caller's fault, and names the Python exception that it becomes.
enum class ErrorKind : uint8_t {
  kRuntime,
  kType,
  kValue,
  kIndex,
  kMemory,
  kInterrupt,
  kInternal,
};

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

// Throws an Error whose message is the concatenation of `parts`.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Fail(ErrorKind kind, const Parts&... parts) {
  throw Error(kind, absl::StrCat(parts...));
}

// Reports a broken invariant of the library itself.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void FailInternal(const Parts&... parts) {
  Fail(ErrorKind::kInternal, "tracejit: internal error, please report it: ", parts...);
}

}  // namespace tracejit

#endif  // IR_BASE_ERROR_H_
