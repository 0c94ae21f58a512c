// Entry points for fuzz.py. Each returns whether the parser kept its promise.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "array/core/serialize.h"
#include "backends/disk_cache/entry.h"
#include "ir/base/error.h"

namespace tracejit {

#pragma GCC visibility push(default)
extern "C" {

// GCC has none of the instrumentation that libFuzzer expects, so edges are counted here.
std::array<uint8_t, 1 << 14> edge_counters;

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
[[gnu::no_sanitize_coverage]] void __sanitizer_cov_trace_pc() {
  static constinit uintptr_t previous = 0;
  const auto block = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  ++reinterpret_cast<uint8_t*>(&edge_counters)[(block ^ previous) % sizeof(edge_counters)];
  previous = block >> 1;
}

// A file is either refused, or is exactly the entry for what it decodes to.
bool CheckCacheFile(const char* data, size_t size) {
  const std::string_view file(data, size);
  const std::string_view key = file.substr(size < 16 ? 0 : 16, 3);
  disk_cache::IsEntryName(file);
  const std::optional<std::string_view> contents = disk_cache::DecodeEntry(key, file);
  if (contents && disk_cache::EncodeEntry(key, *contents) != file) return false;
  // No fuzzer finds a checksum, so the input also serves as contents, and says where to damage
  // them.
  std::string entry = disk_cache::EncodeEntry(key, file);
  if (disk_cache::DecodeEntry(key, entry) != file) return false;
  if (!key.empty() && disk_cache::DecodeEntry(key.substr(1), entry)) return false;
  entry[size == 0 ? 0 : static_cast<uint8_t>(data[0]) % entry.size()] ^= 1;
  return !disk_cache::DecodeEntry(key, entry);
}

// State is either refused as the user's fault, or gives an array that can be stored again.
bool CheckArrayState(const char* type_name, const char* data, size_t size) {
  const array::ArrayType& type = *array::ArrayType::Find(BackendId::kCpu, false, type_name);
  array::ArrayRef restored;
  try {
    restored = array::Deserialize(type, {data, size});
  } catch (const Error& error) {
    return error.kind() != ErrorKind::kInternal;
  }
  const std::string state = array::Serialize(*restored);
  return array::Serialize(*array::Deserialize(type, state)) == state;
}
}
#pragma GCC visibility pop

}  // namespace tracejit
