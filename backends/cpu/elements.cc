#include "backends/cpu/elements.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "ir/base/primitives.h"

namespace tracejit::cpu {
namespace {

constexpr size_t kRangeBytes = size_t{256} << 10;
constexpr size_t kShortestRangeBytes = size_t{2} << 10;

template <Op op, typename T>
void Combine(T* __restrict target, const T* __restrict source, size_t count) {
  if constexpr (primitives::kAccepts<op, T>) {
    for (size_t i = 0; i < count; ++i) target[i] = primitives::Apply<op>(target[i], source[i]);
  }
}

}  // namespace

void FillElements(Type type, void* target, size_t count, Bits value) {
  if (value == 0) {
    std::memset(target, 0, count * SizeOf(type));
    return;
  }
  primitives::Dispatch(UnsignedLike(type), [&]<typename T>(T) {
    std::fill_n(static_cast<T*>(target), count, primitives::FromBits<T>(value));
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
                  size_t arrays) {
  if (size == 0) return;
  const size_t step = std::max(kRangeBytes / std::bit_ceil(arrays), kShortestRangeBytes);
  if (size < 4 * step || pool.thread_count() == 1) return body(0, size);
  pool.ParallelFor((size - 1) / step + 1, pool.thread_count(), [&](size_t range, int) {
    body(range * step, std::min(step, size - range * step));
  });
}

void CopyBytes(ThreadPool& pool, void* target, const void* source, size_t size) {
  ForEachRange(pool, size, [&](size_t offset, size_t bytes) {
    std::memcpy(static_cast<std::byte*>(target) + offset,
                static_cast<const std::byte*>(source) + offset, bytes);
  });
}

void RunSetup(ThreadPool& pool, const BufferSetup& setup) {
  const Buffer& target = *setup.target;
  if (setup.source == &target) return;
  if (setup.source != nullptr) {
    return CopyBytes(pool, target.data(), setup.source->data(),
                     std::min(target.size(), setup.source->size()));
  }
  ForEachRange(pool, target.size(), [&](size_t offset, size_t bytes) {
    FillElements(setup.type, static_cast<std::byte*>(target.data()) + offset,
                 bytes / SizeOf(setup.type), setup.fill);
  });
}

}  // namespace tracejit::cpu
