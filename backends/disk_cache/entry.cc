#include "backends/disk_cache/entry.h"

#include <cstdint>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "llvm/Support/xxhash.h"

namespace tracejit::disk_cache {
namespace {

constexpr size_t kWord = sizeof(uint64_t);
constexpr size_t kNameDigits = 2 * kWord;
constexpr std::string_view kExtension = ".kernel";

uint64_t Hash(std::string_view bytes) { return llvm::xxh3_64bits(llvm::StringRef(bytes)); }

uint64_t TakeWord(std::string_view& bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes.data(), kWord);
  bytes.remove_prefix(kWord);
  return word;
}

}  // namespace

std::string EncodeEntry(std::string_view key, std::string_view contents) {
  std::string file(2 * kWord, '\0');
  const uint64_t key_size = key.size();
  std::memcpy(&file[kWord], &key_size, kWord);
  file.append(key).append(contents);
  const uint64_t checksum = Hash(std::string_view(file).substr(kWord));
  std::memcpy(file.data(), &checksum, kWord);
  return file;
}

std::optional<std::string_view> DecodeEntry(std::string_view key, std::string_view file) {
  if (file.size() < 2 * kWord) return std::nullopt;
  const uint64_t checksum = TakeWord(file);
  if (checksum != Hash(file) || TakeWord(file) != key.size() || !file.starts_with(key)) {
    return std::nullopt;
  }
  return file.substr(key.size());
}

std::string EntryName(std::string_view key) {
  return absl::StrCat(absl::Hex(Hash(key), absl::kZeroPad16)).append(kExtension);
}

bool IsEntryName(std::string_view name) {
  if (name.find_first_not_of("0123456789abcdef") != kNameDigits) return false;
  name.remove_prefix(kNameDigits);
  if (!name.starts_with(kExtension)) return false;
  name.remove_prefix(kExtension.size());
  return name.empty() || name.front() == '.';
}

}  // namespace tracejit::disk_cache
