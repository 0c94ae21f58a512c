#include "backends/cpu/routines/reduce_loops.h"

#include <cstddef>
#include <type_traits>

#include "backends/cpu/simd/combine.h"
#include "backends/cpu/simd/instruction_set.h"
#include "backends/cpu/simd/vector.h"
#include "ir/base/op.h"

namespace tracejit::cpu::routines {
namespace {

template <ReduceOp op, typename T>
struct Loops {
  static constexpr T kIdentity = IdentityOf<op, T>();

  static void Clear(T* totals, size_t count) {
#pragma omp simd
    for (size_t i = 0; i < count; ++i) totals[i] = kIdentity;
  }

  [[gnu::noinline]] static void Accumulate(T* totals, const T* values, size_t count) {
#pragma omp simd
    for (size_t i = 0; i < count; ++i) totals[i] = Combine<op>(totals[i], values[i]);
  }

  // Accumulates `rows` rows, four at a time, which saves most loads and stores of the totals.
  [[gnu::noinline]] static void AccumulateRows(T* totals, const T* values, size_t rows,
                                               size_t count, size_t stride) {
    for (; rows >= 4; rows -= 4, values += 4 * stride) {
#pragma omp simd
      for (size_t i = 0; i < count; ++i) {
        const T upper = Combine<op>(values[i], values[stride + i]);
        const T lower = Combine<op>(values[2 * stride + i], values[3 * stride + i]);
        totals[i] = Combine<op>(totals[i], Combine<op>(upper, lower));
      }
    }
    for (; rows > 0; --rows, values += stride) Accumulate(totals, values, count);
  }

  static T Sequence(const T* values, size_t count, size_t stride, T total = kIdentity) {
    for (size_t i = 0; i < count; ++i) total = Combine<op>(total, values[i * stride]);
    return total;
  }

  template <size_t kLanes>
  static T Line(const T* values, size_t count) {
    T totals[kLanes];
    Clear(totals, kLanes);
    for (; count >= kLanes; count -= kLanes, values += kLanes) {
      CombineLanes<op, kLanes>(totals, values);
    }
    const T total = FoldLanes<op, kLanes>(totals);
    if constexpr (kLanes > 8) {
      return Combine<op>(total, Line<8>(values, count));
    } else {
      return Sequence(values, count, 1, total);
    }
  }

  // With the length known, the vectors run across lines.
  template <size_t kLength>
  static void ShortLines(const T* input, T* output, size_t count) {
#pragma omp simd
    for (size_t i = 0; i < count; ++i) {
      T total = kIdentity;
#pragma GCC unroll 4
      for (size_t j = 0; j < kLength; ++j) total = Combine<op>(total, input[i * kLength + j]);
      output[i] = total;
    }
  }

  static void Lines(const T* input, T* output, size_t count, size_t length) {
    if constexpr (std::is_floating_point_v<T>) {
      if (length == 2) return ShortLines<2>(input, output, count);
      if (length == 3) return ShortLines<3>(input, output, count);
      if (length == 4) return ShortLines<4>(input, output, count);
    }
    constexpr size_t kSets = ReduceLoops::SetsFor(1);
    for (size_t i = 0; i < count; ++i, input += length) {
      output[i] = length < 8       ? Sequence(input, length, 1)
                  : length < kSets ? Line<8>(input, length)
                                   : Line<kSets>(input, length);
    }
  }

  // Several rows at a time are one long vector.
  static void Narrow(const T* input, T* output, size_t rows, size_t columns) {
    constexpr size_t kSets = ReduceLoops::SetsFor(2);
    T totals[kSets * 64];
    const size_t width = kSets * columns;
    __builtin_memcpy(totals, input, width * sizeof(T));
    AccumulateRows(totals, input + width, rows / kSets - 1, width, width);
    Accumulate(totals, input + rows / kSets * width, rows % kSets * columns);
    for (size_t half = width / 2; half >= columns; half /= 2) {
      Accumulate(totals, totals + half, half);
    }
    Accumulate(output, totals, columns);
  }

  [[gnu::flatten]] static void Run(const ReduceTask& task) {
    const T* input = static_cast<const T*>(task.input);
    T* output = static_cast<T*>(task.output);
    const size_t rows = task.rows;
    const size_t columns = task.columns;
    const size_t stride = task.stride;
    if (stride == 1) return Lines(input, output, task.count, rows);
    Clear(output, task.count * columns);
    const size_t sets = ReduceLoops::SetsFor(stride);
    for (size_t i = 0; i < task.count; ++i, input += rows * stride, output += columns) {
      if (sets > 1 && rows >= 2 * sets) {
        Narrow(input, output, rows, columns);
      } else if (columns < 8) {
        for (size_t j = 0; j < columns; ++j) output[j] = Sequence(input + j, rows, stride);
      } else {
        AccumulateRows(output, input, rows, columns, stride);
      }
    }
  }
};

constexpr ReduceLoops kLoops = {MakeCombineTable<void (*)(const ReduceTask&)>(
    []<ReduceOp op, typename T>() { return &Loops<op, T>::Run; })};

}  // namespace
}  // namespace tracejit::cpu::routines

namespace tracejit::cpu {

template <>
const routines::ReduceLoops& CompiledTable<routines::ReduceLoops, kTarget>() {
  return routines::kLoops;
}

}  // namespace tracejit::cpu
