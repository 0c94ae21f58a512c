// The exception that tracejit throws. What a callback throws comes out again as it was.

#ifndef TRACEJIT_ERROR_H_
#define TRACEJIT_ERROR_H_

#include <tracejit/detail/c_api.h>

#include <stdexcept>
#include <string>

namespace tracejit::inline v0 {

// All but kInternal are the caller's fault. Each names the Python exception that it becomes.
using ErrorCode = capi::ErrorCode;

class [[gnu::visibility("default")]] Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace tracejit::inline v0

#endif  // TRACEJIT_ERROR_H_
