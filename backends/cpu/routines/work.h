// What the routines share: their arguments, and the way that they spread work over threads.

#ifndef BACKENDS_CPU_ROUTINES_WORK_H_
#define BACKENDS_CPU_ROUTINES_WORK_H_

#include <algorithm>
#include <array>
#include <cstddef>

#include "backends/cpu/memory/allocator.h"
#include "backends/cpu/simd/instruction_set.h"
#include "backends/cpu/threads/thread_pool.h"
#include "ir/base/buffer.h"
#include "ir/base/ref.h"
#include "ir/base/routine.h"

namespace tracejit::cpu::routines {

// A routine whose type is not Float16 and whose output is not empty.
struct Work {
  Routine routine;
  std::array<const void*, 2> inputs = {};
  void* output = nullptr;
  ThreadPool* pool = nullptr;
  InstructionSet instructions = InstructionSet::kBaseline;
};

constexpr size_t CeilDiv(size_t count, size_t unit) { return (count + unit - 1) / unit; }

// Uninitialised working memory.
template <typename T>
class Temporary {
 public:
  explicit Temporary(size_t count) : buffer_(Allocator::Get().AllocateBytes(count * sizeof(T))) {}
  T* data() const { return static_cast<T*>(buffer_->data()); }

 private:
  Ref<Buffer> buffer_;
};

// Cuts `count` items, each of which takes about `cycles`, into ranges that are worth a dispatch.
class Ranges {
 public:
  Ranges(ThreadPool& pool, size_t count, size_t cycles)
      : pool_(pool),
        count_(count),
        size_(CeilDiv(kRangeCycles, std::max<size_t>(cycles, 1))),
        workers_(static_cast<int>(std::clamp<size_t>(
            std::min(count, count * cycles / (2 * kRangeCycles)), 1, pool.thread_count()))) {}

  int workers() const { return workers_; }

  // Calls `body(begin, end, worker)` for each range.
  template <typename Body>
  void Run(Body body) const {
    pool_.ParallelFor(CeilDiv(count_, size_), workers_, [&](size_t range, int worker) {
      body(range * size_, std::min((range + 1) * size_, count_), worker);
    });
  }

 private:
  static constexpr size_t kRangeCycles = 12'000;

  ThreadPool& pool_;
  size_t count_;
  size_t size_;
  int workers_;
};

// A part of an (outer, length, inner) array: some rows of some columns, at one outer index.
struct Slab {
  size_t outer = 0;
  size_t segment = 0;
  size_t first_row = 0;
  size_t rows = 0;
  size_t first_column = 0;
  size_t columns = 0;
};

// Cuts such an array into slabs. Even a length of zero has one segment.
class Slabs {
 public:
  static constexpr size_t kMaxColumns = 1024;

  Slabs(const Routine& shape, size_t max_rows)
      : shape_(shape),
        max_rows_(max_rows),
        segments_(std::max<size_t>(CeilDiv(shape.length, max_rows), 1)),
        strips_(CeilDiv(shape.inner, kMaxColumns)) {}

  size_t segments() const { return segments_; }

  // The position of a slab's first element, and of its first column in (outer, segments, inner).
  size_t Start(const Slab& slab) const {
    return (slab.outer * shape_.length + slab.first_row) * shape_.inner + slab.first_column;
  }
  size_t Summary(const Slab& slab) const {
    return (slab.outer * segments_ + slab.segment) * shape_.inner + slab.first_column;
  }

  // Calls `body(slab, count)` in parallel. With a count above 1, the slab is a whole (length,
  // inner) matrix and stands for those that follow it too.
  template <typename Body>
  void Run(ThreadPool& pool, size_t cycles_per_element, Body body) const {
    const size_t elements =
        std::min<size_t>(shape_.length, max_rows_) * std::min<size_t>(shape_.inner, kMaxColumns);
    const size_t per_matrix = segments_ * strips_;
    Ranges(pool, shape_.outer * per_matrix, elements * cycles_per_element + 2)
        .Run([&](size_t begin, size_t end, int) {
          if (per_matrix == 1) return body(At(begin), end - begin);
          for (size_t i = begin; i < end; ++i) body(At(i), 1);
        });
  }

 private:
  Slab At(size_t index) const {
    const size_t segment = index / strips_ % segments_;
    const size_t first_column = index % strips_ * kMaxColumns;
    return {.outer = index / strips_ / segments_,
            .segment = segment,
            .first_row = segment * max_rows_,
            .rows = std::min(max_rows_, shape_.length - segment * max_rows_),
            .first_column = first_column,
            .columns = std::min(kMaxColumns, shape_.inner - first_column)};
  }

  Routine shape_;
  size_t max_rows_;
  size_t segments_;
  size_t strips_;
};

}  // namespace tracejit::cpu::routines

#endif  // BACKENDS_CPU_ROUTINES_WORK_H_
