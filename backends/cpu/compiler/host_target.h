// How a kernel's instructions reach the launch, memory and other lanes on the CPU.

#ifndef BACKENDS_CPU_COMPILER_HOST_TARGET_H_
#define BACKENDS_CPU_COMPILER_HOST_TARGET_H_

#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "backends/cpu/compiler/lane_memory.h"
#include "backends/cpu/compiler/layout.h"
#include "backends/cpu/compiler/run_emitter.h"
#include "backends/llvm/builder.h"
#include "backends/llvm/emitter.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// What the code of a kernel and of its functions shares.
struct HostModule {
  const Kernel& kernel;
  const CodeLayout& layout;
  codegen::Builder& builder;
  // If a function needs it: the slot table, and its address in the module.
  std::vector<uint32_t> slot_table;
  llvm::Value* slot_table_address = nullptr;
  std::vector<codegen::Callee> callees;  // Those that have been emitted.
};

// Where the current packet is. What does not apply is null.
struct PacketPlace {
  llvm::Value* start = nullptr;  // In the kernel's own code: the i64 index of its first lane.
  // In a piece: the frame that has its slots and scratch arrays, and its i64 position there.
  llvm::Value* frame = nullptr;
  llvm::Value* lane_in_group = nullptr;
  bool is_interior = false;  // See backends/cpu/compiler/interior.h.
};

// For a kernel's own code, or for one of its functions.
class HostTarget : public codegen::Target {
 public:
  HostTarget(const HostModule& module, const Kernel& body, const BodyLayout& body_layout);

  bool is_function() const { return &kernel_ != &module_.kernel; }

  // Starts on the builder's function. Its first parameter is the KernelCall, and for a function or
  // a piece of one, the second is the address of its row in the slot table. `streaming` is the i1
  // that asks for non-temporal stores, or null.
  void BeginFunction(llvm::Value* streaming);
  void set_packet(PacketPlace place) {
    packet_ = place;
    runs_.Reset();
  }

  // Emits `load` in the entry block, once for each base and position.
  llvm::Value* AtEntry(llvm::Value* base, size_t position, llvm::function_ref<llvm::Value*()> load);
  // A member of the KernelCall, which is read once for the function.
  llvm::Value* Field(size_t offset, llvm::Type* type);
  llvm::Value* FrameAddress(size_t offset);

  // These surround a call.
  void ResetReports();
  void PublishReports();

  // Before the packets of a chunk, or of a group that has several chunks.
  void ResetAccumulators();
  // After them, for the chunk that has the i64 `lane`. `partials` is where its results go.
  void WritePartials(llvm::Value* lane, llvm::Value* partials);

  codegen::Packet Emit(const Instruction& in, const codegen::Operands& operands) override;
  llvm::Value* Interrupted() override;
  codegen::Packet CallContext(uint32_t call) override;
  codegen::RegisterLimits register_limits() const override;
  llvm::Value* PortCell(size_t position) override;

 private:
  using PartOperands = std::array<llvm::Value*, 4>;

  // An i32 of the row in the slot table.
  llvm::Value* Column(uint32_t column);
  // A buffer slot's element of the array that the KernelCall's member at `field` points to.
  llvm::Value* TableEntry(size_t field, uint32_t slot, llvm::Type* type);
  llvm::Value* LaneAddress(size_t field, const Instruction& in, uint32_t part);
  llvm::Value* LaneIndices(uint32_t part);
  IndexedAccess BufferAccess(const Instruction& in, llvm::Value* index, llvm::Value* mask);

  llvm::Value* AccumulatorsOf(size_t slot, llvm::Value* lane);

  llvm::Value* EmitAcrossLanes(ReduceOp op, Type type, const codegen::Packet& packet);
  void EmitStore(const Instruction& in, const codegen::Packet& value);
  llvm::Value* EmitPart(const Instruction& in, const PartOperands& operands, uint32_t part);
  // Of the part's first element in row 0 of the instruction's scratch array.
  llvm::Value* ScratchAddress(const Instruction& in, uint32_t part);
  void EmitExternal(const Instruction& in, llvm::Value* address);
  llvm::Value* EmitScratch(const Instruction& in, llvm::Value* value, llvm::Value* index,
                           llvm::Value* mask, uint32_t part);
  // In host_target_products.cc: kVectorIn, kVectorOut, kMatVec and kOuterAdd.
  codegen::Packet EmitProduct(const Instruction& in, const codegen::Operands& operands);
  void EmitReport(const Instruction& in, const PartOperands& operands);
  // `mask` is empty if the mark has none.
  void EmitMark(uint64_t section, const codegen::Packet& mask);
  void EmitReduce(const Instruction& in, llvm::Value* value, uint32_t part);
  uint32_t accumulator_count() const;

  const HostModule& module_;
  const Kernel& kernel_;
  const CodeLayout& layout_;
  const BodyLayout& body_layout_;
  codegen::Builder& b_;
  LaneMemory memory_;
  RunEmitter runs_;
  llvm::Value* streaming_ = nullptr;
  PacketPlace packet_;
  // The end of the function's entry block, and what is loaded there, by base and position.
  llvm::Instruction* entry_end_ = nullptr;
  std::map<std::pair<llvm::Value*, size_t>, llvm::Value*> loaded_;
  // For each buffer slot, the cells of the accumulators that stay in registers.
  std::vector<codegen::Packet> accumulators_;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_HOST_TARGET_H_
