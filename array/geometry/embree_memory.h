// What the private Embree calls in place of posix_memalign and free (make_private.sh).
//
// Embree asks for huge pages only if a tree is larger than 40 MB. A smaller one lies on thousands
// of small pages, which overflow the TLB and fill the cache unevenly. So the blocks that such a
// tree is made of are cut from huge pages here, and all else is left to the C library.

#ifndef ARRAY_GEOMETRY_EMBREE_MEMORY_H_
#define ARRAY_GEOMETRY_EMBREE_MEMORY_H_

#include <cstddef>

extern "C" {

[[gnu::visibility("default")]] int EmbreeAllocate(void** block, size_t alignment,
                                                  size_t size) noexcept;
// Also takes what malloc gave.
[[gnu::visibility("default")]] void EmbreeFree(void* block) noexcept;
}

#endif  // ARRAY_GEOMETRY_EMBREE_MEMORY_H_
