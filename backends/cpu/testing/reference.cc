#include "backends/cpu/testing/reference.h"

#include <algorithm>
#include <bit>
#include <span>

#include "backends/backend.h"
#include "backends/cpu/kernel_call.h"
#include "ir/base/scalar.h"

namespace tracejit::cpu {
namespace {

Bits Combine(ReduceOp op, Type type, Bits running, Bits value) {
  return op == ReduceOp::kNone ? value
                               : ApplyPrimitive(CombiningOp(op), type, type, running, value);
}

Bits ReduceInOrder(const BufferUse& use, std::span<const Bits> lanes, size_t chunk) {
  if (lanes.size() > chunk) {
    const size_t half = std::bit_ceil(lanes.size()) / 2;
    return Combine(use.op, use.type, ReduceInOrder(use, lanes.first(half), chunk),
                   ReduceInOrder(use, lanes.subspan(half), chunk));
  }
  std::vector<Bits> sums(kAccumulators, Identity(use.op, use.type));
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    sums[lane % kAccumulators] = Combine(use.op, use.type, sums[lane % kAccumulators], lanes[lane]);
  }
  for (size_t step = kAccumulators / 2; step > 0; step /= 2) {
    for (size_t i = 0; i < step; ++i) sums[i] = Combine(use.op, use.type, sums[i], sums[i + step]);
  }
  return sums[0];
}

class Reference {
 public:
  Reference(const Kernel& kernel, LaunchData& data)
      : kernel_(kernel),
        data_(data),
        values_(kernel.code.size()),
        partner_(kernel.code.size()),
        reduced_(kernel.buffers.size()) {
    std::vector<ValueId> open;
    for (ValueId id = 0; id < kernel.code.size(); ++id) {
      const Op op = kernel.code[id].op;
      if (op == Op::kIf || op == Op::kRepeat) open.push_back(id);
      if (op == Op::kBreakUnless) partner_[id] = open.back();
      if (op != Op::kEndIf && op != Op::kEndRepeat) continue;
      partner_[open.back()] = id;
      partner_[id] = open.back();
      open.pop_back();
    }
    for (const ScratchArray& array : kernel.scratch) scratch_.emplace_back(array.length);
  }

  void Run() {
    for (lane_ = 0; lane_ < data_.width; ++lane_) {
      for (ValueId id = 0; id < kernel_.code.size(); ++id) {
        const Instruction& in = kernel_.code[id];
        values_[id] = Execute(in);
        if (in.op == Op::kEndRepeat || (in.op == Op::kIf && Operand(in, 0) == 0)) {
          id = partner_[id];
        } else if (in.op == Op::kBreakUnless && Operand(in, 0) == 0) {
          id = partner_[partner_[id]];
        }
      }
    }
    for (size_t slot = 0; slot < kernel_.buffers.size(); ++slot) {
      if (kernel_.buffers[slot].access != BufferUse::Access::kReduce) continue;
      data_.buffers[slot] = {
          ReduceInOrder(kernel_.buffers[slot], reduced_[slot], ChunkLanes(kernel_))};
    }
  }

 private:
  // A missing mask is true.
  Bits Operand(const Instruction& in, int position) const {
    return in.operands[position] == kNoValue ? 1 : values_[in.operands[position]];
  }

  Bits Execute(const Instruction& in) {
    const Bits a = Operand(in, 0);
    const Bits b = Operand(in, 1);
    const Bits c = Operand(in, 2);
    switch (in.op) {
      case Op::kLiteral: return in.imm;
      case Op::kArgument: return data_.arguments[in.imm];
      case Op::kLane: return lane_;
      case Op::kLoad: return data_.buffers[in.imm].at(in.uniform ? 0 : lane_);
      case Op::kStore: return data_.buffers[in.imm].at(lane_) = a;
      case Op::kGather: return b != 0 ? data_.buffers[in.imm].at(a) : 0;
      case Op::kScatter:
      case Op::kAtomic: return c != 0 ? Update(in, data_.buffers[in.imm].at(b), a) : 0;
      case Op::kReduce: return reduced_[in.imm].emplace_back(a);
      case Op::kReport:
        return data_.faults[in.imm] = std::min(data_.faults[in.imm], b != 0 ? a : kNoFault);
      case Op::kSet: return values_[in.operands[0]] = b;
      case Op::kScratchLoad: return b != 0 ? scratch_[in.imm].at(a) : 0;
      case Op::kScratchStore: return c != 0 ? scratch_[in.imm].at(b) = a : 0;
      default:
        if (!IsElementwise(in.op)) return a;
        return ApplyPrimitive(in.op, kernel_.code[in.operands[Info(in.op).arity - 1]].type, in.type,
                              a, b, c);
    }
  }

  Bits Update(const Instruction& in, Bits& element, Bits value) const {
    const Bits old = element;
    if (in.op == Op::kScatter) {
      element = Combine(static_cast<ReduceOp>(in.mode & ~kStructured), in.type, old, value);
    } else if (static_cast<AtomicOp>(in.mode) == AtomicOp::kAdd) {
      element = Combine(ReduceOp::kAdd, in.type, old, value);
    } else if (static_cast<AtomicOp>(in.mode) == AtomicOp::kExchange || old == Operand(in, 3)) {
      element = value;
    }
    return old;
  }

  const Kernel& kernel_;
  LaunchData& data_;
  uint32_t lane_ = 0;
  std::vector<Bits> values_;
  std::vector<ValueId> partner_;  // A block's other end. For kBreakUnless, its kRepeat.
  std::vector<std::vector<Bits>> reduced_;
  std::vector<std::vector<Bits>> scratch_;
};

}  // namespace

void PrepareOutputs(const Kernel& kernel, LaunchData& data) {
  data.buffers.resize(kernel.buffers.size());
  for (size_t slot = 0; slot < kernel.buffers.size(); ++slot) {
    const BufferUse::Access access = kernel.buffers[slot].access;
    if (access == BufferUse::Access::kStore) data.buffers[slot].assign(data.width, 0);
    if (access == BufferUse::Access::kReduce) data.buffers[slot].assign(1, 0);
  }
  data.faults.assign(kernel.site_count, kNoFault);
}

LaunchData RunReference(const Kernel& kernel, LaunchData data) {
  PrepareOutputs(kernel, data);
  Reference(kernel, data).Run();
  return data;
}

}  // namespace tracejit::cpu
