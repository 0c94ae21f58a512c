#include "ir/kernel/scatter_log.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>

#include "ir/kernel/writer.h"

namespace tracejit {
namespace {

using Access = BufferUse::Access;

// What a body, with all that it calls, does to one of its slots.
struct SlotUse {
  uint32_t ops = 0;  // A bit for each ReduceOp of a scatter.
  bool is_read = false;
  uint32_t scatters = 0;
  bool repeats = false;  // One of them is in a loop or a function.
  bool is_logged = false;
  uint32_t keys = 0;  // If it is logged. The cursors are in the next slot.
};
using SlotUses = std::vector<SlotUse>;

// The functions come first, and the kernel's own code last.
const Kernel* BodyAt(const Kernel& kernel, size_t number) {
  return number < kernel.functions.size() ? &kernel.functions[number] : &kernel;
}

SlotUses UsesOf(const Kernel& body, const std::vector<SlotUses>& functions) {
  SlotUses uses(body.buffers.size());
  int loops = 0;
  for (const Instruction& in : body.code) {
    if (in.op == Op::kRepeat) ++loops;
    if (in.op == Op::kEndRepeat) --loops;
    if (in.op == Op::kGather || in.op == Op::kAtomic || IsProduct(in.op))
      uses[in.imm].is_read = true;
    if (in.op != Op::kScatter) continue;
    uses[in.imm].ops |= 1U << (in.mode & ~kStructured);
    uses[in.imm].repeats |= loops != 0;
    ++uses[in.imm].scatters;
  }
  for (const CallSite& call : body.calls) {
    for (size_t slot = 0; slot < call.buffers.size(); ++slot) {
      SlotUse& use = uses[call.buffers[slot]];
      use.ops |= functions[call.function][slot].ops;
      use.is_read |= functions[call.function][slot].is_read;
      use.repeats = true;
    }
  }
  return uses;
}

// A function's slot is logged in all of its calls, or in none.
void SpreadAlongCalls(const Kernel& kernel, std::vector<SlotUses>& uses) {
  for (bool changed = true; std::exchange(changed, false);) {
    for (size_t number = 0; number < uses.size(); ++number) {
      for (const CallSite& call : BodyAt(kernel, number)->calls) {
        for (size_t slot = 0; slot < call.buffers.size(); ++slot) {
          bool& outer = uses[number][call.buffers[slot]].is_logged;
          bool& inner = uses[call.function][slot].is_logged;
          changed |= outer != inner;
          outer = inner = outer || inner;
        }
      }
    }
  }
}

bool HasLogs(const SlotUses& uses) { return std::ranges::any_of(uses, &SlotUse::is_logged); }

// A function with logs takes the place of its lane's cursor as a last parameter.
class Rewriter {
 public:
  Rewriter(const Kernel& kernel, const std::vector<SlotUses>& uses, size_t number, bool is_quiet)
      : kernel_(kernel),
        all_uses_(uses),
        uses_(uses[number]),
        old_(*BodyAt(kernel, number)),
        is_quiet_(is_quiet),
        body_(old_),
        writer_(body_) {}

  Kernel Run() && {
    Declare();
    body_.code.clear();
    std::vector<ValueId> new_ids;
    for (Instruction in : old_.code) {
      if (new_ids.size() == old_.body_start && HasLogs(uses_)) FindPlace();
      for (ValueId& operand : in.operands) {
        if (operand != kNoValue) operand = new_ids[operand];
      }
      new_ids.push_back(Rewrite(in));
    }
    return std::move(body_);
  }

 private:
  void Declare() {
    for (size_t slot = 0; slot < uses_.size(); ++slot) {
      BufferUse& use = body_.buffers[slot];
      if (is_quiet_ && (use.access == Access::kStore || use.access == Access::kReduce)) {
        use = {use.type, Access::kRead};
      }
      if (!uses_[slot].is_logged) continue;
      use = {use.type, Access::kUpdate};
      body_.buffers.push_back({Type::kUInt32, Access::kUpdate});
      body_.buffers.push_back({Type::kUInt64, Access::kUpdate});
    }
    for (CallSite& call : body_.calls) {
      for (size_t slot = 0; slot < all_uses_[call.function].size(); ++slot) {
        const SlotUse& use = uses_[call.buffers[slot]];
        if (use.is_logged) call.buffers.insert(call.buffers.end(), {use.keys, use.keys + 1});
      }
      if (is_quiet_) call.sites.clear();
    }
    if (is_quiet_) body_.site_count = 0;
  }

  void FindPlace() {
    if (&old_ == &kernel_) {
      const ValueId lane = writer_.Lane();
      place_ = writer_.Apply(Op::kAdd, lane, writer_.UInt(1));
      return;
    }
    place_ = writer_.Emit(Op::kParameter, Type::kUInt32, body_.parameters.size());
    body_.parameters.push_back({Type::kUInt32});
  }

  ValueId Rewrite(const Instruction& in) {
    if (in.op == Op::kScatter && uses_[in.imm].is_logged) {
      LogTerm(in);
      return kNoValue;
    }
    const bool has_effect = in.op == Op::kScatter || in.op == Op::kStore || in.op == Op::kReduce ||
                            in.op == Op::kReport;
    if (is_quiet_ && has_effect) return kNoValue;
    if (in.op == Op::kCall) {
      const uint32_t callee = old_.calls[in.imm].function;
      const size_t position = kernel_.functions[callee].parameters.size();
      if (HasLogs(all_uses_[callee])) {
        writer_.Emit(Op::kPass, Type::kUInt32, PortOf(in.imm, position), place_);
      }
    }
    return writer_.Append(in);
  }

  void LogTerm(const Instruction& in) {
    KernelWriter& w = writer_;
    const auto [value, index, mask, none] = in.operands;
    const uint32_t keys = uses_[in.imm].keys;
    const uint32_t cursors = keys + 1;
    const ValueId position = w.Gather(cursors, place_, mask);
    const ValueId capacity = w.Gather(cursors, w.UInt(0), mask);
    w.Overwrite(cursors, w.Apply(Op::kAdd, position, w.Literal(Type::kUInt64, 1)), place_, mask);
    const ValueId fits = w.And(mask, w.Apply(Op::kLt, position, capacity));
    const ValueId entry = w.Cast(position, Type::kUInt32);
    w.Overwrite(keys, index, entry, fits);
    w.Overwrite(in.imm, value, entry, fits);
  }

  const Kernel& kernel_;
  const std::vector<SlotUses>& all_uses_;
  const SlotUses& uses_;
  const Kernel& old_;
  bool is_quiet_;
  Kernel body_;
  KernelWriter writer_;
  ValueId place_ = kNoValue;
};

Kernel Rewrite(const Kernel& kernel, const std::vector<SlotUses>& uses, bool is_quiet) {
  Kernel result = Rewriter(kernel, uses, kernel.functions.size(), is_quiet).Run();
  for (size_t number = 0; number < kernel.functions.size(); ++number) {
    result.functions[number] = Rewriter(kernel, uses, number, is_quiet).Run();
  }
  Verify(result);
  return result;
}

}  // namespace

std::optional<LoggingKernel> LogScatters(const Kernel& kernel, absl::Span<const uint32_t> slots) {
  std::vector<SlotUses> uses;
  for (size_t number = 0; number <= kernel.functions.size(); ++number) {
    uses.push_back(UsesOf(*BodyAt(kernel, number), uses));
  }
  for (const uint32_t slot : slots) uses.back()[slot].is_logged = true;
  SpreadAlongCalls(kernel, uses);
  for (SlotUses& body : uses) {
    auto next = static_cast<uint32_t>(body.size());
    for (SlotUse& use : body) {
      if (use.is_logged) use.keys = std::exchange(next, next + 2);
    }
  }

  LoggingKernel result;
  bool reads_own_writes = false;
  for (uint32_t slot = 0; slot < kernel.buffers.size(); ++slot) {
    const SlotUse& use = uses.back()[slot];
    const Access access = kernel.buffers[slot].access;
    reads_own_writes |= use.is_read && (access == Access::kUpdate || access == Access::kCombine);
    if (!use.is_logged) continue;
    if (use.is_read || !std::has_single_bit(use.ops)) return std::nullopt;
    result.logs.push_back({slot, use.keys, use.keys + 1,
                           static_cast<ReduceOp>(std::countr_zero(use.ops)),
                           use.repeats ? std::nullopt : std::optional(use.scatters)});
  }
  result.whole = Rewrite(kernel, uses, /*is_quiet=*/false);
  if (!reads_own_writes) result.quiet = Rewrite(kernel, uses, /*is_quiet=*/true);
  return result;
}

}  // namespace tracejit
