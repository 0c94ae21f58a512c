#include "tests/reliability/failing_allocator.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstddef>

namespace tracejit::testing {
namespace {

bool Refuses() {
  if (allowance-- > 0) return false;
  errno = ENOMEM;
  return true;
}

// The function `name` that `kOwn` hides.
template <auto kOwn>
auto System(const char* name) {
  static const auto kFunction = reinterpret_cast<decltype(kOwn)>(dlsym(RTLD_NEXT, name));
  return kFunction;
}

}  // namespace

// These symbols are hidden, so shared libraries and sanitizers keep the system's functions.
void* Malloc(size_t size) asm("malloc");
void* Calloc(size_t count, size_t size) asm("calloc");
void* Realloc(void* memory, size_t size) asm("realloc");
void* AlignedAlloc(size_t alignment, size_t size) asm("aligned_alloc");
void* Mmap(void* address, size_t size, int protection, int flags, int file, off_t at) asm("mmap");

void* Malloc(size_t size) { return Refuses() ? nullptr : System<Malloc>("malloc")(size); }
void* Calloc(size_t count, size_t size) {
  return Refuses() ? nullptr : System<Calloc>("calloc")(count, size);
}
void* Realloc(void* memory, size_t size) {
  return Refuses() ? nullptr : System<Realloc>("realloc")(memory, size);
}
void* AlignedAlloc(size_t alignment, size_t size) {
  return Refuses() ? nullptr : System<AlignedAlloc>("aligned_alloc")(alignment, size);
}
void* Mmap(void* address, size_t size, int protection, int flags, int file, off_t at) {
  return Refuses() ? MAP_FAILED : System<Mmap>("mmap")(address, size, protection, flags, file, at);
}

}  // namespace tracejit::testing
