// Where in the user's program a node comes from, for a profile.
//
// An origin is a number that the host gave to a line, or 0 if that is unknown, and perhaps the bit
// kDerivative. Origins decide nothing about what a program computes.

#ifndef IR_BASE_ORIGIN_H_
#define IR_BASE_ORIGIN_H_

#include <atomic>
#include <cstdint>

#include "ir/base/trace_state.h"

namespace tracejit {

// The code was made for the derivative of the line, which includes computing its value again.
inline constexpr uint32_t kDerivative = uint32_t{1} << 31;

// Gives the number of the line that the thread is at. It may run under the graph's lock, so it must
// neither wait nor drop a Var.
using LineProvider = uint32_t (*)() noexcept;

namespace internal {
inline constinit std::atomic<int> threads_noting_origins = 0;
inline thread_local constinit LineProvider line_provider = nullptr;
}  // namespace internal

// The count spares all other programs a thread-local variable, which costs a call in an extension.
inline bool NotesOrigins() {
  return internal::threads_noting_origins.load(std::memory_order_relaxed) != 0 &&
         internal::line_provider != nullptr;
}

// This thread's nodes note their origins from now on, or with null no longer.
inline void SetLineProvider(LineProvider provider) {
  internal::threads_noting_origins += (provider != nullptr) - (internal::line_provider != nullptr);
  internal::line_provider = provider;
}

// That of a node which is made now.
inline uint32_t CurrentOrigin() {
  if (!NotesOrigins()) [[likely]] {
    return 0;
  }
  const uint32_t origin = trace_state.origin;
  return (origin & ~kDerivative) != 0 ? origin : origin | internal::line_provider();
}

// While it lives, new nodes have the line of `origin`, or the host's if that has none. Code that is
// made within a derivative stays a derivative.
class ScopedOrigin {
 public:
  explicit ScopedOrigin(uint32_t origin) : is_active_(NotesOrigins()) {
    if (!is_active_) [[likely]] {
      return;
    }
    outer_ = trace_state.origin;
    trace_state.origin = origin | (outer_ & kDerivative);
  }
  ScopedOrigin(const ScopedOrigin&) = delete;
  ScopedOrigin& operator=(const ScopedOrigin&) = delete;
  ~ScopedOrigin() {
    if (is_active_) trace_state.origin = outer_;
  }

 private:
  bool is_active_;
  uint32_t outer_ = 0;
};

}  // namespace tracejit

#endif  // IR_BASE_ORIGIN_H_
