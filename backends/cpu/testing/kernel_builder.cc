#include "backends/cpu/testing/kernel_builder.h"

#include <algorithm>
#include <utility>

#include "ir/base/scalar.h"

namespace tracejit::cpu {

using Access = BufferUse::Access;

ValueId KernelBuilder::Emit(Op op, Type type, bool uniform, std::initializer_list<ValueId> operands,
                            uint64_t imm, uint8_t mode) {
  Instruction in = {
      .op = op, .type = type, .uniform = uniform || kernel.scalar, .mode = mode, .imm = imm};
  std::ranges::copy(operands, in.operands.begin());
  kernel.code.push_back(in);
  return kernel.code.size() - 1;
}

uint32_t KernelBuilder::AddBuffer(Type type, Access access, ReduceOp op) {
  kernel.buffers.push_back({type, access, op});
  return kernel.buffers.size() - 1;
}

uint32_t KernelBuilder::AddScratch(Type type, uint32_t length) {
  kernel.scratch.push_back({type, length});
  return kernel.scratch.size() - 1;
}

ValueId KernelBuilder::Literal(Type type, Bits bits) {
  return Emit(Op::kLiteral, type, true, {}, bits);
}

ValueId KernelBuilder::Float(double value) {
  return Literal(Type::kFloat32, FromDouble(Type::kFloat32, value));
}

ValueId KernelBuilder::Argument(Type type) {
  return Emit(Op::kArgument, type, true, {}, kernel.argument_count++);
}

ValueId KernelBuilder::Varying(ValueId value) {
  if (value == kNoValue || kernel.scalar || !IsUniform(value)) return value;
  return Emit(Op::kSplat, TypeOf(value), false, {value});
}

ValueId KernelBuilder::Apply(Op op, ValueId a, ValueId b, ValueId c) {
  const bool uniform = IsUniform(a) && IsUniform(b) && IsUniform(c);
  const Type type = IsComparison(op) ? Type::kBool : TypeOf(op == Op::kSelect ? b : a);
  return Emit(op, type, uniform,
              {As(uniform || op == Op::kSelect, a), As(uniform, b), As(uniform, c)});
}

ValueId KernelBuilder::Convert(Type type, ValueId value, Op op) {
  return Emit(op, type, IsUniform(value), {value});
}

ValueId KernelBuilder::Load(uint32_t buffer, bool uniform) {
  return Emit(Op::kLoad, kernel.buffers[buffer].type, uniform, {}, buffer);
}

uint32_t KernelBuilder::Output(ValueId value) {
  const uint32_t buffer = AddBuffer(TypeOf(value), Access::kStore);
  Emit(Op::kStore, TypeOf(value), false, {Varying(value)}, buffer);
  return buffer;
}

uint32_t KernelBuilder::Reduce(ReduceOp op, ValueId value) {
  const Type type = TypeOf(value);
  const uint32_t buffer = AddBuffer(type, Access::kReduce, op);
  const ValueId valid = Valid();
  value = Apply(Op::kSelect, valid, value, Literal(type, Identity(op, type)));
  Emit(Op::kReduce, type, false, {value}, buffer, static_cast<uint8_t>(op));
  return buffer;
}

ValueId KernelBuilder::Gather(uint32_t buffer, ValueId index, ValueId mask, uint8_t mode) {
  const bool uniform = IsUniform(index) && IsUniform(mask);
  return Emit(Op::kGather, kernel.buffers[buffer].type, uniform,
              {As(uniform, index), As(uniform, mask)}, buffer, mode);
}

void KernelBuilder::Scatter(uint32_t buffer, ReduceOp op, ValueId value, ValueId index,
                            ValueId mask, uint8_t mode) {
  Emit(Op::kScatter, TypeOf(value), false, {Varying(value), index, Varying(mask)}, buffer,
       static_cast<uint8_t>(op) | mode);
}

ValueId KernelBuilder::Atomic(uint32_t buffer, AtomicOp op, ValueId value, ValueId index,
                              ValueId mask, ValueId expected) {
  return Emit(Op::kAtomic, TypeOf(value), false,
              {Varying(value), index, Varying(mask), Varying(expected)}, buffer,
              static_cast<uint8_t>(op));
}

void KernelBuilder::Report(ValueId index, ValueId mask, ValueId size) {
  const bool uniform = IsUniform(index) && IsUniform(mask);
  Emit(Op::kReport, Type::kUInt32, uniform, {As(uniform, index), As(uniform, mask), size},
       AddSite());
}

ValueId KernelBuilder::ScratchLoad(uint32_t array, ValueId index, ValueId mask) {
  return Emit(Op::kScratchLoad, kernel.scratch[array].type, false, {index, Varying(mask)}, array);
}

void KernelBuilder::ScratchStore(uint32_t array, ValueId value, ValueId index, ValueId mask) {
  Emit(Op::kScratchStore, TypeOf(value), false, {Varying(value), index, Varying(mask)}, array);
}

ValueId KernelBuilder::Variable(ValueId first) {
  const ValueId variable = Emit(Op::kVariable, TypeOf(first), IsUniform(first), {});
  Set(variable, first);
  return variable;
}

ValueId KernelBuilder::Get(ValueId variable) {
  return Emit(Op::kGet, TypeOf(variable), IsUniform(variable), {variable});
}

void KernelBuilder::Set(ValueId variable, ValueId value) {
  Emit(Op::kSet, TypeOf(variable), IsUniform(variable), {variable, As(IsUniform(variable), value)});
}

void KernelBuilder::Set(ValueId variable, ValueId value, ValueId mask) {
  Set(variable, Apply(Op::kSelect, mask, value, Get(variable)));
}

void KernelBuilder::If(ValueId mask, absl::FunctionRef<void()> body) {
  Emit(Op::kIf, Type::kBool, true, {IsUniform(mask) ? mask : Any(mask)});
  body();
  Emit(Op::kEndIf, Type::kBool, true, {});
}

void KernelBuilder::While(absl::FunctionRef<ValueId()> condition,
                          absl::FunctionRef<void(ValueId)> body) {
  Emit(Op::kRepeat, Type::kBool, true, {});
  const ValueId mask = condition();
  Emit(Op::kBreakUnless, Type::kBool, true, {IsUniform(mask) ? mask : Any(mask)});
  body(mask);
  Emit(Op::kEndRepeat, Type::kBool, true, {});
}

ValueId KernelBuilder::Parameter(Type type, bool uniform) {
  kernel.parameters.push_back({type, uniform || kernel.scalar});
  return Emit(Op::kParameter, type, uniform, {}, kernel.parameters.size() - 1);
}

Kernel KernelBuilder::Return(const std::vector<ValueId>& results) {
  for (const ValueId result : results) {
    Emit(Op::kReturn, TypeOf(result), IsUniform(result), {result}, kernel.results.size());
    kernel.results.push_back({TypeOf(result), IsUniform(result)});
  }
  return std::move(kernel);
}

uint32_t KernelBuilder::AddFunction(Kernel function) {
  kernel.functions.push_back(std::move(function));
  return kernel.functions.size() - 1;
}

std::vector<ValueId> KernelBuilder::Call(const Kernel& callee, CallSite site,
                                         std::vector<ValueId> arguments) {
  auto call = static_cast<uint32_t>(std::ranges::find(kernel.calls, site) - kernel.calls.begin());
  if (call == kernel.calls.size()) kernel.calls.push_back(std::move(site));
  for (uint32_t i = 0; i < arguments.size(); ++i) {
    arguments[i] = As(callee.parameters[i].uniform, arguments[i]);
  }
  for (uint32_t i = 0; i < arguments.size(); ++i) {
    Emit(Op::kPass, TypeOf(arguments[i]), IsUniform(arguments[i]), {arguments[i]}, PortOf(call, i));
  }
  Emit(Op::kCall, Type::kBool, true, {}, call);
  std::vector<ValueId> results;
  results.reserve(callee.results.size());
  for (const auto [type, uniform] : callee.results) {
    results.push_back(Emit(Op::kResult, type, uniform, {}, PortOf(call, results.size())));
  }
  return results;
}

std::shared_ptr<const Kernel> KernelBuilder::Finish() const {
  Verify(kernel);
  return std::make_shared<const Kernel>(kernel);
}

}  // namespace tracejit::cpu
