#include "tests/cuda_driver/ptx/kernel_memory.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "tests/cuda_driver/fault.h"

namespace cuda_stand_in {
namespace {

// The windows lie where Linux maps nothing, below the addresses of device allocations.
constexpr uint64_t kWindowSize = uint64_t{1} << 32;
constexpr uint64_t kSharedWindow = 0x1f00'0000'0000;
constexpr uint64_t kLocalWindow = kSharedWindow + kWindowSize;
constexpr uint64_t kParamWindow = kLocalWindow + kWindowSize;

const char* NameOf(Space space) {
  return space == Space::kShared ? "shared" : space == Space::kLocal ? "local" : "parameter";
}

}  // namespace

uint64_t WindowOf(Space space) {
  switch (space) {
    case Space::kShared: return kSharedWindow;
    case Space::kLocal: return kLocalWindow;
    case Space::kParam: return kParamWindow;
    default: return 0;
  }
}

Space SpaceOf(uint64_t generic_address) {
  switch (generic_address & -kWindowSize) {
    case kSharedWindow: return Space::kShared;
    case kLocalWindow: return Space::kLocal;
    case kParamWindow: return Space::kParam;
    default: return Space::kGlobal;
  }
}

uint64_t BytesInSpace(const Program& program, const Function& kernel, Space space) {
  uint64_t total = 0;
  for (const uint32_t index : kernel.variables) {
    if (program.variables[index].space == space) total += program.variables[index].size;
  }
  return total;
}

KernelMemory::KernelMemory(const Program& program, const Function& kernel,
                           std::span<const uint8_t> arguments, uint64_t dynamic_shared_bytes,
                           FindGlobal find_global)
    : find_global_(std::move(find_global)),
      arguments_(arguments.begin(), arguments.end()),
      shared_(BytesInSpace(program, kernel, Space::kShared) + dynamic_shared_bytes),
      history_(shared_.size()),
      tracks_writes_(kernel.has_read_only_loads) {
  uint64_t shared_size = 0;
  uint64_t argument_size = 0;
  for (const uint32_t index : kernel.variables) {
    const Variable& variable = program.variables[index];
    const bool is_shared = variable.space == Space::kShared;
    uint64_t& used = is_shared                   ? shared_size
                     : variable.kernel_parameter ? argument_size
                                                 : private_size_;
    uint8_t* bytes = is_shared                   ? shared_.data() + used
                     : variable.kernel_parameter ? arguments_.data() + used
                                                 : nullptr;
    regions_.push_back({{variable.address, variable.size, bytes}, variable.space, used});
    used += variable.size;
  }
  regions_.push_back({{kDynamicSharedAddress, dynamic_shared_bytes, shared_.data() + shared_size},
                      Space::kShared,
                      shared_size});
}

void KernelMemory::StartBlock() {
  std::fill(shared_.begin(), shared_.end(), kPoisonByte);
  OrderBlock();
}

void KernelMemory::StartWarp(Warp& warp) const {
  warp.private_bytes.assign(private_size_ * kWarpSize, kPoisonByte);
}

const KernelMemory::Region* KernelMemory::FindRegion(uint64_t address) const {
  const auto after = std::partition_point(regions_.begin(), regions_.end(), [&](const Region& r) {
    return r.mapping.address <= address;
  });
  return after == regions_.begin() ? nullptr : &after[-1];
}

KernelMemory::Location KernelMemory::Locate(const Instruction& in, Warp& warp, int lane,
                                            uint64_t address, int size, bool writes) {
  if ((address & (size - 1)) != 0) {
    Fail(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned access of ", size, " bytes at ", Hex(address));
  }
  Space space = in.space;
  if (space == Space::kGeneric) {
    space = SpaceOf(address);
    address -= WindowOf(space);
  }
  if (space == Space::kGlobal || space == Space::kConst) {
    if (!last_global_.Holds(address, size)) {
      last_global_ = find_global_(address, size);
      last_written_ = nullptr;
    }
    return {last_global_.bytes + (address - last_global_.address), Space::kGlobal};
  }
  const Region* region = FindRegion(address);
  if (region == nullptr || region->space != space || !region->mapping.Holds(address, size)) {
    Fail(CUDA_ERROR_ILLEGAL_ADDRESS, size, " bytes at ", Hex(address), " are outside every ",
         NameOf(space), " variable");
  }
  uint8_t* bytes = region->mapping.bytes;
  if (bytes == nullptr) {
    bytes = warp.private_bytes.data() + lane * private_size_ + region->offset;
  } else if (writes && space == Space::kParam) {
    Fail(CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel's parameters are read-only");
  }
  return {bytes + (address - region->mapping.address), space};
}

void KernelMemory::CheckRace(const Touch& earlier, const Touch& now) const {
  if (earlier.time < block_ordered_at_ || earlier.thread == now.thread) return;
  if (earlier.ordered && now.ordered) return;
  const int warp = now.thread / kWarpSize;
  if (earlier.thread / kWarpSize == warp && earlier.time < warp_ordered_at_[warp]) return;
  Fail(CUDA_ERROR_LAUNCH_FAILED, "threads ", earlier.thread, " and ", now.thread,
       " race in shared memory, with no barrier between them");
}

std::vector<bool>& KernelMemory::WrittenBytes() {
  if (last_written_ == nullptr) last_written_ = &written_[last_global_.address];
  return *last_written_;
}

void KernelMemory::Load(const Instruction& in, Warp& warp, int lane, uint64_t address, void* value,
                        int size) {
  const auto [bytes, space] = Locate(in, warp, lane, address, size, /*writes=*/false);
  if (space == Space::kShared) {
    const Touch now{clock_, static_cast<uint16_t>(warp.first_thread + lane), in.ordered};
    for (History& history : std::span(history_).subspan(bytes - shared_.data(), size)) {
      CheckRace(history.write, now);
      if (history.read.thread != now.thread) history.other_read = history.read;
      history.read = now;
    }
  } else if (in.read_only && !WrittenBytes().empty()) {
    const auto first = WrittenBytes().begin() + (bytes - last_global_.bytes);
    if (std::find(first, first + size, true) != first + size) {
      Fail(CUDA_ERROR_LAUNCH_FAILED, "a .nc load reads ", Hex(address),
           ", which this launch wrote");
    }
  }
  std::memcpy(value, bytes, size);
}

void KernelMemory::Store(const Instruction& in, Warp& warp, int lane, uint64_t address,
                         const void* value, int size) {
  const auto [bytes, space] = Locate(in, warp, lane, address, size, /*writes=*/true);
  if (space == Space::kShared) {
    const Touch now{clock_, static_cast<uint16_t>(warp.first_thread + lane), in.ordered};
    // Threads that all write one value agree on the outcome.
    const bool changes = std::memcmp(bytes, value, size) != 0;
    for (History& history : std::span(history_).subspan(bytes - shared_.data(), size)) {
      if (changes) {
        for (const Touch& earlier : {history.write, history.read, history.other_read}) {
          CheckRace(earlier, now);
        }
      }
      history.write = now;
    }
  } else if (space == Space::kGlobal && tracks_writes_) {
    WrittenBytes().resize(last_global_.size);
    std::fill_n(WrittenBytes().begin() + (bytes - last_global_.bytes), size, true);
  }
  std::memcpy(bytes, value, size);
}

void KernelMemory::CopyVariable(Warp& warp, LaneMask lanes, const Variable& from,
                                const Variable& to) {
  const uint64_t source = FindRegion(from.address)->offset;
  const uint64_t target = FindRegion(to.address)->offset;
  for (const int lane : Lanes(lanes)) {
    uint8_t* bytes = warp.private_bytes.data() + lane * private_size_;
    std::memmove(bytes + target, bytes + source, to.size);
  }
}

}  // namespace cuda_stand_in
