// The format of a file in the disk cache: a checksum of the rest, the key's size, the key, and the
// contents. Both numbers take eight bytes.

#ifndef BACKENDS_DISK_CACHE_ENTRY_H_
#define BACKENDS_DISK_CACHE_ENTRY_H_

#include <optional>
#include <string>
#include <string_view>

namespace tracejit::disk_cache {

std::string EncodeEntry(std::string_view key, std::string_view contents);

// The contents, if `file` is a whole entry for `key`. Any bytes at all are safe to pass.
std::optional<std::string_view> DecodeEntry(std::string_view key, std::string_view file);

// The name of the file for `key`. Keys may share one.
std::string EntryName(std::string_view key);

// Whether `name` is an EntryName(), with or without a suffix that starts with a dot.
bool IsEntryName(std::string_view name);

}  // namespace tracejit::disk_cache

#endif  // BACKENDS_DISK_CACHE_ENTRY_H_
