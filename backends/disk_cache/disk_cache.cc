#include "backends/disk_cache/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "backends/disk_cache/entry.h"

namespace tracejit {
namespace {

constexpr size_t kBlockSize = 4096;

size_t SizeOnDisk(size_t size) { return (size / kBlockSize + 1) * kBlockSize; }

bool IsOwn(const struct stat& status) { return status.st_uid == geteuid(); }
bool OthersCanWrite(const struct stat& status) {
  return (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
}

class File {
 public:
  // Without blocking, in case somebody left a pipe there.
  File(int folder, const std::string& name, int flags)
      : descriptor_(openat(folder, name.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0600)) {}
  ~File() {
    if (descriptor_ >= 0) close(descriptor_);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  int descriptor() const { return descriptor_; }

  // Its size, if it is open and only this user can write it.
  std::optional<size_t> TrustedSize() const {
    struct stat status = {};
    if (fstat(descriptor_, &status) != 0 || !IsOwn(status) || OthersCanWrite(status)) {
      return std::nullopt;
    }
    return status.st_size;
  }

 private:
  int descriptor_;
};

File OpenFolder(const std::string& path) { return {AT_FDCWD, path, O_RDONLY | O_DIRECTORY}; }

void CreateFolders(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), 0700);
  }
}

// Removes the least recently used entries until at most `target` bytes are left. Files that a
// killed writer left behind count as entries.
void Trim(const std::string& directory, size_t target) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(directory.c_str()), closedir);
  if (listing == nullptr) return;
  const int folder = dirfd(listing.get());
  std::vector<std::tuple<time_t, int64_t, size_t, std::string>> entries;
  size_t total = 0;
  while (const dirent* item = readdir(listing.get())) {
    struct stat status = {};
    if (!disk_cache::IsEntryName(item->d_name) ||
        fstatat(folder, item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
      continue;
    }
    const size_t size = SizeOnDisk(status.st_size);
    entries.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, size, item->d_name);
    total += size;
  }
  if (total <= target) return;
  std::ranges::sort(entries);
  for (const auto& [seconds, nanoseconds, size, name] : entries) {
    if (total <= target) break;
    unlinkat(folder, name.c_str(), 0);
    total -= size;
  }
}

}  // namespace

std::string DiskCache::DefaultDirectory() {
  if (const char* chosen = std::getenv("TRACEJIT_CACHE_DIR")) {
    std::error_code error;
    return *chosen == '\0' ? "" : std::filesystem::absolute(chosen, error).string();
  }
  // The XDG specification says to ignore a relative path.
  if (const char* base = std::getenv("XDG_CACHE_HOME"); base != nullptr && *base == '/') {
    return absl::StrCat(base, "/tracejit/kernels");
  }
  const char* home = std::getenv("HOME");
  return home != nullptr && *home == '/' ? absl::StrCat(home, "/.cache/tracejit/kernels") : "";
}

DiskCache& DiskCache::Get() {
  static auto* cache = new DiskCache(DefaultDirectory());
  return *cache;
}

DiskCache::DiskCache(std::string directory, size_t capacity)
    : directory_(std::move(directory)), capacity_(capacity) {}

std::optional<std::string> DiskCache::Refusal() const {
  struct stat status = {};
  if (stat(directory_.c_str(), &status) != 0) return std::nullopt;
  std::string cause;
  if (!S_ISDIR(status.st_mode)) {
    cause = "it is not a folder. Remove it";
  } else if (!IsOwn(status)) {
    cause = "it belongs to another user. Take it over with chown";
  } else if (OthersCanWrite(status)) {
    cause = absl::StrFormat("other users can write to it (mode %o). Run `chmod go-w` on it",
                            status.st_mode & 07777);
  } else {
    return std::nullopt;
  }
  return absl::StrCat("tracejit: compiled kernels are not kept in the cache folder ", directory_,
                      ", because ", cause, ", or set TRACEJIT_CACHE_DIR to another folder.");
}

std::optional<std::string> DiskCache::Read(std::string_view key) const {
  const File folder = OpenFolder(directory_);
  if (!folder.TrustedSize()) return std::nullopt;
  const File file(folder.descriptor(), disk_cache::EntryName(key), O_RDONLY | O_NOFOLLOW);
  const std::optional<size_t> size = file.TrustedSize();
  if (!size || *size > capacity_) return std::nullopt;
  std::string bytes(*size, '\0');
  if (std::cmp_not_equal(read(file.descriptor(), bytes.data(), *size), *size)) return std::nullopt;
  const std::optional<std::string_view> contents = disk_cache::DecodeEntry(key, bytes);
  if (!contents) return std::nullopt;
  futimens(file.descriptor(), nullptr);
  return std::string(*contents);
}

void DiskCache::Write(std::string_view key, std::string_view contents) {
  // The margin is what may be written between two trims.
  const size_t margin = capacity_ / 4;
  const std::string bytes = disk_cache::EncodeEntry(key, contents);
  if (directory_.empty() || SizeOnDisk(bytes.size()) > margin) return;
  CreateFolders(directory_);
  const File folder = OpenFolder(directory_);
  if (!folder.TrustedSize()) return;

  // No fsync: if the power fails, the checksum tells.
  const std::string name = disk_cache::EntryName(key);
  const std::string draft = absl::StrCat(
      name, ".", getpid(), ".", std::chrono::steady_clock::now().time_since_epoch().count());
  const File file(folder.descriptor(), draft, O_WRONLY | O_CREAT | O_EXCL);
  if (file.descriptor() < 0) return;
  if (std::cmp_not_equal(write(file.descriptor(), bytes.data(), bytes.size()), bytes.size()) ||
      renameat(folder.descriptor(), draft.c_str(), folder.descriptor(), name.c_str()) != 0) {
    unlinkat(folder.descriptor(), draft.c_str(), 0);
  }

  const auto size = static_cast<std::ptrdiff_t>(SizeOnDisk(bytes.size()));
  if (bytes_until_trim_.fetch_sub(size) < size) {
    bytes_until_trim_ = static_cast<std::ptrdiff_t>(margin);
    Trim(directory_, capacity_ - margin);
  }
}

void DiskCache::Clear() {
  if (OpenFolder(directory_).TrustedSize()) Trim(directory_, 0);
}

}  // namespace tracejit
