// Memory as one kernel launch sees it, with every access checked.

#ifndef TESTS_CUDA_DRIVER_PTX_KERNEL_MEMORY_H_
#define TESTS_CUDA_DRIVER_PTX_KERNEL_MEMORY_H_

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "tests/cuda_driver/ptx/program.h"
#include "tests/cuda_driver/ptx/warp.h"

namespace cuda_stand_in {

// A range of addresses and the bytes behind it.
struct Mapping {
  uint64_t address = 0;
  uint64_t size = 0;
  uint8_t* bytes = nullptr;

  bool Holds(uint64_t first, uint64_t count) const {
    return first - address < size && count <= size - (first - address);
  }
};

// Gives the allocation that holds `size` bytes at `address`, or throws a Fault.
using FindGlobal = std::function<Mapping(uint64_t address, uint64_t size)>;

// Where a space starts among generic addresses. Global and constant addresses are generic already.
uint64_t WindowOf(Space space);
// The space that a generic address points into.
Space SpaceOf(uint64_t generic_address);

// The total size of the variables in `space` that a kernel and its callees use.
uint64_t BytesInSpace(const Program& program, const Function& kernel, Space space);

class KernelMemory {
 public:
  // `arguments` holds the kernel's parameters back to back, without padding.
  KernelMemory(const Program& program, const Function& kernel, std::span<const uint8_t> arguments,
               uint64_t dynamic_shared_bytes, FindGlobal find_global);

  // These make the contents of shared and of local memory undefined.
  void StartBlock();
  void StartWarp(Warp& warp) const;

  // Earlier accesses to shared memory no longer race with later ones of the block, or of the warp.
  void OrderBlock() { block_ordered_at_ = ++clock_; }
  void OrderWarp(const Warp& warp) { warp_ordered_at_[warp.first_thread / kWarpSize] = ++clock_; }

  // Each throws a Fault if the access is misaligned, out of bounds or in the wrong space; if it
  // races in shared memory; or if a .nc load reads what this launch wrote.
  void Load(const Instruction& in, Warp& warp, int lane, uint64_t address, void* value, int size);
  void Store(const Instruction& in, Warp& warp, int lane, uint64_t address, const void* value,
             int size);

  // Passes an argument or a result between two call variables.
  void CopyVariable(Warp& warp, LaneMask lanes, const Variable& from, const Variable& to);

 private:
  struct Region {
    Mapping mapping;  // No bytes if each thread has its own.
    Space space;
    uint64_t offset;  // Among the shared or the private bytes.
  };
  struct Location {
    uint8_t* bytes;
    Space space;
  };
  struct Touch {
    uint32_t time = 0;
    uint16_t thread = 0;
    bool ordered = false;
  };
  // Two readers are kept, so that a thread's own read does not hide another's.
  struct History {
    Touch write, read, other_read;
  };

  const Region* FindRegion(uint64_t address) const;
  Location Locate(const Instruction& in, Warp& warp, int lane, uint64_t address, int size,
                  bool writes);
  void CheckRace(const Touch& earlier, const Touch& now) const;
  std::vector<bool>& WrittenBytes();

  FindGlobal find_global_;
  Mapping last_global_;
  std::vector<Region> regions_;  // By ascending address.
  std::vector<uint8_t> arguments_;
  std::vector<uint8_t> shared_;
  std::vector<History> history_;
  uint64_t private_size_ = 0;

  bool tracks_writes_;
  std::unordered_map<uint64_t, std::vector<bool>> written_;  // By the address of the allocation.
  std::vector<bool>* last_written_ = nullptr;                // Of `last_global_`, or null.

  uint32_t clock_ = 0;
  uint32_t block_ordered_at_ = 0;
  std::array<uint32_t, 32> warp_ordered_at_{};
};

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_PTX_KERNEL_MEMORY_H_
