// Keeps compiled code between processes.

#ifndef BACKENDS_DISK_CACHE_DISK_CACHE_H_
#define BACKENDS_DISK_CACHE_DISK_CACHE_H_

#include <atomic>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace tracejit {

// A bounded folder of checksummed entries. Any number of threads and processes may share one, and
// be killed at any point. A corrupt, full or read-only cache only misses. Entries become code, so
// the folder is made private, and neither it nor an entry is used if another user can write it.
class DiskCache {
 public:
  static constexpr size_t kDefaultCapacity = size_t{256} << 20;

  // $TRACEJIT_CACHE_DIR, else tracejit/kernels under $XDG_CACHE_HOME or ~/.cache. It is empty,
  // which turns the cache off, if the first is set to nothing or there is no home.
  static std::string DefaultDirectory();

  // The process's cache, in what DefaultDirectory() gave at the first call.
  static DiskCache& Get();

  // The first Write() creates the folder.
  explicit DiskCache(std::string directory, size_t capacity = kDefaultCapacity);

  const std::string& directory() const { return directory_; }

  // A message for the user, if the folder exists and will not be used.
  std::optional<std::string> Refusal() const;

  // `key` must name everything that the contents depend on: the target, the version and the kernel.
  std::optional<std::string> Read(std::string_view key) const;
  // Past the capacity, this drops the entries that were used longest ago.
  void Write(std::string_view key, std::string_view contents);

  // Removes every entry, and leaves other files alone.
  void Clear();

 private:
  std::string directory_;
  size_t capacity_;
  // Listing the folder is slow, so it waits until this many bytes are written.
  std::atomic<std::ptrdiff_t> bytes_until_trim_ = 0;
};

}  // namespace tracejit

#endif  // BACKENDS_DISK_CACHE_DISK_CACHE_H_
