// The handlers that work on whole tiles. Get them with TableFor<VectorHandlers>().

#ifndef BACKENDS_CPU_INTERPRETER_VECTOR_HANDLERS_H_
#define BACKENDS_CPU_INTERPRETER_VECTOR_HANDLERS_H_

#include <array>

#include "backends/cpu/interpreter/bytecode.h"
#include "backends/cpu/simd/instruction_set.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::cpu::interpreter {

// Commands have the operands of their instructions, in the same order. An entry is null if no valid
// kernel needs it.
struct VectorHandlers {
  using ByType = std::array<Handler, kTypeCount>;

  // By the type of the operands, or of the last two for kSelect. Conversions are not here.
  std::array<ByType, kOpCount> primitive = {};
  std::array<ByType, kTypeCount> cast = {};  // [to][from]
  // `out` is a tile that lasts from block to block, and `imm` counts the kReduce buffers before it.
  std::array<ByType, static_cast<int>(ReduceOp::kOr) + 1> reduce = {};
  ByType copy = {};
  ByType argument = {};
  ByType uniform_load = {};
  ByType lane_max = {};
  // Scratch accesses with a uniform index and varying values.
  ByType row_load = {};
  ByType row_store = {};
  Handler lane = nullptr;
  Handler any = nullptr;
};

}  // namespace tracejit::cpu::interpreter

#endif  // BACKENDS_CPU_INTERPRETER_VECTOR_HANDLERS_H_
