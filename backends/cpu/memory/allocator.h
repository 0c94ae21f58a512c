// Host memory for arrays, kept for reuse.

#ifndef BACKENDS_CPU_MEMORY_ALLOCATOR_H_
#define BACKENDS_CPU_MEMORY_ALLOCATOR_H_

#include <cstddef>

#include "backends/backend.h"
#include "ir/base/buffer.h"
#include "ir/base/ref.h"
#include "ir/base/type.h"

namespace tracejit::cpu {

// Every method may be called from any thread, in a forked child too. The cache is bounded by the
// memory that was recently in use, however the sizes vary.
class Allocator {
 public:
  // The process's allocator. It is never destroyed, so buffers may outlive main().
  static Allocator& Get();

  // Uninitialised memory for `count` elements, padded and aligned as Buffer::Origin::kOwn says.
  // If the system has none even after Trim(), throws ErrorKind::kMemory.
  Ref<Buffer> Allocate(Type type, size_t count);
  // The same for working memory.
  Ref<Buffer> AllocateBytes(size_t size) { return Allocate(Type::kUInt8, size); }

  // Returns the cache to the system.
  void Trim();

  // Byte counts include padding and rounding. `code_bytes` is zero.
  Backend::MemoryUse memory_use() const;

 private:
  Allocator() = default;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_MEMORY_ALLOCATOR_H_
