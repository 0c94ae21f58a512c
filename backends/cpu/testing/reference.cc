#include "backends/cpu/testing/reference.h"

#include <algorithm>
#include <bit>
#include <deque>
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

// Runs a kernel's own code, or one of its functions.
class Reference {
 public:
  Reference(const Kernel& kernel, LaunchData& data, std::deque<Reference>& functions)
      : kernel_(kernel),
        data_(data),
        functions_(functions),
        parameters_(kernel.parameters.size()),
        results_(kernel.results.size()),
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

  void RunAllLanes() {
    buffers_.reserve(data_.buffers.size());
    for (std::vector<Bits>& buffer : data_.buffers) buffers_.push_back(&buffer);
    for (uint64_t& site : data_.faults) sites_.push_back(&site);
    for (lane_ = 0; lane_ < data_.width; ++lane_) RunLane();
    for (size_t slot = 0; slot < kernel_.buffers.size(); ++slot) {
      if (kernel_.buffers[slot].access != BufferUse::Access::kReduce) continue;
      data_.buffers[slot] = {
          ReduceInOrder(kernel_.buffers[slot], reduced_[slot], ChunkLanes(kernel_))};
    }
  }

 private:
  void RunLane() {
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

  Reference& CalleeOf(uint32_t call) { return functions_[kernel_.calls[call].function]; }

  void Call(uint32_t call) {
    Reference& callee = CalleeOf(call);
    callee.buffers_.clear();
    callee.sites_.clear();
    for (const uint32_t slot : kernel_.calls[call].buffers)
      callee.buffers_.push_back(buffers_[slot]);
    for (const uint32_t site : kernel_.calls[call].sites) callee.sites_.push_back(sites_[site]);
    callee.RunLane();
  }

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
      case Op::kGather: return b != 0 ? buffers_[in.imm]->at(a) : 0;
      case Op::kScatter:
      case Op::kAtomic: return c != 0 ? Update(in, buffers_[in.imm]->at(b), a) : 0;
      case Op::kReduce: return reduced_[in.imm].emplace_back(a);
      case Op::kReport: {
        const Bits size = in.operands[2] == kNoValue ? 0 : c;
        return *sites_[in.imm] = std::min(*sites_[in.imm], b != 0 ? size << 32 | a : kNoFault);
      }
      case Op::kParameter: return parameters_[in.imm];
      case Op::kReturn: return results_[in.imm] = a;
      case Op::kPass: return CalleeOf(CallOf(in.imm)).parameters_[PositionOf(in.imm)] = a;
      case Op::kCall: Call(in.imm); return 0;
      case Op::kResult: return CalleeOf(CallOf(in.imm)).results_[PositionOf(in.imm)];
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
  std::deque<Reference>& functions_;
  std::vector<Bits> parameters_;
  std::vector<Bits> results_;
  std::vector<std::vector<Bits>*> buffers_;
  std::vector<uint64_t*> sites_;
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
  std::deque<Reference> functions;
  for (const Kernel& function : kernel.functions) functions.emplace_back(function, data, functions);
  Reference(kernel, data, functions).RunAllLanes();
  return data;
}

}  // namespace tracejit::cpu
