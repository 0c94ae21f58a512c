// Filling, copying and combining whole arrays.

#ifndef BACKENDS_CPU_ELEMENTS_H_
#define BACKENDS_CPU_ELEMENTS_H_

#include <cstddef>

#include "backends/backend.h"
#include "backends/cpu/threads/thread_pool.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::cpu {

void FillElements(Type type, void* target, size_t count, Bits value);

// target[i] = target[i] op source[i], for arrays that do not overlap. `op` is not kNone.
void CombineElements(ReduceOp op, Type type, void* target, const void* source, size_t count);

// Calls `body` for ranges of bytes that together cover `size`, on several threads if that is large.
// Each starts at a multiple of 64. `body` works through that range of so many `arrays`. The
// `workers` of a launch share a smaller size too, so that each finds its part in its own cache.
void ForEachRange(ThreadPool& pool, size_t size, absl::FunctionRef<void(size_t, size_t)> body,
                  size_t arrays = 1, int workers = 1);

void CopyBytes(ThreadPool& pool, void* target, const void* source, size_t size);

void RunSetup(ThreadPool& pool, const BufferSetup& setup, int workers = 1);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_ELEMENTS_H_
