// How a kernel's instructions reach the launch, memory and other lanes on the CPU.

#ifndef BACKENDS_CPU_COMPILER_HOST_TARGET_H_
#define BACKENDS_CPU_COMPILER_HOST_TARGET_H_

#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "backends/cpu/compiler/lane_memory.h"
#include "backends/cpu/compiler/layout.h"
#include "backends/llvm/builder.h"
#include "backends/llvm/emitter.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

class HostTarget : public codegen::Target {
 public:
  HostTarget(const Kernel& kernel, const Layout& layout, codegen::Builder& builder);

  // Starts on the builder's function, whose first parameter is the KernelCall. `streaming` is the
  // i1 that asks for non-temporal stores, or null.
  void BeginFunction(llvm::Value* streaming);
  // The i64 index of the packet's first lane.
  void set_packet_start(llvm::Value* lane) { packet_start_ = lane; }

  // A member of the KernelCall, which is read once for the function.
  llvm::Value* Field(size_t offset, llvm::Type* type);
  llvm::Value* FrameAddress(size_t offset);

  // These surround a call.
  void ResetReports();
  void PublishReports();

  // These surround the packets of a chunk. `partials` is where the chunk's go.
  void ResetAccumulators();
  void WritePartials(llvm::Value* partials);

  codegen::Packet Emit(const Instruction& in, const codegen::Operands& operands) override;
  llvm::Value* Interrupted() override;

 private:
  using PartOperands = std::array<llvm::Value*, 4>;

  llvm::Value* LoadAtEntry(llvm::Value* base, size_t offset, llvm::Type* type);
  // An element of the array that the KernelCall's member at `field` points to.
  llvm::Value* TableEntry(size_t field, size_t position, llvm::Type* type);
  llvm::Value* LaneAddress(size_t field, const Instruction& in, uint32_t part);
  llvm::Value* LaneIndices(uint32_t part);
  Access BufferAccess(const Instruction& in, llvm::Value* index, llvm::Value* mask);

  llvm::Value* EmitAcrossLanes(ReduceOp op, Type type, const codegen::Packet& packet);
  void EmitStore(const Instruction& in, const codegen::Packet& value);
  llvm::Value* EmitPart(const Instruction& in, const PartOperands& operands, uint32_t part);
  llvm::Value* EmitScratch(const Instruction& in, llvm::Value* value, llvm::Value* index,
                           llvm::Value* mask, uint32_t part);
  void EmitReduce(const Instruction& in, llvm::Value* value, uint32_t part);
  uint32_t accumulator_count() const;

  const Kernel& kernel_;
  const Layout& layout_;
  codegen::Builder& b_;
  LaneMemory memory_;
  llvm::Value* streaming_ = nullptr;
  llvm::Value* packet_start_ = nullptr;
  // The end of the function's entry block, and what is loaded there, by base and offset.
  llvm::Instruction* entry_end_ = nullptr;
  std::map<std::pair<llvm::Value*, size_t>, llvm::Value*> loaded_;
  // For each buffer slot, the cells of the accumulators that stay in registers.
  std::vector<codegen::Packet> accumulators_;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_HOST_TARGET_H_
