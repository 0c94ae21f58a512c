// A kernel: the straight, structured code that a backend runs once for each packet of lanes.
//
// A packet is any run of consecutive lanes that the backend likes: a SIMD vector, an interpreter's
// block, or one GPU thread. Races between lanes aside, a lane's results never depend on which other
// lanes are in its packet.
//
// Instruction i defines value i. A value is uniform (one for the packet) or varying (one for each
// lane). The operands of a primitive op are all as uniform as its result, except that kSelect may
// have a uniform mask; kSplat makes a uniform value varying. A value defined inside kIf or kRepeat
// is not used after its end. Lanes past the launch's width, and lanes that a mask turns off,
// compute with arbitrary values, so nothing may trap. Float16 appears only in memory, in variables,
// in kSelect, kSplat and kBitcast, and in kCast to or from Float32.
//
// Besides the primitives and the approximations of ir/base/op.h, with `imm` in brackets and every
// index a UInt32:
//
//   kLiteral[bits]              Uniform.
//   kArgument[slot]             Uniform: the launch's scalar argument.
//   kLane                       The lane's index.
//   kValid                      Whether the lane's index is below the launch's width.
//   kSplat(uniform)             Varying.
//   kAny(mask)                  Uniform: whether a lane of the packet is true.
//   kLaneMax(int)               Uniform: the packet's largest value.
//   kLoad[buffer]               The lane's element, or element 0 if uniform.
//   kStore[buffer](value)       Writes the lane's element. It may write the padding.
//   kGather[buffer](index, mask)
//       The element, or zero where the mask is false. Active indices are in range. Both operands
//       are as uniform as the result. With kStructured in `mode`, the indices of a packet are often
//       consecutive or equal, which is worth a test at run time.
//   kScatter[buffer](value, index, mask)
//       Combines by ReduceOp `mode & ~kStructured`. The index may be uniform when the others vary.
//       Within a packet, higher lanes write later.
//   kAtomic[buffer](value, index, mask[, expected])
//       Applies AtomicOp `mode` and gives the old element, or zero where the mask is false. The
//       index may be uniform. Lower lanes of a packet go first. Comparison is by bits.
//       On CUDA, an exchange may also take what has been added to a buffer of kCombine so far.
//   kReduce[buffer](value)
//       Combines the values of all lanes by ReduceOp `mode`, into element 0, in an order that
//       depends on the kernel and the width alone. Invalid lanes hold the identity. Never Float16,
//       and never inside kIf or kRepeat.
//   kReport[site](index, mask[, size])
//       Records the index of a lane whose mask is true, which is rare. In a function it has a
//       uniform size, and records `size << 32 | index`.
//   kMark[section]([mask])
//       For a profile: the instructions from here on belong to that section. With a mask, it also
//       counts the packet's lanes, and those of them that are true. It changes no result.
//   kVariable                   A mutable cell, uniform or varying, that is set before it is read.
//   kGet(variable), kSet(variable, value)
//   kScratchLoad[array](index, mask), kScratchStore[array](value, index, mask)
//       Access the lane's private array. The value and the mask are varying and the index may be
//       uniform. Active indices are in range, and a uniform one always is. Loads give zero where
//       the mask is false. The mask may be kNoValue: all lanes.
//   kExternal[array](address)
//       Runs the External at a uniform UInt64 address on the packet's rows of a UInt32 scratch
//       array (ir/base/external.h). Only on the CPU.
//   kIf(uniform) ... kEndIf     With the mode kRare, few packets enter it.
//   kRepeat ... kBreakUnless(uniform) ... kEndRepeat
//       kBreakUnless is directly in its loop, exactly once, and also leaves it on an interrupt.
//   kPass[port](value) ... kCall[call] kResult[port] ...
//       Runs a function for the packet. A kPass for each of its parameters comes directly before
//       the kCall, in order, and a kResult for each result that is used directly after it, in
//       order. Each is as uniform as its Port. Calls are never before `body_start`.
//   kVectorIn[position](value) ... kMatVec[buffer](shape, offset, mask) kVectorOut[position] ...
//   kVectorIn[position](value) ... kOuterAdd[buffer](shape, offset, mask)
//       The products of ir/registry/node.h, on the CPU alone and never in a `scalar` kernel.
//       `shape` is a kLiteral with a packed MatrixShape, and the rest is varying. A kVectorIn for
//       each Float32 element of the operands comes directly before the product, in order, and a
//       kVectorOut for each result that is used directly after it, in order. The positions of
//       the results follow those of the operands. The buffer may be of
//       Float16. A result is a chain of kFma from zero, in the order of the vector's elements.
//
// A function is a Kernel too, with buffer slots, scratch arrays and sites of its own. All of its
// code runs in each call, so its `body_start` is 0. It has no kArgument, kLane, kValid, kLoad,
// kStore, kReduce or kAtomic, and is never recursive. It alone has:
//
//   kParameter[position]        What the caller passed. Outside of all blocks.
//   kReturn[position](value)    One for each result, in order, as its last instructions.
//
// In a `scalar` kernel the width is 1, and every value, variable and scratch array is uniform.

#ifndef IR_KERNEL_KERNEL_H_
#define IR_KERNEL_KERNEL_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit {

using ValueId = uint32_t;
inline constexpr ValueId kNoValue = ~ValueId{0};

inline constexpr uint8_t kStructured = 0x80;
inline constexpr uint8_t kRare = 1;

struct Instruction {
  Op op = Op::kLiteral;
  Type type = Type::kBool;  // Of the result, or else of the value that is written.
  bool uniform = false;     // Likewise.
  uint8_t mode = 0;
  std::array<ValueId, 4> operands = {kNoValue, kNoValue, kNoValue, kNoValue};
  uint64_t imm = 0;

  bool operator==(const Instruction&) const = default;
};

// How a kernel uses one of its buffers. Two slots share memory only if both are only read.
struct BufferUse {
  enum class Access : uint8_t {
    kLanes,    // Varying kLoad, and perhaps kGather.
    kRead,     // Uniform kLoad and kGather.
    kStore,    // kStore.
    kReduce,   // One kReduce.
    kCombine,  // kScatter by `op` alone, which is not kNone: workers may use private copies.
    kUpdate,   // Any mix of kGather, kScatter and kAtomic. A lane sees its own earlier writes.
  };

  Type type = Type::kBool;
  Access access = Access::kRead;
  ReduceOp op = ReduceOp::kNone;  // For kReduce and kCombine.

  bool operator==(const BufferUse&) const = default;
};

struct ScratchArray {
  Type type = Type::kBool;
  uint32_t length = 0;

  bool operator==(const ScratchArray&) const = default;
};

// A parameter or a result of a function.
struct Port {
  Type type = Type::kBool;
  bool uniform = false;

  bool operator==(const Port&) const = default;
};

// What a kCall runs. Several may share one.
struct CallSite {
  uint32_t function = 0;  // Among the outermost kernel's.
  // For each buffer slot and each site of the function, the caller's. The caller's BufferUse covers
  // the function's, and two of the function's slots are one only if both are only read.
  std::vector<uint32_t> buffers;
  std::vector<uint32_t> sites;

  bool operator==(const CallSite&) const = default;
};

// The `imm` of a kPass or a kResult.
constexpr uint64_t PortOf(uint32_t call, uint32_t position) {
  return uint64_t{call} << 32 | position;
}
constexpr uint32_t CallOf(uint64_t port) { return static_cast<uint32_t>(port >> 32); }
constexpr uint32_t PositionOf(uint64_t port) { return static_cast<uint32_t>(port); }

struct Kernel {
  std::vector<Instruction> code;
  // The instructions before this one are the same for all packets and have no effects, so once
  // for many packets is enough. They are uniform values, splats, and whole kIf blocks.
  uint32_t body_start = 0;
  std::vector<BufferUse> buffers;
  std::vector<ScratchArray> scratch;
  uint32_t argument_count = 0;
  uint32_t site_count = 0;
  bool scalar = false;

  std::vector<CallSite> calls;
  // Of the outermost kernel: all that it can reach, each before its callers.
  std::vector<Kernel> functions;
  // Of a function.
  std::vector<Port> parameters;
  std::vector<Port> results;

  bool operator==(const Kernel&) const = default;
};

// Whether the kernel or one of its functions has such an instruction.
bool Contains(const Kernel& kernel, Op op);
// The instructions of the kernel and of its functions.
size_t InstructionCount(const Kernel& kernel);

// A digest of everything in the kernel, the same in every process.
std::array<uint64_t, 2> Fingerprint(const Kernel& kernel);

// A listing, one instruction a line.
std::string ToString(const Kernel& kernel);

// Throws an internal error if the kernel breaks a rule above.
void Verify(const Kernel& kernel);

}  // namespace tracejit

#endif  // IR_KERNEL_KERNEL_H_
