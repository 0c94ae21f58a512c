// A reverse-mode loop counts down, and seeks the state after k steps for each k in turn. Running
// the seek from the start each time would take quadratic time, so its states are kept in scratch
// memory.
//
// The store has levels of C slots. Level l holds every C^l-th state of the window of C^(l+1) steps
// that k is in, and is filled again from the level above when k leaves that window. A loop of n
// steps thus runs log n / log C times over, and just once if its whole trajectory fits.

#include <algorithm>
#include <utility>

#include "ir/schedule/lowering.h"

namespace tracejit::schedule {
namespace {

constexpr uint32_t kFewestBits = 2;
constexpr uint32_t kMostBits = 10;

// One more than the levels need, for the initial state.
constexpr uint64_t SlotCount(uint32_t bits) { return (uint64_t{(31 + bits) / bits} << bits) + 1; }

}  // namespace

bool Lowering::CanUseCheckpoints(StepId id) const {
  if (static_cast<LoopHint>(program_[id].mode) != LoopHint::kSeek || countdown_.loop == kNoStep ||
      countdown_.loop != flow_.parent(id)) {
    return false;
  }
  const LoopView outer(program_, countdown_.loop);
  const LoopView loop(program_, id);
  const absl::Span<const StepId> bound = program_.operands(loop.condition());
  if (program_[loop.condition()].op != Op::kLt || bound[1] != outer.parameter(0) ||
      loop.entry() != outer.mask() || flow_.result(id, 0) != kNoStep) {
    return false;
  }
  // Those are all that it may need from the countdown: its steps must be the same each time.
  return flow_.inputs(id).size() == 2;
}

void Lowering::LowerSeek(StepId id) {
  KernelBuilder& b = *builder_;
  const Countdown countdown = std::exchange(countdown_, Countdown());
  const ValueId outer_running = running_;
  const LoopView loop(program_, id);
  variations_.Solve(id, /*varying_state=*/true);

  // The counter is left out, and with it the condition.
  std::vector<State> states;
  uint64_t state_bytes = 0;
  for (uint32_t i = 1; i < loop.states(); ++i) {
    const Step& step = program_[loop.parameter(i)];
    if (!flow_.is_needed(loop.parameter(i))) continue;
    const ValueId cell = step.is_local() ? NewScratch(step.type, step.length)
                                         : b.Variable(b.Literal(step.type, 0), /*uniform=*/false);
    states.push_back({i, loop.parameter(i), loop.next(i), flow_.result(id, i), cell});
    state_bytes += SizeOf(step.type) * std::max(step.length, 1U);
  }
  uint32_t bits = kMostBits;
  while (bits > kFewestBits && SlotCount(bits) * state_bytes > scratch_budget_) --bits;
  std::vector<uint32_t> stores;
  for (const State& state : states) {
    const Step& step = program_[state.parameter];
    stores.push_back(NewScratch(step.type, SlotCount(bits) * std::max(step.length, 1U)));
  }

  const auto op = [&](Op code, ValueId x, ValueId y) { return b.Apply(code, {x, y}); };
  const ValueId one = b.Index(1);
  const ValueId last_slot = b.Index((1U << bits) - 1);
  const auto slot_at = [&](ValueId level, ValueId number) {
    return op(Op::kAdd, op(Op::kShl, level, b.Index(bits)), op(Op::kAnd, number, last_slot));
  };
  const auto for_elements = [&](size_t i, ValueId slot, const auto& body) {
    const uint32_t length = program_[states[i].parameter].length;
    const ValueId start = op(Op::kMul, slot, b.Index(length));
    b.For(length, [&](ValueId element) { body(element, op(Op::kAdd, start, element)); });
  };
  // `value` is that of a state, or the scratch array of a local one.
  const auto save = [&](size_t i, ValueId value, ValueId slot) {
    if (!program_[states[i].parameter].is_local()) return ScratchStore(stores[i], value, slot);
    for_elements(i, slot, [&](ValueId element, ValueId place) {
      ScratchStore(stores[i], ScratchLoad(value, element), place);
    });
  };
  const auto restore = [&](size_t i, ValueId slot) {
    if (!program_[states[i].parameter].is_local()) return ScratchLoad(stores[i], slot);
    for_elements(i, slot, [&](ValueId element, ValueId place) {
      ScratchStore(states[i].cell, ScratchLoad(stores[i], place), element);
    });
    return states[i].cell;
  };

  const ValueId remaining = values_[LoopView(program_, countdown.loop).parameter(0)];
  const ValueId k = op(Op::kSub, remaining, one);
  const ValueId is_first = op(Op::kEq, remaining, countdown.most_trips);
  const Ordering ordering = OrderBody(id, states);

  const auto fill_level = [&](ValueId level) {
    const ValueId shift = op(Op::kMul, level, b.Index(bits));
    const ValueId window_shift = op(Op::kAdd, shift, b.Index(bits));
    const ValueId window = op(Op::kShr, k, window_shift);
    const ValueId source = slot_at(op(Op::kAdd, level, one), window);
    for (size_t i = 0; i < states.size(); ++i) {
      const ValueId value = restore(i, source);
      if (!program_[states[i].parameter].is_local()) b.Set(states[i].cell, value);
    }
    const ValueId stride_mask = op(Op::kSub, op(Op::kShl, one, shift), one);
    const ValueId last_step = op(Op::kShl, op(Op::kShr, k, shift), shift);
    const ValueId counter = b.Variable(op(Op::kShl, window, window_shift), /*uniform=*/true);
    b.Repeat([&] {
      const ValueId step = b.Get(counter);
      const ValueId next_step = op(Op::kAdd, step, one);
      BindParameters(id, states);
      values_[loop.parameter(0)] = next_step;
      b.When(op(Op::kEq, op(Op::kAnd, step, stride_mask), b.Index(0)), [&] {
        const ValueId slot = slot_at(level, op(Op::kShr, step, shift));
        for (size_t i = 0; i < states.size(); ++i) save(i, values_[states[i].parameter], slot);
      });
      b.BreakUnless(op(Op::kNe, step, last_step));
      running_ = countdown.lanes;
      if (!b.is_uniform(countdown.trips))
        running_ = Running(op(Op::kLt, next_step, countdown.trips));
      marker_.Count(running_);
      LowerRuns(ordering.head);
      LowerRuns(ordering.rest);
      Advance(states, /*blend_all=*/false);
      b.Set(counter, next_step);
    });
  };

  b.When(op(Op::kOr, is_first, op(Op::kEq, op(Op::kAnd, k, last_slot), last_slot)), [&] {
    const ValueId top_bit = op(Op::kSub, b.Index(31), b.Apply(Op::kLzcnt, {op(Op::kOr, k, one)}));
    const ValueId top_level = op(Op::kDiv, top_bit, b.Index(bits));
    b.When(is_first, [&] {
      const ValueId slot = slot_at(op(Op::kAdd, top_level, one), b.Index(0));
      for (size_t i = 0; i < states.size(); ++i)
        save(i, values_[loop.initial(states[i].number)], slot);
    });
    const ValueId trailing_ones = b.Apply(Op::kTzcnt, {b.Apply(Op::kNot, {k})});
    const ValueId stale_level = op(Op::kSub, op(Op::kDiv, trailing_ones, b.Index(bits)), one);
    const ValueId levels =
        b.Variable(b.Apply(Op::kSelect, {is_first, top_level, stale_level}), /*uniform=*/true);
    b.Repeat([&] {
      const ValueId level = b.Get(levels);
      fill_level(level);
      b.BreakUnless(op(Op::kNe, level, b.Index(0)));
      b.Set(levels, op(Op::kSub, level, one));
    });
  });
  running_ = outer_running;
  countdown_ = countdown;

  for (size_t i = 0; i < states.size(); ++i) {
    if (states[i].result == kNoStep) continue;
    results_[ResultKey(id, states[i].number)] = restore(i, op(Op::kAnd, k, last_slot));
  }
}

}  // namespace tracejit::schedule
