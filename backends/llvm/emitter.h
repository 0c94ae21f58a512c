// The part of code generation that all targets share: arithmetic, variables and control flow.

#ifndef BACKENDS_LLVM_EMITTER_H_
#define BACKENDS_LLVM_EMITTER_H_

#include <array>
#include <cstdint>
#include <vector>

#include "backends/llvm/builder.h"
#include "ir/kernel/kernel.h"
#include "llvm/ADT/SmallVector.h"

namespace tracejit::codegen {

// How a packet is held: in `parts` vectors of `lanes` each. One lane is a plain scalar.
struct PacketShape {
  uint32_t lanes = 1;
  uint32_t parts = 1;
  // Masks cross blocks as 32-bit lanes. Without mask registers LLVM would pack them into bytes.
  bool wide_masks = false;

  uint32_t size() const { return lanes * parts; }
};

// A kernel's value: one scalar if it is uniform, and else its parts, lowest lanes first.
using Packet = llvm::SmallVector<Value*, 4>;
// A missing operand is empty.
using Operands = std::array<Packet, 4>;

// Part `part` of a varying value, or the whole of a uniform one.
inline Value* Part(const Packet& packet, size_t part) {
  return packet[packet.size() == 1 ? 0 : part];
}

// What differs between a CPU and a GPU.
class Target {
 public:
  virtual ~Target() = default;

  // Emits an instruction that involves the launch, memory or other lanes: kArgument, kLane, kValid,
  // kAny, kLaneMax, kLoad, kStore, kGather, kScatter, kAtomic, kReduce, kReport, kScratchLoad or
  // kScratchStore. The result is empty if it has none.
  virtual Packet Emit(const Instruction& instruction, const Operands& operands) = 0;

  // Whether loops must end now, or null if they never must.
  virtual Value* Interrupted() = 0;
};

// The caller provides the function and the loop over packets, and feeds instructions in order.
class Emitter {
 public:
  Emitter(const Kernel& kernel, PacketShape shape, Builder& builder, Target& target);

  // Emits an instruction at the builder's position.
  void Emit(ValueId id);

  // The rest is for a caller that spreads a kernel over functions.

  // A variable's packet holds the addresses of its cells.
  Packet Get(ValueId id);
  void Define(ValueId id, Packet packet);

  // A cell is memory for one part of a value or a variable.
  uint32_t PartCount(ValueId id) const { return kernel_.code[id].uniform ? 1 : shape_.parts; }
  llvm::Type* CellType(ValueId id);
  Packet NewCells(ValueId id);
  Packet ReadCells(ValueId id, const Packet& cells);
  void WriteCells(ValueId id, const Packet& cells, const Packet& value);

 private:
  struct Definition {
    Packet packet;
    Packet widened;  // Of a wide mask, for use outside of `block`.
    llvm::BasicBlock* block = nullptr;
  };

  // An open kIf or kRepeat.
  struct Region {
    llvm::BasicBlock* head = nullptr;
    llvm::BasicBlock* end = nullptr;
  };

  bool IsWideMask(ValueId id) const;
  Packet EmitElementwise(ValueId id, const Operands& operands);
  void EmitControl(Op op, const Packet& condition);

  const Kernel& kernel_;
  PacketShape shape_;
  Builder& builder_;
  Target& target_;
  std::vector<Definition> definitions_;
  std::vector<Region> regions_;
};

}  // namespace tracejit::codegen

#endif  // BACKENDS_LLVM_EMITTER_H_
