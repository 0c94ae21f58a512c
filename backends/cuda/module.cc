#include "backends/cuda/module.h"

#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <optional>

#include "absl/strings/str_cat.h"
#include "backends/cuda/source_digest.h"
#include "backends/disk_cache/disk_cache.h"
#include "backends/llvm/compiler.h"
#include "ir/base/error.h"

namespace tracejit::cuda {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<size_t> total_bytes = 0;

double MillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

void Dump(const std::string& ptx) {
  const char* folder = std::getenv("TRACEJIT_DUMP_PTX");
  if (folder == nullptr || *folder == '\0') return;
  const std::string path =
      absl::StrCat(folder, "/", absl::Hex(std::hash<std::string>()(ptx), absl::kZeroPad16), ".ptx");
  if (!(std::ofstream(path) << ptx << std::flush)) {
    Fail(ErrorKind::kRuntime, "tracejit: ", path,
         " cannot be written. Create its folder, or unset TRACEJIT_DUMP_PTX.");
  }
}

}  // namespace

Architecture ArchitectureOf(const Device& device) {
  return ChooseArchitecture(device.info().sm, GetDriver().version);
}

void LaunchEntryPoint(Device& device, CUfunction function, Grid grid,
                      absl::Span<const uint64_t> parameters) {
  device.stream().Launch(
      {function, grid.blocks, grid.rows, grid.threads, {parameters.begin(), parameters.end()}},
      [&] { device.Trim(); });
}

Module::Module(Device& device, std::string_view key, Emit emit) : device_(device) {
  Clock::time_point start = Clock::now();
  const Architecture architecture = ArchitectureOf(device);
  const std::string full_key =
      absl::StrCat("cuda sm ", architecture.sm, " ptx ", architecture.ptx, " llvm ",
                   codegen::LlvmVersion(), " sources ", kSourceDigest, " ", std::string(key));
  std::optional<std::string> ptx = DiskCache::Get().Read(full_key);
  origin_.from_disk = ptx.has_value();
  if (!ptx) {
    ptx = EmitPtx(architecture, emit);
    DiskCache::Get().Write(full_key, *ptx);
  }
  origin_.codegen_ms = MillisecondsSince(start);
  Dump(*ptx);

  start = Clock::now();
  const ContextScope scope(device);
  std::array<char, 4096> log = {};
  std::array options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  const CUresult result = device.WithRoom([&] {
    // The driver overwrites the size with that of what it logged.
    std::array<void*, 2> values = {log.data(), std::bit_cast<void*>(log.size() - 1)};
    return GetDriver().cuModuleLoadDataEx(&module_, ptx->c_str(), options.size(), options.data(),
                                          values.data());
  });
  if (result == CUDA_ERROR_INVALID_PTX) FailInternal("the driver rejected a kernel: ", log.data());
  Check(result, "cuModuleLoadDataEx");
  origin_.compile_ms = MillisecondsSince(start);
  size_ = ptx->size();
  total_bytes += size_;
}

Module::~Module() {
  for (CUfunction function : entry_points_) device_.stream().Forget(function);
  device_.Dispose("cuModuleUnload", [&] { return GetDriver().cuModuleUnload(module_); });
  total_bytes -= size_;
}

CUfunction Module::EntryPoint(const char* name) const {
  const ContextScope scope(device_);
  CUfunction function = nullptr;
  // Drivers that load lazily take the code's memory only now.
  Check(device_.WithRoom([&] { return GetDriver().cuModuleGetFunction(&function, module_, name); }),
        "cuModuleGetFunction");
  entry_points_.push_back(function);
  return function;
}

size_t Module::live_bytes() { return total_bytes; }

}  // namespace tracejit::cuda
