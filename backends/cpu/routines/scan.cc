// A few long lines are cut into segments for the threads. A first pass finds each segment's total,
// and the second starts each from the totals before it.

#include "backends/cpu/routines/scan.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "backends/cpu/routines/work.h"
#include "backends/cpu/simd/combine.h"
#include "ir/base/op.h"
#include "ir/base/routine.h"
#include "ir/base/type.h"

namespace tracejit::cpu::routines {
namespace {

// With this many independent slabs, lines stay whole.
constexpr size_t kEnoughSlabs = 32;
constexpr size_t kSegmentElements = size_t{1} << 15;

// Matrices, each `rows * |stride|` elements after the last. A negative stride walks up their rows.
struct ScanTask {
  const void* input = nullptr;
  void* output = nullptr;   // If null, the columns' totals go to `carries`.
  void* carries = nullptr;  // Otherwise the columns start from these, if there are any.
  size_t count = 1;
  size_t rows = 0;
  uint32_t columns = 0;
  ptrdiff_t stride = 0;
  bool exclusive = false;
};

struct ScanLoops {
  void (*scan)(const ScanTask&) = nullptr;
  // Turns `count` totals, `stride` apart, into what comes before each.
  void (*carry)(void* totals, ptrdiff_t first, size_t count, ptrdiff_t stride) = nullptr;
  size_t total_size = 0;
};

template <ReduceOp op, typename T>
struct Loops {
  using Total = std::conditional_t<
      std::is_floating_point_v<T> && (op == ReduceOp::kAdd || op == ReduceOp::kMul), double, T>;
  static constexpr Total kIdentity = IdentityOf<op, Total>();

  template <bool kWrite>
  static Total Line(const T* input, T* output, ptrdiff_t length, ptrdiff_t stride, Total total) {
    ptrdiff_t i = 0;
    // Only one operation in each group waits for the group before.
    constexpr int kGroup = std::is_floating_point_v<T> ? 4 : 1;
#pragma GCC unroll 2
    for (; i + kGroup <= length; i += kGroup) {
      Total within = input[i * stride];
#pragma GCC unroll 4
      for (int j = 0; j < kGroup; ++j) {
        if (j > 0) within = Combine<op, Total>(within, input[(i + j) * stride]);
        if (kWrite) output[(i + j) * stride] = static_cast<T>(Combine<op>(total, within));
      }
      total = Combine<op>(total, within);
    }
    for (; i < length; ++i) {
      total = Combine<op, Total>(total, input[i * stride]);
      if (kWrite) output[i * stride] = static_cast<T>(total);
    }
    return total;
  }

  template <bool kWrite>
  static void Columns(const T* input, T* output, const ScanTask& task, Total* totals) {
    const size_t columns = task.columns;
    const ptrdiff_t stride = task.stride;
    // An exclusive scan is an inclusive one that is written a row further on.
    const bool shifted = kWrite && task.exclusive;
    const ptrdiff_t rows = static_cast<ptrdiff_t>(task.rows) - (shifted ? 1 : 0);
    if (shifted) {
      for (size_t j = 0; j < columns; ++j) output[j] = static_cast<T>(totals[j]);
      if (rows == 0) return;
      output += stride;
    }
    if (columns <= 4) {
      for (size_t j = 0; j < columns; ++j) {
        totals[j] = Line<kWrite>(input + j, kWrite ? output + j : nullptr, rows, stride, totals[j]);
      }
      return;
    }
    for (ptrdiff_t row = 0; row < rows; ++row) {
#pragma omp simd
      for (size_t j = 0; j < columns; ++j) {
        totals[j] = Combine<op, Total>(totals[j], (input + row * stride)[j]);
        if (kWrite) (output + row * stride)[j] = static_cast<T>(totals[j]);
      }
    }
  }

  static void Scan(const ScanTask& task) {
    const T* input = static_cast<const T*>(task.input);
    T* output = static_cast<T*>(task.output);
    auto* carries = static_cast<Total*>(task.carries);
    Total totals[Slabs::kMaxColumns];
    const size_t size = task.rows * static_cast<size_t>(std::max(task.stride, -task.stride));
    for (size_t i = 0; i < task.count; ++i) {
      if (output != nullptr && carries != nullptr) {
        std::copy_n(carries, task.columns, totals);
      } else if (task.columns == 1) {
        totals[0] = kIdentity;
      } else {
        std::fill_n(totals, task.columns, kIdentity);
      }
      if (output != nullptr) {
        Columns<true>(input + i * size, output + i * size, task, totals);
      } else {
        Columns<false>(input, nullptr, task, totals);
        std::copy_n(totals, task.columns, carries);
      }
    }
  }

  static void Carry(void* totals, ptrdiff_t first, size_t count, ptrdiff_t stride) {
    Total before = kIdentity;
    for (ptrdiff_t i = first; count > 0; --count, i += stride) {
      before = Combine<op>(before, std::exchange(static_cast<Total*>(totals)[i], before));
    }
  }
};

constexpr auto kLoops = MakeCombineTable<ScanLoops>([]<ReduceOp op, typename T>() {
  using L = Loops<op, T>;
  return ScanLoops{&L::Scan, &L::Carry, sizeof(typename L::Total)};
});

}  // namespace

void Scan(const Work& work) {
  const Routine& routine = work.routine;
  const ScanLoops& loops =
      kLoops[static_cast<size_t>(routine.op)][static_cast<size_t>(routine.type)];
  const size_t size = SizeOf(routine.type);
  const size_t inner = routine.inner;
  const bool whole = routine.outer * CeilDiv(inner, Slabs::kMaxColumns) >= kEnoughSlabs;
  const Slabs slabs(routine,
                    whole ? routine.length : std::max<size_t>(kSegmentElements / inner, 256));
  const size_t segments = slabs.segments();
  const ptrdiff_t stride = static_cast<ptrdiff_t>(inner) * (routine.reverse ? -1 : 1);

  std::optional<Temporary<std::byte>> carries;
  const auto pass = [&](std::byte* output) {
    slabs.Run(*work.pool, /*cycles_per_element=*/1, [&](const Slab& slab, size_t count) {
      const size_t start = slabs.Start(slab) + (routine.reverse ? (slab.rows - 1) * inner : 0);
      loops.scan(
          {.input = static_cast<const std::byte*>(work.inputs[0]) + start * size,
           .output = output != nullptr ? output + start * size : nullptr,
           .carries = carries ? carries->data() + slabs.Summary(slab) * loops.total_size : nullptr,
           .count = count,
           .rows = slab.rows,
           .columns = static_cast<uint32_t>(slab.columns),
           .stride = stride,
           .exclusive = routine.exclusive});
    });
  };
  if (segments > 1) {
    carries.emplace(routine.outer * segments * inner * loops.total_size);
    pass(nullptr);
    for (size_t line = 0; line < routine.outer * inner; ++line) {
      const size_t first_segment = line / inner * segments + (routine.reverse ? segments - 1 : 0);
      const auto first = static_cast<ptrdiff_t>(first_segment * inner + line % inner);
      loops.carry(carries->data(), first, segments, stride);
    }
  }
  pass(static_cast<std::byte*>(work.output));
}

}  // namespace tracejit::cpu::routines
