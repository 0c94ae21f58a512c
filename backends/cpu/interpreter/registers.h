// Hands out the interpreter's registers for one kernel or function.

#ifndef BACKENDS_CPU_INTERPRETER_REGISTERS_H_
#define BACKENDS_CPU_INTERPRETER_REGISTERS_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "backends/cpu/interpreter/bytecode.h"
#include "ir/base/type.h"

namespace tracejit::cpu::interpreter {

constexpr size_t WholeLines(size_t bytes) {
  return (bytes + sizeof(CacheLine) - 1) / sizeof(CacheLine) * sizeof(CacheLine);
}

// Until the block has a size, a varying register's offset counts the bytes of one lane.
class Registers {
 public:
  // Keeps clear of the registers of `callee`. It must come before the first use.
  void StartAfter(const Registers& callee) {
    uniform_bytes_ = std::max(uniform_bytes_, callee.uniform_bytes_);
    lane_bytes_ = std::max(lane_bytes_, callee.lane_bytes_);
  }

  // Never used before.
  Operand Fresh(size_t size, bool uniform) {
    size_t& end = uniform ? uniform_bytes_ : lane_bytes_;
    const Operand fresh = {.offset = static_cast<uint32_t>(end),
                           .stride = uniform ? 0 : static_cast<uint32_t>(size * kTile),
                           .base = uniform ? kUniformRegisters : kVaryingRegisters};
    end += uniform ? WholeLines(size * kTile) : size;
    return fresh;
  }

  // Prefers the one released last, which is still in the cache.
  Operand Acquire(size_t size, bool uniform) {
    std::vector<Operand>& free = FreeList(size, uniform);
    if (free.empty()) return Fresh(size, uniform);
    const Operand reused = free.back();
    free.pop_back();
    return reused;
  }

  void Release(size_t size, Operand used) { FreeList(size, used.is_uniform()).push_back(used); }

  size_t uniform_bytes() const { return uniform_bytes_; }
  size_t lane_bytes() const { return lane_bytes_; }

 private:
  // A result may share the register of an operand, so sizes must not mix.
  std::vector<Operand>& FreeList(size_t size, bool uniform) {
    return free_[uniform ? 1 : 0][size - 1];
  }

  std::array<std::array<std::vector<Operand>, sizeof(Bits)>, 2> free_;
  size_t uniform_bytes_ = 0;
  size_t lane_bytes_ = 0;
};

}  // namespace tracejit::cpu::interpreter

#endif  // BACKENDS_CPU_INTERPRETER_REGISTERS_H_
