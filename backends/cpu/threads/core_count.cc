#include "backends/cpu/threads/core_count.h"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace tracejit::cpu {
namespace {

// The start of a file, or nothing if it cannot be read.
std::string ReadFile(const std::string& path) {
  std::string text(4096, '\0');
  std::FILE* file = std::fopen(path.c_str(), "re");
  if (file == nullptr) return {};
  text.resize(std::fread(text.data(), 1, text.size(), file));
  std::fclose(file);
  return text;
}

std::optional<int> QuotaOf(const std::string& folder, bool unified) {
  const std::string text = unified ? ReadFile(folder + "/cpu.max")
                                   : ReadFile(folder + "/cpu.cfs_quota_us") + " " +
                                         ReadFile(folder + "/cpu.cfs_period_us");
  const std::vector<std::string> words =
      absl::StrSplit(text, absl::ByAnyChar(" \n"), absl::SkipEmpty());
  int64_t quota = 0;
  int64_t period = 0;
  if (words.size() != 2 || !absl::SimpleAtoi(words[0], &quota) ||
      !absl::SimpleAtoi(words[1], &period) || quota <= 0 || period <= 0) {
    return std::nullopt;
  }
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, 1 << 20));
}

}  // namespace

std::optional<int> QuotaCores(const std::string& membership, const std::string& root) {
  std::optional<int> tightest;
  const std::vector<std::string> lines = absl::StrSplit(ReadFile(membership), '\n');
  for (const std::string& line : lines) {
    // A line is "id:controllers:path", with no controllers in the unified hierarchy.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const bool unified = fields[1].empty();
    if (!unified && ("," + fields[1] + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = unified ? root : root + "/cpu";
    for (std::string path = fields[2];; path.resize(path.rfind('/'))) {
      if (const std::optional<int> cores = QuotaOf(mount + path, unified)) {
        tightest = std::min(*cores, tightest.value_or(*cores));
      }
      if (path.find('/') == std::string::npos) break;
    }
  }
  return tightest;
}

}  // namespace tracejit::cpu
