#include "backends/cpu/elements.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "ir/base/primitives.h"

namespace tracejit::cpu {
namespace {

constexpr size_t kRangeBytes = size_t{256} << 10;
constexpr size_t kShortestRangeBytes = size_t{2} << 10;

// Less does not repay the handover, even to a thread that is awake.
constexpr size_t kShortestShareBytes = size_t{16} << 10;

// At -O2 the compiler vectorises only a loop whose length it knows.
template <typename Body>
[[gnu::always_inline]] inline void ForEachElement(size_t count, Body body) {
  constexpr size_t kBlock = 64;
  size_t first = 0;
  for (; first + kBlock <= count; first += kBlock) {
#pragma GCC unroll 4
    for (size_t i = 0; i < kBlock; ++i) body(first + i);
  }
  for (; first < count; ++first) body(first);
}

template <Op op, typename T>
[[gnu::noinline]] void Combine(T* __restrict target, const T* __restrict source, size_t count) {
  if constexpr (primitives::kAccepts<op, T>) {
    ForEachElement(count,
                   [=](size_t i) { target[i] = primitives::Apply<op>(target[i], source[i]); });
  }
}

}  // namespace

void FillElements(Type type, void* target, size_t count, Bits value) {
  if (value == 0) {
    std::memset(target, 0, count * SizeOf(type));
    return;
  }
  primitives::Dispatch(UnsignedLike(type), [&]<typename T>(T) {
    ForEachElement(count,
                   [elements = static_cast<T*>(target),
                    element = primitives::FromBits<T>(value)](size_t i) { elements[i] = element; });
  });
}

void CombineElements(ReduceOp op, Type type, void* target, const void* source, size_t count) {
  primitives::Dispatch(type, [&]<typename T>(T) {
    T* to = static_cast<T*>(target);
    const T* from = static_cast<const T*>(source);
    switch (op) {
      case ReduceOp::kMul: return Combine<Op::kMul>(to, from, count);
      case ReduceOp::kMin: return Combine<Op::kMin>(to, from, count);
      case ReduceOp::kMax: return Combine<Op::kMax>(to, from, count);
      case ReduceOp::kAnd: return Combine<Op::kAnd>(to, from, count);
      case ReduceOp::kOr: return Combine<Op::kOr>(to, from, count);
      default: return Combine<Op::kAdd>(to, from, count);
    }
  });
}

void ForEachRange(ThreadPool& pool, size_t size, absl::FunctionRef<void(size_t, size_t)> body,
                  size_t arrays, int workers) {
  if (size == 0) return;
  size_t step = std::max(kRangeBytes / std::bit_ceil(arrays), kShortestRangeBytes);
  if (size < 4 * step) {
    step = std::max((size / workers + 64) / 64 * 64, kShortestShareBytes);
  } else {
    workers = pool.thread_count();
  }
  if (size <= step || workers == 1) return body(0, size);
  pool.ParallelFor((size - 1) / step + 1, workers, [&](size_t range, int) {
    body(range * step, std::min(step, size - range * step));
  });
}

void CopyBytes(ThreadPool& pool, void* target, const void* source, size_t size) {
  ForEachRange(pool, size, [&](size_t offset, size_t bytes) {
    std::memcpy(static_cast<std::byte*>(target) + offset,
                static_cast<const std::byte*>(source) + offset, bytes);
  });
}

void RunSetup(ThreadPool& pool, const BufferSetup& setup, int workers) {
  const Buffer& target = *setup.target;
  if (setup.source == &target) return;
  const auto initialize = [&](size_t offset, size_t bytes) {
    std::byte* first = static_cast<std::byte*>(target.data()) + offset;
    if (setup.source == nullptr)
      return FillElements(setup.type, first, bytes / SizeOf(setup.type), setup.fill);
    std::memcpy(first, static_cast<const std::byte*>(setup.source->data()) + offset, bytes);
  };
  const size_t size =
      setup.source == nullptr ? target.size() : std::min(target.size(), setup.source->size());
  ForEachRange(pool, size, initialize, /*arrays=*/1, workers);
}

}  // namespace tracejit::cpu
