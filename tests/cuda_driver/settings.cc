#include "tests/cuda_driver/settings.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"

namespace cuda_stand_in {
namespace {

std::string_view Text(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? "" : text;
}

uint64_t ParseNumber(const char* name, std::string_view text, uint64_t fallback) {
  uint64_t value = fallback;
  if (!text.empty() && !absl::SimpleAtoi(text, &value)) {
    Fail(CUDA_ERROR_UNKNOWN, name, " needs a whole number, not '", text, "'");
  }
  return value;
}

uint64_t Number(const char* name, uint64_t fallback) {
  return ParseNumber(name, Text(name), fallback);
}

// Removes and gives the text up to the first colon.
std::string_view TakeField(std::string_view& text) {
  const std::string_view field = text.substr(0, text.find(':'));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

}  // namespace

int DeviceCount() { return std::min<uint64_t>(Number("CUDA_STAND_IN_DEVICES", 1), kMaxDevices); }
int ComputeCapability() { return Number("CUDA_STAND_IN_CAPABILITY", 75); }
int DriverVersion() { return Number("CUDA_STAND_IN_DRIVER_VERSION", CUDA_VERSION); }
int ComputeMode() { return Number("CUDA_STAND_IN_COMPUTE_MODE", CU_COMPUTEMODE_DEFAULT); }
int Multiprocessors() { return Number("CUDA_STAND_IN_MULTIPROCESSORS", 2); }
uint64_t DeviceMemoryBytes() { return Number("CUDA_STAND_IN_MEMORY", uint64_t{4} << 30); }
bool HasMemoryPools() { return Number("CUDA_STAND_IN_POOLS", 1) != 0 && DriverVersion() >= 11020; }
bool HasPeerAccess() { return Number("CUDA_STAND_IN_PEERS", 1) != 0; }
bool RunsInAscendingOrder() { return Number("CUDA_STAND_IN_ASCENDING", 0) != 0; }
bool SkipsKernels() { return Number("CUDA_STAND_IN_SKIP_KERNELS", 0) != 0; }
uint64_t LoopLimit() { return Number("CUDA_STAND_IN_LOOP_LIMIT", 100'000'000); }

int NewestPtxVersion() {
  // The first release of each run in which CUDA and PTX advanced together.
  constexpr std::pair<int, int> kReleases[] = {{13000, 90}, {12060, 85}, {12000, 80},
                                               {11000, 70}, {10000, 63}, {9000, 60}};
  const int driver = DriverVersion();
  for (const auto& [release, ptx] : kReleases) {
    if (driver >= release) return ptx + (driver - release) / 10;
  }
  return 50;
}

CUresult InjectedFailure(std::string_view function) {
  constexpr const char* kName = "CUDA_STAND_IN_FAIL";
  static std::string& last_request = *new std::string;
  static uint64_t calls = 0;
  std::string_view request = Text(kName);
  if (request != last_request) {
    last_request = request;
    calls = 0;
  }
  if (TakeField(request) != function) return CUDA_SUCCESS;
  const uint64_t result = ParseNumber(kName, TakeField(request), CUDA_ERROR_UNKNOWN);
  const uint64_t skip = ParseNumber(kName, TakeField(request), 0);
  const uint64_t count = ParseNumber(kName, request, UINT64_MAX);
  const uint64_t call = calls++;
  return call >= skip && call - skip < count ? static_cast<CUresult>(result) : CUDA_SUCCESS;
}

void DumpPtx(std::string_view text) {
  const std::string folder(Text("CUDA_STAND_IN_DUMP"));
  if (folder.empty()) return;
  mkdir(folder.c_str(), 0777);
  const size_t hash = std::hash<std::string_view>()(text);
  const std::string path = absl::StrCat(folder, "/", absl::Hex(hash, absl::kZeroPad16), ".ptx");
  // Several processes may load the same module at once.
  const std::string temporary = absl::StrCat(path, ".", getpid());
  std::FILE* file = std::fopen(temporary.c_str(), "w");
  const bool written = file && std::fwrite(text.data(), 1, text.size(), file) == text.size();
  const bool closed = file && std::fclose(file) == 0;
  if (!written || !closed || std::rename(temporary.c_str(), path.c_str()) != 0) {
    Fail(CUDA_ERROR_OPERATING_SYSTEM, "cannot write ", path);
  }
}

}  // namespace cuda_stand_in
