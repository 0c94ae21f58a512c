// The vector loops of a reduction. Get them with TableFor<ReduceLoops>().

#ifndef BACKENDS_CPU_ROUTINES_REDUCE_LOOPS_H_
#define BACKENDS_CPU_ROUTINES_REDUCE_LOOPS_H_

#include <cstddef>

#include "backends/cpu/simd/combine.h"

namespace tracejit::cpu::routines {

// Matrices, each `rows * stride` elements after the last, to reduce to `columns` results each.
struct ReduceTask {
  const void* input = nullptr;
  void* output = nullptr;
  size_t count = 0;
  size_t rows = 0;
  size_t columns = 0;
  size_t stride = 0;
};

struct ReduceLoops {
  // The rows of a narrow matrix take turns among this many sets of accumulators.
  static constexpr size_t SetsFor(size_t columns) {
    return columns == 1 ? 64 : columns < 64 ? 16 : 1;
  }

  // The order of combination is the same for every instruction set.
  CombineTable<void (*)(const ReduceTask&)> reduce;
};

}  // namespace tracejit::cpu::routines

#endif  // BACKENDS_CPU_ROUTINES_REDUCE_LOOPS_H_
