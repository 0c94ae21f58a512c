// A kernel with products has packets of one tile, which it passes through the stage in its frame.

#include "backends/cpu/compiler/host_target.h"
#include "backends/cpu/products/products.h"
#include "backends/cpu/products/stage.h"

namespace tracejit::cpu {

using codegen::Packet;
using llvm::Value;

Packet HostTarget::EmitProduct(const Instruction& in, const codegen::Operands& operands) {
  const auto address = [&](size_t row, uint32_t part) {
    return FrameAddress(layout_.stage + row + sizeof(float) * part * layout_.lanes);
  };
  // LLVM spends quadratic time on reordering a run of stores, unless they are volatile.
  const auto store = [&](size_t row, const Packet& value) {
    for (uint32_t part = 0; part < layout_.parts; ++part) {
      memory_.Store(value[part], address(row, part))->setVolatile(true);
    }
  };
  Packet result;
  if (in.op == Op::kVectorIn) {
    store(StageOffset(in.imm), operands[0]);
  } else if (in.op == Op::kVectorOut) {
    for (uint32_t part = 0; part < layout_.parts; ++part) {
      result.push_back(memory_.Load(in.type, layout_.lanes, address(StageOffset(in.imm), part)));
    }
  } else {
    store(0, operands[1]);
    Value* lanes = b_.getInt32(0);
    for (uint32_t part = 0; part < layout_.parts; ++part) {
      Value* bits = b_.CreateZExt(b_.MaskBits(operands[2][part]), b_.getInt32Ty());
      lanes = b_.CreateOr(b_.CreateShl(bits, uint64_t{part} * layout_.lanes), lanes);
    }
    const llvm::FunctionCallee routine = b_.function()->getParent()->getOrInsertFunction(
        RoutineOf(in.op, in.type).name, b_.getVoidTy(), b_.getPtrTy(), b_.getInt32Ty(),
        b_.getInt64Ty(), b_.getInt32Ty(), b_.getPtrTy());
    Value* slot = is_function() ? Column(in.imm) : b_.getInt32(in.imm);
    b_.CreateCall(routine, {b_.function()->getArg(0), slot, operands[0][0], lanes, address(0, 0)})
        ->setDoesNotThrow();
  }
  return result;
}

}  // namespace tracejit::cpu
