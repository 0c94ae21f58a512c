// Runs a hand-written kernel on the interpreter alone, for tests and benchmarks.

#ifndef BACKENDS_CPU_TESTING_SKETCH_H_
#define BACKENDS_CPU_TESTING_SKETCH_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <vector>

#include "backends/cpu/interpreter/interpreter.h"
#include "backends/cpu/kernel_call.h"
#include "backends/cpu/memory/allocator.h"
#include "backends/cpu/scatter/atomic_target.h"
#include "backends/cpu/simd/instruction_set.h"
#include "backends/cpu/testing/kernel_builder.h"
#include "ir/base/buffer.h"
#include "ir/base/op.h"
#include "ir/base/primitives.h"
#include "ir/base/ref.h"
#include "ir/base/scalar.h"
#include "ir/base/type.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// A kernel with its buffers, and one call over all its lanes.
class Sketch : private KernelBuilder {
 public:
  using Access = BufferUse::Access;
  using KernelBuilder::Apply, KernelBuilder::Convert, KernelBuilder::Emit, KernelBuilder::Get,
      KernelBuilder::kernel, KernelBuilder::Lane, KernelBuilder::Literal, KernelBuilder::Set,
      KernelBuilder::StartBody, KernelBuilder::Valid, KernelBuilder::Variable,
      KernelBuilder::Varying;

  explicit Sketch(uint32_t width) { call.end = width; }

  ValueId Constant(Type type, double value) {
    return Varying(Literal(type, FromDouble(type, value)));
  }
  void Control(Op op, std::initializer_list<ValueId> condition = {}) {
    Emit(op, Type::kBool, true, condition);
  }

  // Adds a buffer of zeros, and returns its slot.
  uint32_t AddBuffer(BufferUse use, size_t count) {
    kernel.buffers.push_back(use);
    const Ref<Buffer>& buffer = buffers_.emplace_back(Allocator::Get().Allocate(use.type, count));
    std::fill_n(static_cast<std::byte*>(buffer->data()), buffer->size(), std::byte{});
    addresses.push_back(buffer->data());
    shared.push_back(0);
    return addresses.size() - 1;
  }

  // A varying load of `element(lane)`, which gives Bits.
  template <typename Element>
  ValueId Load(Type type, Element element) {
    const uint32_t slot = AddBuffer({type, Access::kLanes}, call.end);
    primitives::Dispatch(type, [&]<typename T>(T) {
      for (uint32_t i = 0; i < call.end; ++i)
        Data<T>(slot)[i] = primitives::FromBits<T>(element(i));
    });
    return Emit(Op::kLoad, type, false, {}, slot);
  }

  // Returns the slot.
  uint32_t Store(ValueId value) {
    const uint32_t slot = AddBuffer({TypeOf(value), Access::kStore}, call.end);
    Emit(Op::kStore, TypeOf(value), IsUniform(value), {value}, slot);
    return slot;
  }

  void Reduce(ReduceOp op, ValueId value) {
    const uint32_t slot = AddBuffer({TypeOf(value), Access::kReduce, op}, 1);
    Emit(Op::kReduce, TypeOf(value), IsUniform(value), {value}, slot, static_cast<uint8_t>(op));
  }

  template <typename T>
  T* Data(uint32_t slot) const {
    return static_cast<T*>(addresses[slot]);
  }
  Bits At(uint32_t slot, size_t index) const {
    return primitives::Dispatch(kernel.buffers[slot].type, [&]<typename T>(T) {
      return primitives::ToBits(Data<T>(slot)[index]);
    });
  }

  // Verifies the kernel and completes `call`.
  std::unique_ptr<Interpreter> Prepare(InstructionSet instructions = HostInstructionSet()) {
    Verify(kernel);
    auto interpreter = std::make_unique<Interpreter>(kernel, instructions);
    scratch_ = Allocator::Get().AllocateBytes(interpreter->scratch_bytes());
    call.scratch = static_cast<std::byte*>(scratch_->data());
    std::fill_n(call.scratch, scratch_->size(), std::byte{0xa5});
    partials.assign((call.end / ChunkLanes(kernel) + 1) * addresses.size(), 0);
    faults.assign(kernel.site_count, ~uint64_t{0});
    call.buffers = call.lane_buffers = addresses.data();
    call.shared = shared.data();
    sinks_.assign(shared.size(), nullptr);
    for (size_t slot = 0; slot < shared.size(); ++slot) {
      if (shared[slot] == 0) continue;
      // That of a kUpdate buffer has no state, so any number of threads may use it.
      const BufferUse use = {kernel.buffers[slot].type, Access::kUpdate};
      sinks_[slot] = targets_.emplace_back(MakeAtomicTarget(use, addresses[slot], 1))->SinkOf(0);
    }
    call.sinks = sinks_.data();
    call.arguments = arguments.data();
    call.partials = partials.data();
    call.faults = faults.data();
    call.interrupt = &interrupt;
    return interpreter;
  }

  bool Run(InstructionSet instructions = HostInstructionSet()) {
    return Prepare(instructions)->Run(call);
  }

  KernelCall call;
  std::vector<void*> addresses;
  std::vector<uint8_t> shared;
  std::vector<Bits> arguments;
  std::vector<Bits> partials;
  std::vector<uint64_t> faults;
  std::atomic<uint8_t> interrupt = 0;

 private:
  std::vector<Ref<Buffer>> buffers_;
  Ref<Buffer> scratch_;
  std::vector<std::unique_ptr<SharedTarget>> targets_;
  std::vector<ScatterSink*> sinks_;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_TESTING_SKETCH_H_
