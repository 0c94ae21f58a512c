// Writes kernels by hand, for tests and benchmarks.

#ifndef BACKENDS_CPU_TESTING_KERNEL_BUILDER_H_
#define BACKENDS_CPU_TESTING_KERNEL_BUILDER_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// Methods infer types and uniformity, and splat the operands that need it.
class KernelBuilder {
 public:
  explicit KernelBuilder(bool scalar = false) { kernel.scalar = scalar; }

  Type TypeOf(ValueId value) const { return kernel.code[value].type; }
  size_t size() const { return kernel.code.size(); }

  uint32_t AddBuffer(Type type, BufferUse::Access access, ReduceOp op = ReduceOp::kNone);
  uint32_t AddScratch(Type type, uint32_t length);
  uint32_t AddSite() { return kernel.site_count++; }
  uint32_t site_count() const { return kernel.site_count; }
  // What came so far is the prologue.
  void StartBody() { kernel.body_start = kernel.code.size(); }

  ValueId Literal(Type type, Bits bits);
  ValueId Float(double value);
  ValueId UInt(uint32_t value) { return Literal(Type::kUInt32, value); }
  ValueId Argument(Type type);
  ValueId Lane() { return Emit(Op::kLane, Type::kUInt32, false, {}); }
  ValueId Valid() { return Emit(Op::kValid, Type::kBool, false, {}); }
  ValueId Varying(ValueId value);

  ValueId Apply(Op op, ValueId a, ValueId b = kNoValue, ValueId c = kNoValue);
  ValueId Convert(Type type, ValueId value, Op op = Op::kCast);
  ValueId Any(ValueId mask) { return Emit(Op::kAny, Type::kBool, true, {mask}); }
  ValueId LaneMax(ValueId value) { return Emit(Op::kLaneMax, TypeOf(value), true, {value}); }

  ValueId Load(uint32_t buffer, bool uniform = false);
  // These three add a buffer. The last two give its slot.
  ValueId Input(Type type) { return Load(AddBuffer(type, BufferUse::Access::kLanes)); }
  uint32_t Output(ValueId value);
  uint32_t Reduce(ReduceOp op, ValueId value);

  ValueId Gather(uint32_t buffer, ValueId index, ValueId mask, uint8_t mode = 0);
  void Scatter(uint32_t buffer, ReduceOp op, ValueId value, ValueId index, ValueId mask,
               uint8_t mode = 0);
  ValueId Atomic(uint32_t buffer, AtomicOp op, ValueId value, ValueId index, ValueId mask,
                 ValueId expected = kNoValue);
  // Adds a site. In a function it needs a size.
  void Report(ValueId index, ValueId mask, ValueId size = kNoValue);
  ValueId ScratchLoad(uint32_t array, ValueId index, ValueId mask = kNoValue);
  void ScratchStore(uint32_t array, ValueId value, ValueId index, ValueId mask = kNoValue);

  // The variable is as uniform as its first value.
  ValueId Variable(ValueId first);
  ValueId Get(ValueId variable);
  void Set(ValueId variable, ValueId value);
  // Changes only the lanes of `mask`.
  void Set(ValueId variable, ValueId value, ValueId mask);

  // The blocks run for a packet if `mask`, or what `condition` gives, is true in any of its lanes.
  void If(ValueId mask, absl::FunctionRef<void()> body);
  void While(absl::FunctionRef<ValueId()> condition, absl::FunctionRef<void(ValueId mask)> body);

  // A function has a builder of its own, which ends with Return().
  ValueId Parameter(Type type, bool uniform = false);
  Kernel Return(const std::vector<ValueId>& results);
  // For the outermost kernel. It gives the number for CallSite::function.
  uint32_t AddFunction(Kernel function);
  const Kernel& function(uint32_t number) const { return kernel.functions[number]; }
  // Gives the results. `callee` is the function that `site` names.
  std::vector<ValueId> Call(const Kernel& callee, CallSite site, std::vector<ValueId> arguments);

  // Verifies the kernel.
  std::shared_ptr<const Kernel> Finish() const;

 protected:
  ValueId Emit(Op op, Type type, bool uniform, std::initializer_list<ValueId> operands,
               uint64_t imm = 0, uint8_t mode = 0);
  bool IsUniform(ValueId value) const { return value == kNoValue || kernel.code[value].uniform; }
  ValueId As(bool uniform, ValueId value) { return uniform ? value : Varying(value); }

  Kernel kernel;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_TESTING_KERNEL_BUILDER_H_
