// Emits the pieces of a body that is cut, with the loads and stores that hand values over.

#ifndef BACKENDS_CPU_COMPILER_PIECE_EMITTER_H_
#define BACKENDS_CPU_COMPILER_PIECE_EMITTER_H_

#include <set>

#include "backends/cpu/compiler/host_target.h"
#include "backends/cpu/compiler/layout.h"
#include "backends/llvm/emitter.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

class PieceEmitter {
 public:
  PieceEmitter(const HostModule& module, const Kernel& body, const BodyLayout& body_layout,
               HostTarget& target, codegen::Emitter& emitter);

  // Defines `function`, which takes the KernelCall, the group's first lane or for a function its
  // row of slots, the frame that has the lanes, and the set of packets to run, which is not empty.
  void Emit(const Piece& piece, llvm::Function* function);

 private:
  // The cells of one packet.
  struct Cells {
    llvm::Value* address;
    Port kind;
  };

  void EmitPacket(llvm::Value* number);
  void EmitInstruction(ValueId id);
  // The variables with slots that the piece's loops set. They get registers.
  std::set<ValueId> FindLoopVariables() const;

  bool HasSlot(ValueId id) const { return body_layout_.handovers.homes[id] == id; }
  bool IsCutCall(uint64_t port) const;
  Cells SlotOf(ValueId source);
  Cells PortCells(uint32_t position, const Instruction& in);
  codegen::Packet Read(const Cells& cells);
  void Write(const Cells& cells, const codegen::Packet& value);
  void Import(ValueId operand, bool early);
  void Export(ValueId id);

  const Kernel& kernel_;
  const CodeLayout& layout_;
  const BodyLayout& body_layout_;
  codegen::Builder& b_;
  HostTarget& target_;
  codegen::Emitter& emitter_;

  Piece piece_;
  std::set<ValueId> loop_variables_;
  llvm::Value* frame_ = nullptr;
  llvm::Value* number_ = nullptr;  // Of the packet in its group, as an i64.
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_PIECE_EMITTER_H_
