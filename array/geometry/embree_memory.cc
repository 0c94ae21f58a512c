#include "array/geometry/embree_memory.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <mutex>
#include <new>
#include <span>

namespace {

constexpr size_t kPage = 4096;
constexpr size_t kHugePage = size_t{2} << 20;
// A tree has about twenty blocks, so one with smaller ones would not fill a huge page.
constexpr size_t kSmallestBlock = size_t{128} << 10;
constexpr size_t kRegion = 16 * kHugePage;

// Empty if the system refuses.
std::span<char> MapRegion() {
  void* mapping = mmap(nullptr, kRegion + kHugePage, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return {};
  const size_t lead = -reinterpret_cast<uintptr_t>(mapping) % kHugePage;
  char* start = static_cast<char*>(mapping) + lead;
  if (lead != 0) munmap(mapping, lead);
  munmap(start + kRegion, kHugePage - lead);
  madvise(start, kRegion, MADV_HUGEPAGE);
  return {start, kRegion};
}

// Blocks follow each other in a region, and each goes back to the system by itself.
class Blocks {
 public:
  // It is never destroyed, since Embree frees memory as the process exits.
  static Blocks& Get() {
    static Blocks& blocks = *new Blocks;
    return blocks;
  }

  // `size` is a multiple of the page. Gives null if there is no room.
  void* Take(size_t size) {
    const std::lock_guard lock(mutex_);
    if (rest_.size() < size) {
      if (!rest_.empty()) munmap(rest_.data(), rest_.size());
      rest_ = MapRegion();
      if (rest_.empty()) return nullptr;
    }
    void* block = rest_.data();
    sizes_.emplace(block, size);
    rest_ = rest_.subspan(size);
    return block;
  }

  // Gives whether it is one of these.
  bool Release(void* block) {
    const std::lock_guard lock(mutex_);
    const auto entry = sizes_.extract(block);
    if (entry) munmap(block, entry.mapped());
    return !entry.empty();
  }

 private:
  std::mutex mutex_;
  std::span<char> rest_;
  std::map<void*, size_t> sizes_;
};

}  // namespace

int EmbreeAllocate(void** block, size_t alignment, size_t size) noexcept {
  if (size < kSmallestBlock || size > kHugePage || alignment > kPage) {
    return posix_memalign(block, alignment, size);
  }
  try {
    *block = Blocks::Get().Take((size + kPage - 1) / kPage * kPage);
  } catch (const std::bad_alloc&) {
    return ENOMEM;
  }
  return *block != nullptr ? 0 : posix_memalign(block, alignment, size);
}

void EmbreeFree(void* block) noexcept {
  const bool starts_page = block != nullptr && reinterpret_cast<uintptr_t>(block) % kPage == 0;
  if (!starts_page || !Blocks::Get().Release(block)) std::free(block);
}
