// An update of an element that other threads update too.

#ifndef BACKENDS_CPU_SCATTER_COMBINE_ATOMICALLY_H_
#define BACKENDS_CPU_SCATTER_COMBINE_ATOMICALLY_H_

#include <atomic>
#include <type_traits>

#include "backends/cpu/simd/combine.h"
#include "ir/base/op.h"
#include "ir/base/primitives.h"

namespace tracejit::cpu {

// Combines `value` into `element` as one relaxed operation, and returns what that held before.
template <ReduceOp op, typename T>
[[gnu::always_inline]] inline T CombineAtomically(T& element, T value) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  const std::atomic_ref<T> shared(element);
  if constexpr (op == ReduceOp::kAdd && std::is_integral_v<T>) {
    return shared.fetch_add(value, kRelaxed);
  } else {
    T old = shared.load(kRelaxed);
    while (true) {
      const T updated = Combine<op>(old, value);
      if (primitives::ToBits(updated) == primitives::ToBits(old)) return old;
      if (shared.compare_exchange_weak(old, updated, kRelaxed)) return old;
    }
  }
}

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_SCATTER_COMBINE_ATOMICALLY_H_
