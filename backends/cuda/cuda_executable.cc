#include "backends/cuda/cuda_executable.h"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "backends/cuda/codegen/kernel_code.h"
#include "backends/cuda/devices.h"
#include "backends/cuda/routines/device_state.h"
#include "backends/cuda/routines/setup.h"

namespace tracejit::cuda {
namespace {

// The device writes these words in the host's memory, so a launch without faults costs no copy.
class FaultWords : public PendingFaults {
 public:
  FaultWords(DeviceMemory& memory, size_t count)
      : block_(memory.Pin(count * sizeof(uint64_t))),
        words_(reinterpret_cast<uint64_t*>(block_->host), count) {
    std::ranges::fill(words_, kNoFault);
  }

  uint64_t address() const { return block_->device; }
  void Launched(Device& device) { fence_ = device.KeepUntilDone(block_); }

  bool IsReady() const override { return fence_->IsPassed(); }
  absl::Span<const uint64_t> Wait() const override {
    fence_->Wait();
    return words_;
  }

 private:
  std::shared_ptr<const PinnedBlock> block_;
  absl::Span<uint64_t> words_;
  std::shared_ptr<const Fence> fence_;
};

struct Code {
  Device* device = nullptr;
  Variant variant = Variant::kAligned;
  std::shared_ptr<const Module> module;
  CUfunction main = nullptr;
  CUfunction finish = nullptr;
  Occupancy occupancy;
};

class CudaExecutable : public AsyncExecutable {
 public:
  explicit CudaExecutable(std::shared_ptr<const Kernel> kernel)
      : kernel_(std::move(kernel)), layout_(LayOutLaunch(*kernel_)) {}

  ~CudaExecutable() override {
    for (const std::unique_ptr<const Code>& code : codes_) code->device->Retire(code->module);
  }

  LaunchReport Start(const Launch& launch, std::shared_ptr<PendingFaults>& faults) override {
    DeviceState& state = CurrentDeviceState();
    DeviceMemory& memory = state.memory();
    const LaunchScope scope(state.device());
    LaunchReport report;
    if (launch.width == 0 && layout_.reductions.empty()) {
      RunSetups(state, launch.setups);
      return report;
    }
    const Code& code = GetCode(state.device(), VariantFor(launch), report);
    const Grid grid =
        code.variant == Variant::kSerial ? Grid() : PlanGrid(layout_, launch.width, code.occupancy);

    // All that may run out comes before the first write.
    absl::InlinedVector<uint64_t, 32> words(LaunchLayout::kFirstBuffer);
    words[LaunchLayout::kWidth] = launch.width;
    for (const Buffer* buffer : launch.buffers) words.push_back(AddressOf(*buffer));
    words.insert(words.end(), launch.arguments.begin(), launch.arguments.end());
    std::shared_ptr<FaultWords> fault_words;
    if (kernel_->site_count != 0) {
      fault_words = std::make_shared<FaultWords>(memory, kernel_->site_count);
      words[LaunchLayout::kFaults] = fault_words->address();
    }
    Ref<Buffer> totals;
    const uint64_t columns = ColumnCount(layout_, grid);
    if (!layout_.reductions.empty() && columns > 1) {
      totals = memory.Allocate(Type::kUInt64, layout_.reductions.size() * (columns + 1));
      words[LaunchLayout::kTotals] = AddressOf(*totals);
    }
    Ref<Buffer> scratch;
    if (layout_.has_scratch_pool) {
      const uint64_t threads =
          std::min<uint64_t>(uint64_t{grid.blocks} * grid.threads, launch.width);
      scratch = memory.Allocate(Type::kUInt8, threads * layout_.scratch_bytes);
      words[LaunchLayout::kScratch] = AddressOf(*scratch);
    }
    Ref<Buffer> table;
    if (layout_.has_table) {
      table = memory.UploadWords(words);
      words = {AddressOf(*table)};
    }

    RunSetups(state, launch.setups);
    LaunchEntryPoint(state.device(), code.main, grid, words);
    if (totals) {
      LaunchEntryPoint(state.device(), code.finish,
                       {static_cast<uint32_t>(layout_.reductions.size()), kBlockSize},
                       {AddressOf(*totals), columns});
    }
    if (fault_words) fault_words->Launched(state.device());
    faults = std::move(fault_words);
    memory.KeepBorrowed({launch.buffers.data(), launch.buffers.size()});
    return report;
  }

  std::string Source() const override {
    const Variant variant = kernel_->scalar ? Variant::kSerial : Variant::kAligned;
    return EmitPtx(ArchitectureOf(CurrentDeviceState().device()),
                   [&](Gpu& gpu) { EmitKernel(gpu, *kernel_, layout_, variant); });
  }

 private:
  Variant VariantFor(const Launch& launch) const {
    if (kernel_->scalar || (launch.deterministic && layout_.depends_on_order)) {
      return Variant::kSerial;
    }
    const auto is_aligned = [](const Buffer* buffer) {
      return AddressOf(*buffer) % kVectorAlignment == 0;
    };
    return !layout_.has_vectors || std::ranges::all_of(launch.buffers, is_aligned)
               ? Variant::kAligned
               : Variant::kUnaligned;
  }

  const Code& GetCode(Device& device, Variant variant, LaunchReport& report) {
    const std::lock_guard lock(mutex_);
    for (const std::unique_ptr<const Code>& code : codes_) {
      if (code->device == &device && code->variant == variant) return *code;
    }
    const auto [high, low] = Fingerprint(*kernel_);
    Code code = {&device, variant};
    code.module = std::make_shared<const Module>(
        device, absl::StrCat("kernel ", high, " ", low, " ", static_cast<int>(variant)),
        [&](Gpu& gpu) { EmitKernel(gpu, *kernel_, layout_, variant); });
    report = code.module->origin();
    code.main = code.module->EntryPoint(kMainEntry);
    if (variant != Variant::kSerial) {
      if (!layout_.reductions.empty()) code.finish = code.module->EntryPoint(kFinishEntry);
      const ContextScope scope(device);
      int blocks = 0;
      int threads = 0;
      // Larger blocks would hold their place for the slowest of more warps.
      TRACEJIT_CUDA_CALL(cuOccupancyMaxPotentialBlockSize, &blocks, &threads, code.main, nullptr,
                         /*dynamicSMemSize=*/0, /*blockSizeLimit=*/kBlockSize);
      code.occupancy = {static_cast<uint32_t>(threads),
                        static_cast<uint32_t>(device.info().multiprocessors)};
    }
    return *codes_.emplace_back(std::make_unique<const Code>(std::move(code)));
  }

  std::shared_ptr<const Kernel> kernel_;
  LaunchLayout layout_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<const Code>> codes_;
};

}  // namespace

std::shared_ptr<AsyncExecutable> MakeExecutable(std::shared_ptr<const Kernel> kernel) {
  return std::make_shared<CudaExecutable>(std::move(kernel));
}

}  // namespace tracejit::cuda
