// Types, constants and structured control flow on top of LLVM's instruction builder.

#ifndef BACKENDS_LLVM_BUILDER_H_
#define BACKENDS_LLVM_BUILDER_H_

#include <cstdint>
#include <string>

#include "ir/base/type.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

namespace tracejit::codegen {

using llvm::Value;

enum class Odds : uint8_t { kEven, kLikely, kUnlikely };

class Builder : public llvm::IRBuilder<> {
 public:
  explicit Builder(llvm::Module& module) : IRBuilder(module.getContext()), module_(module) {}

  // Bool is i1, and Float16 is i16 since nothing computes with it. One lane gives no vector.
  llvm::Type* TypeOf(Type type, uint32_t lanes = 1);
  llvm::Constant* Literal(Type type, Bits bits, uint32_t lanes = 1);
  // The i32 vector first, first + 1, ...
  llvm::Constant* Iota(uint32_t lanes, uint32_t first = 0);
  static uint32_t LanesOf(const Value* value);
  Value* Splat(Value* scalar, uint32_t lanes);
  Value* UnsignedMin(Value* x, Value* y) {
    return CreateBinaryIntrinsic(llvm::Intrinsic::umin, x, y);
  }
  // The place of a lane in its row, as a UInt32. With a `row` of 0 there is only one.
  Value* PlaceInRow(Value* lane, uint32_t row) {
    Value* number = CreateTrunc(lane, getInt32Ty());
    return row == 0 ? number : CreateURem(number, getInt32(row));
  }

  // An element in memory has the type Stored(type), to and from which these convert.
  static Type Stored(Type type) { return type == Type::kBool ? Type::kUInt8 : type; }
  Value* ToStored(Type type, Value* value);
  Value* FromStored(Type type, Value* value);
  // The address of an element, for an unsigned scalar index.
  Value* ElementAddress(Type type, Value* base, Value* index);

  // A mask's lanes as the bits of an integer.
  Value* MaskBits(Value* mask) { return CreateBitCast(mask, getIntNTy(LanesOf(mask))); }
  Value* Any(Value* mask) { return CreateIsNotNull(MaskBits(mask)); }
  Value* All(Value* mask);

  // The address of an array that never changes, which only this module sees.
  Value* ConstantTable(llvm::ArrayRef<uint32_t> words, unsigned address_space = 0);

  // Adds a function that only this module sees.
  llvm::Function* Declare(const llvm::Twine& name, llvm::Type* result,
                          llvm::ArrayRef<llvm::Type*> parameters);
  // Continues in the function's first block.
  void Define(llvm::Function* function);
  // Both of them.
  llvm::Function* BeginFunction(const llvm::Twine& name, llvm::Type* result,
                                llvm::ArrayRef<llvm::Type*> parameters);
  llvm::Function* function() const { return GetInsertBlock()->getParent(); }
  llvm::BasicBlock* NewBlock(const llvm::Twine& name);
  // Stack memory that lasts as long as the current function.
  llvm::AllocaInst* Local(llvm::Type* type);
  void Branch(Value* condition, llvm::BasicBlock* yes, llvm::BasicBlock* no, Odds odds);

  void If(Value* condition, Odds odds, llvm::function_ref<void()> then);
  // Gives the value of the arm that ran. Both arms may give null instead.
  Value* IfElse(Value* condition, Odds odds, llvm::function_ref<Value*()> then,
                llvm::function_ref<Value*()> otherwise);
  // Runs `body` for begin, begin + step, ... while that is below `end`, and at least once.
  void For(Value* begin, Value* end, uint64_t step, llvm::function_ref<void(Value*)> body);
  // Runs `body` with the i32 position of each set bit, lowest first.
  void ForEachBit(Value* bits, llvm::function_ref<void(Value*)> body);

  // Calls the function called `name`, which `body` defines on first use from its parameters. The
  // name must tell apart everything that `body` depends on. A null result is void.
  using Body = llvm::function_ref<Value*(llvm::ArrayRef<Value*>)>;
  Value* CallHelper(const std::string& name, llvm::Type* result, llvm::ArrayRef<Value*> arguments,
                    Body body);

 private:
  llvm::Module& module_;
};

}  // namespace tracejit::codegen

#endif  // BACKENDS_LLVM_BUILDER_H_
