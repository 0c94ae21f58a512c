// The part of code generation that all targets share: arithmetic, variables, control flow and
// calls.

#ifndef BACKENDS_LLVM_EMITTER_H_
#define BACKENDS_LLVM_EMITTER_H_

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "backends/llvm/builder.h"
#include "ir/kernel/kernel.h"
#include "llvm/ADT/SmallVector.h"

namespace tracejit::codegen {

// How a packet is held: in `parts` vectors of `lanes` each. One lane is a plain scalar.
struct PacketShape {
  uint32_t lanes = 1;
  uint32_t parts = 1;
  // Masks are combined, and cross blocks, as the signs of 32-bit lanes. Without mask registers LLVM
  // would pack them into narrow ones.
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

// 32-bit lanes whose signs are those of a vector of masks.
Value* SignsOf(Builder& builder, Value* mask);

// How many parts of its parameters a function takes as arguments, and of its results it returns.
struct RegisterLimits {
  size_t parameters = SIZE_MAX;
  size_t results = SIZE_MAX;
};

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

  // The first arguments for Kernel::calls[call], by which the function reaches memory.
  virtual Packet CallContext(uint32_t call) = 0;
  virtual RegisterLimits register_limits() const = 0;
  // Memory for a part that is past those limits, counted from 0. All calls share these cells.
  virtual Value* PortCell(size_t position) = 0;
};

// What the callers of a function need to know about its code.
struct Callee {
  llvm::Function* code = nullptr;
  // For each port, the number of parts before it. A parameter that is never read is not passed.
  std::vector<std::optional<uint32_t>> parameters;
  std::vector<uint32_t> results;
};

// Emits a kernel or one of its functions. The user feeds instructions in order, and for a kernel
// provides the entry point and the loop over packets.
class Emitter {
 public:
  // `callees` has the functions that were emitted before, with the same shape.
  Emitter(const Kernel& kernel, PacketShape shape, Builder& builder, Target& target,
          llvm::ArrayRef<Callee> callees);

  // `context` has the types of Target::CallContext().
  const Callee& DeclareFunction(llvm::ArrayRef<llvm::Type*> context);
  // After Builder::Define() and the instructions. Where there are port cells, each kParameter must
  // come before any call.
  void EndFunction();

  // Emits an instruction at the builder's position.
  void Emit(ValueId id);

  // The rest is for a user that cuts the code into pieces.

  // A variable's packet holds the addresses of its cells.
  Packet Get(ValueId id);
  void Define(ValueId id, Packet packet);

  // A cell is memory for one part of a value or a variable.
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
  struct OpenBlock {
    llvm::BasicBlock* head = nullptr;
    llvm::BasicBlock* end = nullptr;
  };

  Port KindOf(ValueId id) const { return {kernel_.code[id].type, kernel_.code[id].uniform}; }
  uint32_t PartCount(Port kind) const { return kind.uniform ? 1 : shape_.parts; }
  uint32_t PartCount(ValueId id) const { return PartCount(KindOf(id)); }
  bool IsWideMask(Port kind) const;
  llvm::Type* CellType(ValueId id) { return CellType(KindOf(id)); }
  llvm::Type* CellType(Port kind);

  // The form in which a part enters or leaves a function.
  llvm::Type* PassedType(Port kind);
  Value* ToPassed(Port kind, Value* part);
  Value* FromPassed(Port kind, Value* passed);
  void Send(ValueId id, const Packet& value, size_t limit);
  Packet Receive(ValueId id, uint32_t first, size_t limit,
                 llvm::function_ref<Value*(uint32_t)> in_register);
  void EmitCall(uint32_t call);
  Packet EmitParameter(ValueId id);
  Packet EmitResult(ValueId id);
  const Callee& CalleeOf(uint32_t call) const { return callees_[kernel_.calls[call].function]; }

  Value* EmitSplat(ValueId id, Value* scalar);
  Packet EmitElementwise(ValueId id, const Operands& operands);
  void EmitControl(const Instruction& in, const Packet& condition);

  const Kernel& kernel_;
  PacketShape shape_;
  Builder& builder_;
  Target& target_;
  llvm::ArrayRef<Callee> callees_;
  std::vector<Definition> definitions_;
  std::vector<OpenBlock> open_;
  Callee self_;
  size_t context_size_ = 0;
  // For the next call or for the return: the parts in registers, and the number in cells.
  Packet outgoing_;
  size_t outgoing_cells_ = 0;
  Value* last_call_ = nullptr;
};

}  // namespace tracejit::codegen

#endif  // BACKENDS_LLVM_EMITTER_H_
