// For walks over a long trace, which has left the cache.

#ifndef IR_BASE_PREFETCH_H_
#define IR_BASE_PREFETCH_H_

#include <cstddef>
#include <cstdint>

namespace tracejit {

// How many items a walk looks ahead.
inline constexpr int kLookAhead = 12;

// Fetches all of the object that lies `distance` objects from `item`. Neither has to exist.
template <typename T>
void Prefetch(const T* item, int distance = 0) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(item) + distance * sizeof(T);
#pragma GCC unroll 4
  for (size_t offset = 0; offset < sizeof(T); offset += 64) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside of any object.
    __builtin_prefetch(reinterpret_cast<const void*>(address + offset), 1);
  }
}

}  // namespace tracejit

#endif  // IR_BASE_PREFETCH_H_
