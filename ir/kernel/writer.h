// Appends instructions to a kernel, for passes that rewrite one and for the runtime's own kernels.

#ifndef IR_KERNEL_WRITER_H_
#define IR_KERNEL_WRITER_H_

#include <cstdint>

#include "ir/base/op.h"
#include "ir/base/type.h"
#include "ir/kernel/kernel.h"

namespace tracejit {

// All values that it makes are varying, and it splats uniform operands.
class KernelWriter {
 public:
  explicit KernelWriter(Kernel& kernel) : kernel_(kernel) {}

  ValueId Append(const Instruction& in) {
    kernel_.code.push_back(in);
    return static_cast<ValueId>(kernel_.code.size() - 1);
  }
  ValueId Emit(Op op, Type type, uint64_t imm = 0, ValueId a = kNoValue, ValueId b = kNoValue,
               ValueId c = kNoValue) {
    return Append(
        {.op = op, .type = type, .operands = {Vary(a), Vary(b), Vary(c), kNoValue}, .imm = imm});
  }

  ValueId Literal(Type type, Bits bits) {
    return Vary(Append({.op = Op::kLiteral, .type = type, .uniform = true, .imm = bits}));
  }
  ValueId UInt(uint32_t number) { return Literal(Type::kUInt32, number); }
  ValueId Argument(Type type) {
    return Vary(Append(
        {.op = Op::kArgument, .type = type, .uniform = true, .imm = kernel_.argument_count++}));
  }
  ValueId Lane() { return Emit(Op::kLane, Type::kUInt32); }
  ValueId Valid() { return Emit(Op::kValid, Type::kBool); }

  ValueId Apply(Op op, ValueId a, ValueId b = kNoValue) {
    return Emit(op, IsComparison(op) ? Type::kBool : TypeOf(a), 0, a, b);
  }
  ValueId And(ValueId a, ValueId b) { return Apply(Op::kAnd, a, b); }
  ValueId Select(ValueId mask, ValueId a, ValueId b) {
    return Emit(Op::kSelect, TypeOf(a), 0, mask, a, b);
  }
  ValueId Cast(ValueId value, Type type) {
    return TypeOf(value) == type ? value : Emit(Op::kCast, type, 0, value);
  }

  ValueId Gather(uint64_t slot, ValueId index, ValueId mask) {
    return Emit(Op::kGather, kernel_.buffers[slot].type, slot, index, mask);
  }
  void Overwrite(uint64_t slot, ValueId value, ValueId index, ValueId mask) {
    Emit(Op::kScatter, TypeOf(value), slot, value, index, mask);
  }

  ValueId Variable(ValueId first) {
    const ValueId variable = Emit(Op::kVariable, TypeOf(first));
    Set(variable, first);
    return variable;
  }
  ValueId Get(ValueId variable) { return Emit(Op::kGet, TypeOf(variable), 0, variable); }
  void Set(ValueId variable, ValueId value) { Emit(Op::kSet, TypeOf(value), 0, variable, value); }

  // Runs `body(mask)` for as long as a lane of the Bool variable `active` is true.
  template <typename Body>
  void While(ValueId active, Body body) {
    Control(Op::kRepeat);
    const ValueId mask = Get(active);
    Control(Op::kBreakUnless, Control(Op::kAny, mask));
    body(mask);
    Control(Op::kEndRepeat);
  }

 private:
  Type TypeOf(ValueId value) const { return kernel_.code[value].type; }

  ValueId Vary(ValueId value) {
    if (value == kNoValue || !kernel_.code[value].uniform) return value;
    return Append({.op = Op::kSplat,
                   .type = TypeOf(value),
                   .operands = {value, kNoValue, kNoValue, kNoValue}});
  }

  ValueId Control(Op op, ValueId operand = kNoValue) {
    return Append({.op = op, .uniform = true, .operands = {operand, kNoValue, kNoValue, kNoValue}});
  }

  Kernel& kernel_;
};

}  // namespace tracejit

#endif  // IR_KERNEL_WRITER_H_
