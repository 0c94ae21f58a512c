// Shields the library's arithmetic from the floating-point modes of the host program.

#ifndef BACKENDS_CPU_THREADS_FLOAT_ENVIRONMENT_H_
#define BACKENDS_CPU_THREADS_FLOAT_ENVIRONMENT_H_

#include <xmmintrin.h>

namespace tracejit::cpu {

// While it lives, this thread rounds to nearest, keeps denormals and traps on nothing. It costs a
// few cycles if that was so already.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() : saved_(_mm_getcsr()) {
    if (differs()) _mm_setcsr(kDefault);
  }
  ~DefaultFloatEnvironment() {
    if (differs()) _mm_setcsr(saved_);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

 private:
  static constexpr unsigned kDefault = 0x1f80;
  static constexpr unsigned kStatusFlags = 0x3f;

  bool differs() const { return (saved_ & ~kStatusFlags) != kDefault; }

  unsigned saved_;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_THREADS_FLOAT_ENVIRONMENT_H_
