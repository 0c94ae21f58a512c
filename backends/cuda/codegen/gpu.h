// A small typed language for writing GPU code, which keeps LLVM's headers out of its users.
//
// Each call emits instructions at the current position. Arithmetic has the meaning of ir/base/op.h.

#ifndef BACKENDS_CUDA_CODEGEN_GPU_H_
#define BACKENDS_CUDA_CODEGEN_GPU_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace llvm {
class Value;
}  // namespace llvm

namespace tracejit::codegen {
class Builder;
}  // namespace tracejit::codegen

namespace tracejit::cuda {

inline constexpr uint32_t kWarpSize = 32;
inline constexpr size_t kWidestAccess = 16;  // In bytes.
// A block of this many threads can be launched however many registers they need.
inline constexpr uint32_t kBlockSize = 256;

struct Architecture {
  int sm = 70;   // The compute capability, times ten.
  int ptx = 70;  // The version of PTX, times ten.

  bool operator==(const Architecture&) const = default;
};

class Gpu;

// A thread's value.
struct Reg {
  Reg As(Type to) const;  // By Op::kCast.
  Reg Bitcast(Type to) const;
  Reg Like(uint64_t number) const;  // An integer constant of the same type.

  Gpu* gpu = nullptr;
  llvm::Value* value = nullptr;
  Type type = Type::kBool;
};

// A primitive op that is not a conversion.
Reg Apply(Op op, std::initializer_list<Reg> operands);
// `running op value`, for Float16 too.
Reg Combine(ReduceOp op, Reg running, Reg value);
inline Reg Select(Reg mask, Reg a, Reg b) { return Apply(Op::kSelect, {mask, a, b}); }
inline Reg Min(Reg a, Reg b) { return Apply(Op::kMin, {a, b}); }
inline Reg operator~(Reg a) { return Apply(Op::kNot, {a}); }

#define TRACEJIT_REG_OPERATOR(symbol, op)                                \
  inline Reg operator symbol(Reg a, Reg b) { return Apply(op, {a, b}); } \
  inline Reg operator symbol(Reg a, uint64_t b) { return Apply(op, {a, a.Like(b)}); }
TRACEJIT_REG_OPERATOR(+, Op::kAdd)
TRACEJIT_REG_OPERATOR(-, Op::kSub)
TRACEJIT_REG_OPERATOR(*, Op::kMul)
TRACEJIT_REG_OPERATOR(/, Op::kDiv)
TRACEJIT_REG_OPERATOR(%, Op::kMod)
TRACEJIT_REG_OPERATOR(&, Op::kAnd)
TRACEJIT_REG_OPERATOR(|, Op::kOr)
TRACEJIT_REG_OPERATOR(^, Op::kXor)
TRACEJIT_REG_OPERATOR(<<, Op::kShl)
TRACEJIT_REG_OPERATOR(>>, Op::kShr)
TRACEJIT_REG_OPERATOR(==, Op::kEq)
TRACEJIT_REG_OPERATOR(!=, Op::kNe)
TRACEJIT_REG_OPERATOR(<, Op::kLt)
TRACEJIT_REG_OPERATOR(<=, Op::kLe)
#undef TRACEJIT_REG_OPERATOR

// Elements in global, shared or local memory. Indices are unsigned.
struct Memory {
  enum class Sharing : uint8_t {
    kPlain,
    kConstant,  // Nothing writes it during the launch, so loads may use the read-only cache.
    kVolatile,  // Other threads write it during the launch.
  };

  Memory From(Reg index) const;  // The elements from that one on.
  Reg operator[](Reg index) const;
  void Store(Reg index, Reg value) const;
  // These move `count` consecutive elements at once. The first is aligned to their total size, or
  // to 16 bytes if that is less.
  std::vector<Reg> LoadVector(Reg index, uint32_t count) const;
  void StoreVector(Reg index, absl::Span<const Reg> values) const;

  Gpu* gpu = nullptr;
  llvm::Value* base = nullptr;
  Type type = Type::kBool;
  Sharing sharing = Sharing::kPlain;
};

// Cuts `count` consecutive elements into the widest vectors that one access can move, or single
// elements. The address of the first is a multiple of `alignment` elements.
void ForEachVector(Type type, size_t count, uint32_t alignment,
                   absl::FunctionRef<void(uint32_t first, uint32_t count)> visit);

// A thread's variable, which ends up in a register.
class Cell {
 public:
  explicit Cell(Reg first);
  Reg operator*() const;
  void Set(Reg value) const;

 private:
  Reg address_;
};

class Gpu {
 public:
  Gpu(codegen::Builder& builder, Architecture architecture)
      : builder_(builder), architecture_(architecture) {}
  codegen::Builder& builder() const { return builder_; }
  Architecture architecture() const { return architecture_; }

  // Defines an entry point whose parameters are `count` UInt64 words.
  void Entry(std::string_view name, size_t count, absl::FunctionRef<void()> body);
  Reg Parameter(size_t position);
  template <size_t kCount>
  std::array<Reg, kCount> Parameters() {
    std::array<Reg, kCount> parameters;
    for (size_t i = 0; i < kCount; ++i) parameters[i] = Parameter(i);
    return parameters;
  }

  Reg Literal(Type type, Bits bits);
  Reg Word(uint64_t number) { return Literal(Type::kUInt64, number); }
  Reg UInt(uint32_t number) { return Literal(Type::kUInt32, number); }
  static bool IsLiteral(Reg value);
  // One PTX instruction without effects, such as "sin.approx.f32", which LLVM leaves as it is.
  Reg Compute(std::string_view mnemonic, Type result, absl::Span<const Reg> operands);

  Memory Global(Type type, Reg address, Memory::Sharing sharing = Memory::Sharing::kPlain);
  Memory Input(Type type, Reg address) { return Global(type, address, Memory::Sharing::kConstant); }
  Memory Constants(absl::Span<const uint32_t> words);
  Memory Shared(Type type, uint32_t count);
  Memory Local(Type type, uint32_t count);

  void If(Reg condition, absl::FunctionRef<void()> then);
  Reg IfElse(Reg condition, absl::FunctionRef<Reg()> then, absl::FunctionRef<Reg()> otherwise);
  // Gives `otherwise` where the condition is false.
  Reg If(Reg condition, absl::FunctionRef<Reg()> then, Reg otherwise);
  void While(absl::FunctionRef<Reg()> condition, absl::FunctionRef<void()> body);
  // For begin, begin + step, ... while that is below `end`.
  void For(Reg begin, Reg end, Reg step, absl::FunctionRef<void(Reg)> body);

  // The thread's place, as UInt64. Only the grid has a second dimension.
  Reg Thread();
  Reg BlockSize();
  Reg Block();
  Reg BlockRow();
  Reg BlockCount();
  Reg GlobalThread() { return Block() * BlockSize() + Thread(); }
  Reg ThreadCount() { return BlockCount() * BlockSize(); }

  // Sets of a warp's threads are UInt32 masks. All of `members` must make the same call.
  Reg WarpLane();  // UInt32.
  Reg WholeWarp() { return UInt(~0U); }
  Reg LowerLanes();
  Reg ActiveLanes();
  Reg Ballot(Reg members, Reg condition);
  Reg LanesWithSame(Reg members, Reg key);  // The key is a UInt32.
  Reg Shuffle(Reg members, Reg value, Reg source_lane);
  void SyncWarp(Reg members);
  void SyncBlock();

  // The hardware's atomics on 32 and 64 bits of global memory, which give the old element. kNone
  // exchanges integers. Floats, Float16 too, can only be added, and Float32 then flushes denormals.
  Reg Atomic(ReduceOp op, Reg address, Reg value);
  // The same addition for 2 or 4 consecutive Float32 elements that are aligned to their total size.
  bool has_vector_atomics() const { return architecture_.sm >= 90 && architecture_.ptx >= 81; }
  void AtomicAddVector(Reg address, absl::Span<const Reg> values);
  Reg CompareExchange(Reg address, Reg expected, Reg value);

 private:
  codegen::Builder& builder_;
  Architecture architecture_;
};

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_CODEGEN_GPU_H_
