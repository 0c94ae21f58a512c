// Options that steer tracing and evaluation. Each thread has its own, and starts with the defaults.

#ifndef IR_BASE_FLAGS_H_
#define IR_BASE_FLAGS_H_

#include <cstdint>

#include "ir/base/trace_state.h"

namespace tracejit {

// The bits that the libraries read. They are those of the Python enum JitFlag, which has more.
enum class Flag : uint32_t {
  kDebug = 1U << 0,
  kConstantPropagation = 1U << 2,
  kFastMath = 1U << 3,
  kValueNumbering = 1U << 4,
  kPrintIr = 1U << 14,
  kKernelHistory = 1U << 15,
  kLaunchBlocking = 1U << 16,
  kForbidSynchronization = 1U << 17,
  kRangeChecks = 1U << 25,
  kDeterministic = 1U << 26,
  kForceInterpreter = 1U << 27,
  kForceCompiler = 1U << 28,
};

inline bool HasFlag(Flag flag) { return (trace_state.flags & static_cast<uint32_t>(flag)) != 0; }

// Sets one flag for the lifetime of the object.
class ScopedFlag {
 public:
  ScopedFlag(Flag flag, bool value) : saved_(trace_state.flags) {
    const auto bit = static_cast<uint32_t>(flag);
    trace_state.flags = value ? saved_ | bit : saved_ & ~bit;
  }
  ScopedFlag(const ScopedFlag&) = delete;
  ScopedFlag& operator=(const ScopedFlag&) = delete;
  ~ScopedFlag() { trace_state.flags = saved_; }

 private:
  uint32_t saved_;
};

}  // namespace tracejit

#endif  // IR_BASE_FLAGS_H_
