// The state that an instruction acts on.

#ifndef TESTS_CUDA_DRIVER_PTX_WARP_H_
#define TESTS_CUDA_DRIVER_PTX_WARP_H_

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "tests/cuda_driver/ptx/program.h"

namespace cuda_stand_in {

class KernelMemory;

struct BlockPlace {
  Dim3 grid_size{};
  Dim3 block_size{};
  Dim3 block_index{};
};

struct Warp {
  Row* rows = nullptr;  // Of the function that is running.
  const BlockPlace* place = nullptr;
  KernelMemory* memory = nullptr;
  uint32_t first_thread = 0;
  LaneMask carry = 0;
  std::vector<uint8_t> private_bytes;  // Local and call variables, lane after lane.

  // For the scheduler alone.
  std::vector<std::vector<Row>> frames;  // By function; empty until it is first entered.
  std::array<uint32_t, kWarpSize> next{};
  LaneMask live = 0;
  LaneMask at_collective = 0;
  LaneMask at_barrier = 0;
  int favoured_lane = 0;
};

inline LaneMask LaneBit(int lane) { return LaneMask{1} << lane; }

// The lanes of a mask in ascending order, for a range-based loop.
class Lanes {
 public:
  explicit Lanes(LaneMask mask) : mask_(mask) {}
  Lanes begin() const { return *this; }
  Lanes end() const { return Lanes(0); }
  int operator*() const { return std::countr_zero(mask_); }
  void operator++() { mask_ &= mask_ - 1; }
  bool operator==(const Lanes&) const = default;

 private:
  LaneMask mask_;
};

// The sources of an instruction in one lane.
struct Sources {
  uint64_t a, b, c, d;
};

// Executes an instruction whose result is `kFormula(instruction, sources)` in each lane.
template <auto kFormula>
void EachLane(const Instruction& instruction, Warp& warp, LaneMask lanes) {
  // A copy, which stores to the rows cannot alias.
  const Instruction in = instruction;
  Row* rows = warp.rows;
  for (const int lane : Lanes(lanes)) {
    const Sources sources{rows[in.sources[0]][lane], rows[in.sources[1]][lane],
                          rows[in.sources[2]][lane], rows[in.sources[3]][lane]};
    rows[in.destinations[0]][lane] = static_cast<uint64_t>(kFormula(in, sources)) & in.result_mask;
  }
}

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_PTX_WARP_H_
