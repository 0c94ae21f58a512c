// Evaluation, flags and printing.

#ifndef TRACEJIT_RUNTIME_H_
#define TRACEJIT_RUNTIME_H_

#include <tracejit/detail/call.h>
#include <tracejit/traits.h>
#include <tracejit/tree.h>

#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

namespace tracejit::inline v0 {

// Computes and stores the arrays of `trees`, together with those that were scheduled and this
// thread's pending scatters.
template <typename... Trees>
void eval(const Trees&... trees) {
  detail::Invoke<"eval">(detail::Flatten(trees...));
}

// Queues them for this thread's next eval().
template <typename... Trees>
void schedule(const Trees&... trees) {
  detail::Invoke<"schedule">(detail::Flatten(trees...));
}

// Evaluates them in place, constants too, so that their values are not built into later kernels.
template <typename... Trees>
void make_opaque(Trees&... trees) {
  static_assert((!std::is_const_v<Trees> && ...), "tracejit: it changes its arguments.");
  detail::Invoke<"make_opaque">(detail::Flatten(trees...));
}

// The element of an array that has only one. It evaluates the array.
template <Numeric T>
  requires(!detail::IsNested<T>)
detail::HostType<scalar_t<T>> item(const T& array) {
  using Host = detail::HostType<scalar_t<T>>;
  return detail::Call<Host, "item">(detail::TypeOf<Host>(), array);
}

// As Python prints it. It evaluates the array.
template <Numeric T>
  requires(!detail::IsNumber<T>)
std::string to_string(const T& array) {
  return detail::Call<std::string, "to_string">(array);
}

template <typename CharTraits, Numeric T>
  requires(!detail::IsNumber<T>)
std::basic_ostream<char, CharTraits>& operator<<(std::basic_ostream<char, CharTraits>& stream,
                                                 const T& array) {
  return stream << to_string(array);
}

// Each thread has its own, which are those that Python's set_flag() sets.
enum class JitFlag : uint32_t {
  kDebug = 1U << 0,
  kFastMath = 1U << 3,
  // Without these three, statements run on evaluated arrays, which their functions can then read.
  kSymbolicLoops = 1U << 5,
  kSymbolicCalls = 1U << 8,
  kSymbolicConditionals = 1U << 11,
  kCompressLoops = 1U << 7,
  kPrintIr = 1U << 14,
  kKernelHistory = 1U << 15,
  kRangeChecks = 1U << 25,
  kDeterministic = 1U << 26,
  kForceInterpreter = 1U << 27,
  kForceCompiler = 1U << 28,
};

inline bool flag(JitFlag which) { return detail::Call<bool, "flag">(which); }
inline void set_flag(JitFlag which, bool value) { detail::Invoke<"set_flag">(which, value); }

// Sets a flag while it lives.
class [[nodiscard]] ScopedFlag {
 public:
  ScopedFlag(JitFlag which, bool value) : which_(which), before_(flag(which)) {
    set_flag(which, value);
  }
  ScopedFlag(const ScopedFlag&) = delete;
  ScopedFlag& operator=(const ScopedFlag&) = delete;
  ~ScopedFlag() { set_flag(which_, before_); }

 private:
  JitFlag which_;
  bool before_;
};

inline bool has_backend(Backend backend) { return detail::Call<bool, "has_backend">(backend); }

// The threads that share a launch on the CPU, the caller included.
inline int thread_count() { return detail::Call<int, "thread_count">(); }
inline void set_thread_count(int count) { detail::Invoke<"set_thread_count">(count); }

}  // namespace tracejit::inline v0

#endif  // TRACEJIT_RUNTIME_H_
