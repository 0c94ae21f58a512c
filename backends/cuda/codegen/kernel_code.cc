#include "backends/cuda/codegen/kernel_code.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "backends/cuda/codegen/approximations.h"
#include "backends/cuda/codegen/atomics.h"
#include "backends/cuda/codegen/collectives.h"
#include "backends/cuda/codegen/totals.h"
#include "backends/llvm/emitter.h"
#include "ir/base/error.h"
#include "ir/kernel/slot_table.h"
#include "ir/kernel/widened_term.h"

namespace tracejit::cuda {
namespace {

using codegen::Operands;
using codegen::Packet;
using Access = BufferUse::Access;
using enum Type;

// What the code of a kernel and of its functions shares.
struct DeviceModule {
  Gpu& gpu;
  const Kernel& kernel;
  const LaunchLayout& layout;
  Variant variant;
  // If a function has sites: the slot table, and its copy in the module.
  std::vector<uint32_t> slot_table;
  Memory slot_table_memory;
  std::vector<codegen::Callee> callees;  // Those that have been emitted.
};

// Emits the main entry point, or a function. A packet is the lanes of one thread.
//
// A function cannot see the words of the launch, so its first parameters are those that it needs,
// with its own buffers for the kernel's. If it has sites, the position of its row in the slot table
// comes next.
class ThreadTarget : public codegen::Target {
 public:
  ThreadTarget(const DeviceModule& module, const Kernel& body, const BodyLayout& body_layout)
      : module_(module),
        gpu_(module.gpu),
        kernel_(body),
        layout_(module.layout),
        body_layout_(body_layout),
        zero_(gpu_.UInt(0)),
        rows_(body.buffers.size()) {
    if (is_serial()) return;
    for (const PackedAccess& access : body_layout.packed_accesses) {
      for (const ValueId member : access.members) packed_[member] = &access;
    }
  }

  codegen::Callee EmitFunction() {
    const std::vector<size_t> positions = NeededWords(kernel_, body_layout_);
    std::vector<llvm::Type*> context(positions.size(), gpu_.builder().TypeOf(kUInt64));
    if (kernel_.site_count != 0) context.push_back(gpu_.builder().TypeOf(kUInt32));
    codegen::Emitter emitter(kernel_, {}, gpu_.builder(), *this, module_.callees);
    codegen::Callee callee = emitter.DeclareFunction(context);
    gpu_.builder().Define(callee.code);
    callee.code->setConvergent();
    passed_words_.resize(LaunchLayout::kFirstBuffer + kernel_.buffers.size());
    for (size_t i = 0; i < positions.size(); ++i) passed_words_[positions[i]] = gpu_.Parameter(i);
    if (kernel_.site_count != 0)
      table_row_ = {&gpu_, callee.code->getArg(positions.size()), kUInt32};
    LocateThread();
    DeclareScratch(UsesPool(body_layout_) ? Min(threads_, Word(LaunchLayout::kWidth)) : threads_);
    EmitCode(emitter, 0, kernel_.code.size());
    emitter.EndFunction();
    return callee;
  }

  void EmitEntry() {
    LocateThread();
    const Reg width = Word(LaunchLayout::kWidth);
    DeclareScratch(Min(threads_, width));
    if (has_thread_totals()) {
      StartThreadTotals();
    } else {
      StartSums();
    }
    const uint32_t packet = is_serial() ? 1 : layout_.packet;
    const Reg thread = thread_.As(kUInt32);
    const Reg rest = width.As(kUInt32) % packet;
    const Reg in_packets = width.As(kUInt32) - rest;
    gpu_.If(thread * packet < in_packets, [&] {
      EmitPackets(packet, thread * packet,
                  is_serial() || LimitsThreads(layout_) ? in_packets : Reg());
    });
    if (packet > 1) gpu_.If(thread < rest, [&] { EmitPackets(1, in_packets + thread, Reg()); });
    if (!layout_.reductions.empty() && !has_thread_totals()) FinishSums();
  }

  Packet Emit(const Instruction& in, const Operands& operands) override {
    operands_ = &operands;
    const uint32_t parts = in.uniform ? 1 : packet_;
    if (in.op == Op::kAny || in.op == Op::kLaneMax) {
      Reg all = Operand(in, 0, 0);
      for (uint32_t part = 1; part < packet_; ++part) {
        all = Apply(in.op == Op::kAny ? Op::kOr : Op::kMax, {all, Operand(in, 0, part)});
      }
      return {all.value};
    }
    Packet result;
    if (in.op == Op::kLoad && parts > 1 && module_.variant == Variant::kAligned) {
      for (const Reg& value : Buffer(in).LoadVector(first_, parts)) result.push_back(value.value);
    } else if (in.op == Op::kStore && packet_ > 1) {
      std::vector<Reg> values(packet_);
      for (uint32_t part = 0; part < packet_; ++part) values[part] = Operand(in, 0, part);
      Buffer(in).StoreVector(first_, values);
    } else {
      for (uint32_t part = 0; part < (HasResult(in.op) ? parts : packet_); ++part) {
        if (HasResult(in.op)) {
          result.push_back(EmitValue(in, part).value);
        } else {
          EmitEffect(in, part);
        }
      }
    }
    return result;
  }

  llvm::Value* Interrupted() override { return nullptr; }

  Packet CallContext(uint32_t call) override {
    const CallSite& site = kernel_.calls[call];
    const Kernel& callee = module_.kernel.functions[site.function];
    Packet context;
    for (const size_t position : NeededWords(callee, layout_.functions[site.function])) {
      const Reg word = position < LaunchLayout::kFirstBuffer
                           ? Word(position)
                           : BufferAddress(site.buffers[position - LaunchLayout::kFirstBuffer]);
      context.push_back(word.value);
    }
    if (callee.site_count != 0) context.push_back(Column(CallColumn(kernel_, call)).value);
    return context;
  }

  codegen::RegisterLimits register_limits() const override { return {}; }
  llvm::Value* PortCell(size_t) override { FailInternal("the GPU passes everything in registers"); }

 private:
  static bool HasResult(Op op) {
    return Info(op).results == Results::kOne || HasSeveralResults(op);
  }

  bool is_function() const { return &kernel_ != &module_.kernel; }
  bool is_serial() const { return module_.variant == Variant::kSerial; }
  bool UsesPool(const BodyLayout& body) const {
    return layout_.has_scratch_pool && body.scratch_end != 0;
  }

  std::vector<size_t> NeededWords(const Kernel& function, const BodyLayout& body) const {
    std::vector<size_t> positions(function.buffers.size());
    std::iota(positions.begin(), positions.end(), size_t{LaunchLayout::kFirstBuffer});
    if (function.site_count != 0) positions.push_back(LaunchLayout::kFaults);
    if (UsesPool(body))
      positions.insert(positions.end(), {LaunchLayout::kWidth, LaunchLayout::kScratch});
    return positions;
  }

  Reg Column(uint32_t column) {
    return is_function() ? module_.slot_table_memory[table_row_ + column]
                         : gpu_.UInt(module_.slot_table[column]);
  }

  void LocateThread() {
    thread_ = is_serial() ? gpu_.Word(0) : gpu_.GlobalThread();
    threads_ = is_serial() ? gpu_.Word(1) : gpu_.ThreadCount();
  }

  bool has_thread_totals() const { return layout_.has_thread_totals && !is_serial(); }

  Reg Word(size_t position) {
    if (is_function()) return passed_words_[position];
    if (!layout_.has_table) return gpu_.Parameter(position);
    return gpu_.Input(kUInt64, gpu_.Parameter(0))[gpu_.Word(position)];
  }

  Reg BufferAddress(size_t slot) { return Word(LaunchLayout::kFirstBuffer + slot); }

  Memory Buffer(const Instruction& in) {
    const BufferUse& use = body_layout_.buffers[in.imm];
    const Reg address = BufferAddress(in.imm);
    if (use.access == Access::kLanes || use.access == Access::kRead) {
      return gpu_.Input(use.type, address);
    }
    const bool is_shared = use.access == Access::kUpdate && !is_serial();
    return gpu_.Global(use.type, address,
                       is_shared ? Memory::Sharing::kVolatile : Memory::Sharing::kPlain);
  }

  Reg ElementAddress(const Instruction& in, Reg index) {
    return BufferAddress(in.imm) + index.As(kUInt64) * SizeOf(kernel_.buffers[in.imm].type);
  }

  // A missing mask is true.
  Reg Operand(const Instruction& in, size_t position, uint32_t part) {
    if (in.operands[position] == kNoValue) return gpu_.Literal(kBool, 1);
    return {&gpu_, codegen::Part((*operands_)[position], part),
            kernel_.code[in.operands[position]].type};
  }

  void DeclareScratch(Reg threads) {
    scratch_stride_ = UsesPool(body_layout_) ? threads : gpu_.Word(1);
    for (size_t i = 0; i < kernel_.scratch.size(); ++i) {
      const auto [type, length] = kernel_.scratch[i];
      scratch_.push_back(UsesPool(body_layout_)
                             ? gpu_.Global(type, Word(LaunchLayout::kScratch) +
                                                     thread_ * SizeOf(type) +
                                                     threads * body_layout_.scratch_offsets[i])
                             : gpu_.Local(type, length));
    }
  }

  // Runs the packet at `begin`, and if there is an `end`, the thread's further ones below that.
  void EmitPackets(uint32_t packet, Reg begin, Reg end) {
    packet_ = packet;
    codegen::Emitter emitter(kernel_, {.parts = packet}, gpu_.builder(), *this, module_.callees);
    EmitCode(emitter, 0, kernel_.body_start);
    const auto emit_body = [&](Reg first) {
      first_ = first;
      EmitCode(emitter, kernel_.body_start, kernel_.code.size());
    };
    if (end.value == nullptr) return emit_body(begin);
    const Reg step = threads_.As(kUInt32) * packet;
    const Cell next(begin);
    gpu_.While(
        [&] {
          emit_body(*next);
          next.Set(first_ + step);
          return step < end - first_;  // The sum may have wrapped.
        },
        [] {});
  }

  void EmitCode(codegen::Emitter& emitter, ValueId begin, ValueId end) {
    for (ValueId id = begin; id < end; ++id) {
      const Instruction& in = kernel_.code[id];
      if (const auto packed = packed_.find(id); packed != packed_.end()) {
        const PackedAccess& access = *packed->second;
        if (id != access.members[access.place]) continue;
        in.op == Op::kGather ? EmitGathers(emitter, access) : EmitScatters(emitter, access);
      } else if (in.op == Op::kCast || (IsElementwise(in.op) && in.mode == kApproximate)) {
        Packet result;
        for (uint32_t part = 0; part < (in.uniform ? 1 : packet_); ++part) {
          const Reg x = ValueOf(emitter, in.operands[0], part);
          const Reg y = ValueOf(emitter, in.operands[Info(in.op).arity - 1], part);
          result.push_back((in.op == Op::kCast ? x.As(in.type) : Approximate(in.op, x, y)).value);
        }
        emitter.Define(id, result);
      } else {
        emitter.Emit(id);
      }
    }
  }

  Reg ValueOf(codegen::Emitter& emitter, ValueId id, uint32_t part = 0) {
    return {&gpu_, codegen::Part(emitter.Get(id), part), kernel_.code[id].type};
  }

  uint32_t AlignmentOf(const PackedAccess& access) const {
    return module_.variant == Variant::kAligned ? access.alignment : 1;
  }

  void EmitGathers(codegen::Emitter& emitter, const PackedAccess& access) {
    const Instruction& in = kernel_.code[access.members[access.place]];
    const std::vector<Cell> results = [&] {
      const std::vector<Reg> zeros(access.members.size(), gpu_.Literal(in.type, 0));
      return std::vector<Cell>(zeros.begin(), zeros.end());
    }();
    gpu_.If(ValueOf(emitter, in.operands[1]), [&] {
      const Memory elements = Buffer(in).From(ValueOf(emitter, in.operands[0]) - access.place);
      ForEachVector(in.type, results.size(), AlignmentOf(access), [&](uint32_t i, uint32_t count) {
        for (const Reg& value : elements.LoadVector(gpu_.UInt(i), count)) results[i++].Set(value);
      });
    });
    for (size_t i = 0; i < results.size(); ++i)
      emitter.Define(access.members[i], {(*results[i]).value});
  }

  void EmitScatters(codegen::Emitter& emitter, const PackedAccess& access) {
    const Instruction& in = kernel_.code[access.members[0]];
    std::vector<Reg> values;
    values.reserve(access.members.size());
    for (const ValueId member : access.members)
      values.push_back(ValueOf(emitter, kernel_.code[member].operands[0]));
    gpu_.If(ValueOf(emitter, in.operands[2]), [&] {
      EmitScatter(in, values, ValueOf(emitter, in.operands[1]), AlignmentOf(access));
    });
  }

  Reg EmitValue(const Instruction& in, uint32_t part) {
    const auto operand = [&](size_t position) { return Operand(in, position, part); };
    const Reg nothing = gpu_.Literal(in.type, 0);
    switch (in.op) {
      case Op::kArgument: {
        const Reg word = Word(LaunchLayout::kFirstBuffer + kernel_.buffers.size() + in.imm);
        return in.type == kBool ? word.As(kBool) : word.As(UnsignedLike(in.type)).Bitcast(in.type);
      }
      case Op::kLane: return (kernel_.scalar ? zero_ : first_ + part).As(in.type);
      case Op::kValid: return gpu_.Literal(kBool, 1);
      case Op::kLoad: return Buffer(in)[in.uniform ? zero_ : first_ + part];
      case Op::kGather: return gpu_.If(operand(1), [&] { return Buffer(in)[operand(0)]; }, nothing);
      case Op::kScratchLoad:
        return gpu_.If(
            operand(1), [&] { return scratch_[in.imm][operand(0).As(kUInt64) * scratch_stride_]; },
            nothing);
      case Op::kAtomic:
        return gpu_.If(
            operand(2), [&] { return EmitAtomic(in, operand(0), operand(1), operand(3)); },
            nothing);
      default: FailInternal("no GPU code for ", Name(in.op));
    }
  }

  void EmitEffect(const Instruction& in, uint32_t part) {
    const auto operand = [&](size_t position) { return Operand(in, position, part); };
    switch (in.op) {
      case Op::kStore: return Buffer(in).Store(first_, operand(0));
      case Op::kScatter:
        return gpu_.If(operand(2), [&] { EmitScatter(in, {operand(0)}, operand(1), 1); });
      case Op::kReduce: return Accumulate(in.imm, operand(0));
      case Op::kReport: return gpu_.If(operand(1), [&] { EmitReport(in, operand(0), operand(2)); });
      default:
        return gpu_.If(operand(2), [&] {
          scratch_[in.imm].Store(operand(1).As(kUInt64) * scratch_stride_, operand(0));
        });
    }
  }

  void EmitReport(const Instruction& in, Reg index, Reg size) {
    const Memory faults =
        gpu_.Global(kUInt64, Word(LaunchLayout::kFaults), Memory::Sharing::kVolatile);
    if (!is_function()) return faults.Store(gpu_.Word(in.imm), index.As(kUInt64));
    const Reg word = (size.As(kUInt64) << 32) | index.As(kUInt64);
    faults.Store(Column(SiteColumn(kernel_, in.imm)), word);
  }

  // `values` go to consecutive elements, and `in` is the scatter of the first.
  void EmitScatter(const Instruction& in, const std::vector<Reg>& values, Reg index,
                   uint32_t alignment) {
    const auto op = static_cast<ReduceOp>(in.mode & ~kStructured);
    if (op == ReduceOp::kNone) {
      const Memory elements = Buffer(in).From(index);
      return ForEachVector(in.type, values.size(), alignment, [&](uint32_t i, uint32_t count) {
        elements.StoreVector(gpu_.UInt(i), {&values[i], count});
      });
    }
    if (is_serial()) return Buffer(in).Store(index, Combine(op, Buffer(in)[index], values[0]));
    const Instruction& term = kernel_.code[in.operands[0]];
    const Terms terms = {op, values, alignment, term.op != Op::kCast || term.mode != kWidenedTerm};
    if (body_layout_.buffers[in.imm].access == Access::kCombine) {
      AggregatedCombine(terms, index, ElementAddress(in, index));
    } else {
      AtomicCombine(terms, ElementAddress(in, index));
    }
  }

  Reg EmitAtomic(const Instruction& in, Reg value, Reg index, Reg expected) {
    const auto atomic = static_cast<AtomicOp>(in.mode);
    const bool adds = atomic == AtomicOp::kAdd;
    const bool compares = atomic == AtomicOp::kCompareExchange;
    if (is_serial()) {
      const Reg old = Buffer(in)[index];
      Buffer(in).Store(index, adds       ? Combine(ReduceOp::kAdd, old, value)
                              : compares ? Select(HaveSameBits(old, expected), value, old)
                                         : value);
      return old;
    }
    const Reg address = ElementAddress(in, index);
    if (compares) return AtomicCompareExchange(address, expected, value);
    if (adds && IsInteger(value.type) && Gpu::IsLiteral(value)) {
      return AggregatedIncrement(index, address, value);
    }
    return AtomicCombine(adds ? ReduceOp::kAdd : ReduceOp::kNone, address, value);
  }

  Memory ThreadTotal(Type type, Reg reduction) {
    return Total(gpu_, type, Word(LaunchLayout::kTotals), threads_, reduction, thread_);
  }

  void StartThreadTotals() {
    ForEachRun(kernel_, layout_, [&](BufferUse use, size_t begin, size_t end) {
      gpu_.For(gpu_.Word(begin), gpu_.Word(end), gpu_.Word(1), [&](Reg reduction) {
        ThreadTotal(use.type, reduction).Store(zero_, IdentityOf(gpu_, use.op, use.type));
      });
    });
    gpu_.If(thread_ == 0, [&] {
      for (size_t row = 0; row < layout_.reductions.size(); ++row) {
        rows_[layout_.reductions[row]] = row;
        Total(gpu_, kUInt64, Word(LaunchLayout::kTotals), threads_, gpu_.Word(row), threads_)
            .Store(zero_, BufferAddress(layout_.reductions[row]));
      }
    });
  }

  void StartSums() {
    for (const uint32_t slot : layout_.reductions) {
      const BufferUse& use = kernel_.buffers[slot];
      // A single running sum of floats would soon stop growing.
      const bool widens = is_serial() && use.type == kFloat32 && use.op == ReduceOp::kAdd;
      rows_[slot] = sums_.size();
      sums_.emplace_back(IdentityOf(gpu_, use.op, widens ? kFloat64 : use.type));
    }
  }

  void Accumulate(size_t slot, Reg value) {
    const ReduceOp op = kernel_.buffers[slot].op;
    if (has_thread_totals()) {
      const Memory total = ThreadTotal(value.type, gpu_.Word(rows_[slot]));
      return total.Store(zero_, Combine(op, total[zero_], value));
    }
    const Cell& sum = sums_[rows_[slot]];
    const Reg running = *sum;
    sum.Set(Combine(op, running, value.As(running.type)));
  }

  void FinishSums() {
    if (is_serial()) {
      for (const uint32_t slot : layout_.reductions) {
        const Type type = kernel_.buffers[slot].type;
        gpu_.Global(type, BufferAddress(slot)).Store(zero_, (*sums_[rows_[slot]]).As(type));
      }
      return;
    }
    const BlockReducer reducer(gpu_);
    const Reg blocks = gpu_.BlockCount();
    for (size_t i = 0; i < layout_.reductions.size(); ++i) {
      const uint32_t slot = layout_.reductions[i];
      const Reg total = reducer.Reduce(kernel_.buffers[slot].op, *sums_[rows_[slot]]);
      gpu_.If(gpu_.Thread() == 0, [&] {
        const auto entry = [&](Type type, Reg block) {
          return Total(gpu_, type, Word(LaunchLayout::kTotals), blocks, gpu_.Word(i), block);
        };
        const Reg output = BufferAddress(slot);
        gpu_.If(blocks == 1, [&] { gpu_.Global(total.type, output).Store(zero_, total); });
        gpu_.If(blocks != 1, [&] { entry(total.type, gpu_.Block()).Store(zero_, total); });
        gpu_.If(gpu_.Block() == 1, [&] { entry(kUInt64, blocks).Store(zero_, output); });
      });
    }
  }

  const DeviceModule& module_;
  Gpu& gpu_;
  const Kernel& kernel_;
  const LaunchLayout& layout_;
  const BodyLayout& body_layout_;
  Reg zero_;
  Reg thread_;
  Reg threads_;
  std::vector<size_t> rows_;  // For each slot, its place in LaunchLayout::reductions.
  std::vector<Cell> sums_;
  absl::flat_hash_map<ValueId, const PackedAccess*> packed_;  // By member.
  std::vector<Memory> scratch_;
  Reg scratch_stride_;
  // Of a function.
  std::vector<Reg> passed_words_;
  Reg table_row_;

  uint32_t packet_ = 1;
  Reg first_;  // The packet's first lane, a UInt32.
  const Operands* operands_ = nullptr;
};

}  // namespace

void EmitKernel(Gpu& gpu, const Kernel& kernel, const LaunchLayout& layout, Variant variant) {
  DeviceModule module = {.gpu = gpu, .kernel = kernel, .layout = layout, .variant = variant};
  if (std::ranges::any_of(kernel.functions, [](const Kernel& f) { return f.site_count != 0; })) {
    module.slot_table = MakeSlotTable(kernel);
    module.slot_table_memory = gpu.Constants(module.slot_table);
  }
  for (size_t i = 0; i < kernel.functions.size(); ++i) {
    module.callees.push_back(
        ThreadTarget(module, kernel.functions[i], layout.functions[i]).EmitFunction());
  }
  gpu.Entry(kMainEntry, layout.has_table ? 1 : layout.word_count,
            [&] { ThreadTarget(module, kernel, layout.body).EmitEntry(); });
  if (layout.reductions.empty() || variant == Variant::kSerial) return;
  gpu.Entry(kFinishEntry, 2, [&] { EmitFinish(gpu, kernel, layout); });
}

}  // namespace tracejit::cuda
