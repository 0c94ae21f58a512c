// A loop runs until all lanes of the packet are done. If they all run equally long it needs no
// mask.

#include <utility>

#include "ir/schedule/lowering.h"

namespace tracejit::schedule {

std::vector<Lowering::State> Lowering::DeclareStates(StepId id, bool diverges) {
  KernelBuilder& b = *builder_;
  const LoopView loop(program_, id);
  std::vector<State> states;
  for (uint32_t i = 0; i < loop.states(); ++i) {
    const StepId parameter = loop.parameter(i);
    const StepId initial = loop.initial(i);
    if (!flow_.is_needed(parameter)) continue;
    if (program_[parameter].is_array()) {
      arrays_[parameter] = flow_.parent(id) == kNoStep ? parameter : arrays_[initial];
      continue;
    }
    State& state = states.emplace_back(State{i, parameter, loop.next(i), flow_.result(id, i)});
    if (program_[parameter].is_local()) {
      state.cell = OwnLocal(initial, id);
      continue;
    }
    const bool uniform = variations_[parameter] == Variation::kUniform;
    // The counter of a countdown is uniform even if its initial value is not.
    const bool starts_late = uniform && !b.is_uniform(values_[initial]);
    state.cell = b.Variable(starts_late ? b.Index(0) : values_[initial], uniform);
    if (state.result == kNoStep) continue;
    state.final =
        uniform && diverges ? b.Variable(values_[initial], /*uniform=*/false) : state.cell;
  }
  return states;
}

Ordering Lowering::OrderBody(StepId id, absl::Span<const State> states) {
  const StepId condition = LoopView(program_, id).condition();
  std::vector<StepId> roots = {condition};
  for (const State& state : states) roots.push_back(state.next);
  std::erase_if(roots, [&](StepId root) { return flow_.parent(root) != id; });
  Ordering ordering = OrderSteps(flow_, flow_.members(id), roots, condition, trace_order_);

  // A mask from further out keeps the last use that its own level gave it.
  std::vector<std::pair<StepId, uint32_t>> outer_masks;
  for (const std::vector<Run>* runs : {&ordering.head, &ordering.rest}) {
    for (const Run& run : *runs) {
      for (const StepId mask : run.masks) {
        if (flow_.parent(mask) != id) outer_masks.emplace_back(mask, last_uses_[mask]);
      }
    }
  }
  NoteUses(ordering, roots);
  for (const auto& [mask, last_use] : outer_masks) last_uses_[mask] = last_use;
  return ordering;
}

void Lowering::BindParameters(StepId id, absl::Span<const State> states) {
  values_[LoopView(program_, id).mask()] = builder_->Literal(Type::kBool, 1);
  for (const State& state : states) {
    values_[state.parameter] =
        program_[state.parameter].is_local() ? state.cell : builder_->Get(state.cell);
  }
}

// Lanes that are not running keep their final values, and with `blend_all` all their state.
void Lowering::Advance(absl::Span<const State> states, bool blend_all) {
  KernelBuilder& b = *builder_;
  marker_.BeginOverhead();
  std::vector<std::pair<uint32_t, uint32_t>> copies;
  for (const State& state : states) {
    const Step& step = program_[state.parameter];
    const ValueId next = values_[state.next];
    if (!step.is_local() || next == state.cell) continue;
    uint32_t source = next;
    for (const State& other : states) {
      if (!program_[other.parameter].is_local() || other.cell != next) continue;
      // It is about to be overwritten itself.
      source = NewScratch(step.type, step.length);
      CopyLocal(source, next);
    }
    copies.emplace_back(state.cell, source);
  }
  for (const auto& [target, source] : copies) CopyLocal(target, source, running_);

  for (const State& state : states) {
    if (program_[state.parameter].is_local()) continue;
    ValueId next = values_[state.next];
    if (state.final != kNoValue && state.final != state.cell) {
      b.Set(state.final, b.Apply(Op::kSelect, {running_, next, b.Get(state.final)}));
    } else if (!b.is_uniform(state.cell) && (blend_all || state.final != kNoValue)) {
      next = b.Apply(Op::kSelect, {running_, next, values_[state.parameter]});
    }
    b.Set(state.cell, next);
  }
}

void Lowering::LowerIterations(StepId id, absl::Span<const State> states, ValueId entry) {
  KernelBuilder& b = *builder_;
  const LoopView loop(program_, id);
  const bool diverges = variations_.Diverges(id);
  const bool counts_down = static_cast<LoopHint>(program_[id].mode) == LoopHint::kCountdown;
  const Ordering ordering = OrderBody(id, states);

  ValueId running = kNoValue;
  if (counts_down) {
    // Lanes with fewer trips start later, so that all of them seek the same step.
    const ValueId trips = values_[loop.initial(0)];
    countdown_ = {id, entry, trips, trips};
    if (diverges) {
      countdown_.most_trips = b.LaneMax(b.Apply(Op::kSelect, {entry, trips, b.Index(0)}));
      b.Set(states[0].cell, countdown_.most_trips);
    }
  } else if (diverges) {
    running = b.Variable(entry, /*uniform=*/false);
  }

  // Without divergence no lane needs its state kept for it.
  std::vector<State> updates(states.begin(), states.end());
  for (State& state : updates) state.final = diverges ? state.final : kNoValue;
  b.Repeat([&] {
    BindParameters(id, states);
    if (running != kNoValue) running_ = b.Get(running);
    LowerRuns(ordering.head);
    marker_.BeginOverhead();
    ValueId condition = values_[loop.condition()];
    if (running != kNoValue) {
      running_ = Running(condition);
      b.Set(running, running_);
      condition = b.Any(running_);
    }
    b.BreakUnless(condition);
    if (counts_down && diverges) {
      const ValueId has_started = b.Apply(Op::kLe, {values_[loop.parameter(0)], countdown_.trips});
      running_ = b.Apply(Op::kAnd, {entry, has_started});
    }
    marker_.Count(running_);
    LowerRuns(ordering.rest);
    Advance(updates, counts_down && diverges);
  });
}

void Lowering::LowerLoop(StepId id) {
  tested_masks_.clear();  // Their lanes may leave the loop first.
  if (CanUseCheckpoints(id)) return LowerSeek(id);
  KernelBuilder& b = *builder_;
  variations_.Solve(id, /*varying_state=*/false);
  const std::vector<State> states = DeclareStates(id, variations_.Diverges(id));

  const ValueId outer_running = running_;
  const Countdown outer_countdown = std::exchange(countdown_, Countdown());
  const ValueId entry_mask = values_[LoopView(program_, id).entry()];
  const ValueId entry = b.is_uniform(entry_mask) ? running_ : Running(entry_mask);
  if (entry_mask == b.Literal(Type::kBool, 1)) {
    LowerIterations(id, states, entry);
  } else {
    b.When(b.is_uniform(entry_mask) ? entry_mask : b.Any(entry),
           [&] { LowerIterations(id, states, entry); });
  }
  running_ = outer_running;
  countdown_ = outer_countdown;

  for (const State& state : states) {
    if (state.result == kNoStep) continue;
    results_[ResultKey(id, state.number)] =
        program_[state.parameter].is_local() ? state.cell : b.Get(state.final);
  }
}

}  // namespace tracejit::schedule
