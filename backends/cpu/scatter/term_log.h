// The terms of a task's scatters to one target, in their order.

#ifndef BACKENDS_CPU_SCATTER_TERM_LOG_H_
#define BACKENDS_CPU_SCATTER_TERM_LOG_H_

#include <cstddef>
#include <cstdint>

namespace tracejit::cpu {

// It holds the active lanes of each vector. A vector is a whole packet, or one lane that is active.
struct TermLog {
  // The number of terms before a vector, which may also be the one past the last.
  uint32_t StartOf(size_t vector) const { return vector == 0 ? 0 : ends[vector - 1]; }

  uint32_t* indices = nullptr;
  std::byte* values = nullptr;
  uint32_t* ends = nullptr;  // For each vector, the number of terms up to its end.
  uint32_t count = 0;
  uint32_t vectors = 0;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_SCATTER_TERM_LOG_H_
