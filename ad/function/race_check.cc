#include "ad/function/race_check.h"

#include <algorithm>

#include "ad/function/loop_region.h"
#include "ad/tape/ops.h"
#include "ir/base/flags.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::ad {
namespace {

enum Field : uint8_t { kReads, kWrites, kSum, kSquares, kFields };

}  // namespace

void RaceCheck::Note(Slot& array, const Var& index, const Var& mask, bool writes) {
  if (!HasFlag(Flag::kDebug) || LoopRegion::Current() == nullptr || !trace_state.strict) return;
  uint32_t width = std::max(index.free_width(), mask.free_width());
  LoopRegion* outermost = nullptr;
  for (LoopRegion* loop = LoopRegion::Current(); loop != nullptr; loop = loop->outer()) {
    outermost = loop;
    if (loop->entry && width == 1) width = loop->entry.free_width();
  }
  const uint64_t size = uint64_t{kFields} * array.value.free_width();
  // A recording could not read the outcome.
  if (width <= 1 || size == 0 || size > kMaxWidth || trace_state.observer != nullptr) return;

  std::vector<Shadow>& shadows = outermost->races.shadows_;
  auto shadow = std::ranges::find(shadows, &array, [](const Shadow& s) { return s.array.get(); });
  if (shadow == shadows.end()) {
    const Var zeros =
        trace::Literal(index.backend(), Type::kUInt64, 0, static_cast<uint32_t>(size));
    shadows.push_back({Ref<Slot>(&array), MakeRef<Slot>(zeros, /*differentiable=*/false)});
    shadow = shadows.end() - 1;
    outermost->Predate(*shadow->sums);
  }
  (writes ? shadow->is_written : shadow->is_read) = true;
  shadow->widths.push_back(width);

  const Value lane = Cast(trace::Lanes(index.backend(), width), Type::kUInt64);
  const auto add = [&](Field field, const Value& term) {
    const Value position = Value(index) * double{kFields} + static_cast<double>(field);
    Write(*shadow->sums, trace::Scatter(ReduceOp::kAdd, Read(*shadow->sums).var(), term.var(),
                                        position.var(), mask));
  };
  add(writes ? kWrites : kReads, Like(lane, 1));
  add(kSum, lane);
  add(kSquares, lane * lane);
}

bool RaceCheck::has_suspects() const {
  return std::ranges::any_of(shadows_, [](const Shadow& s) { return s.is_read && s.is_written; });
}

Var RaceCheck::FirstRace(uint32_t width, absl::FunctionRef<Var(const Slot&)> final) const {
  const BackendId backend = shadows_.at(0).sums->value.backend();
  const Value none = trace::Literal(backend, Type::kUInt32, kMaxWidth);
  Value first = none;
  for (const Shadow& shadow : shadows_) {
    const auto is_loops = [&](uint32_t lanes) { return lanes == width; };
    if (!shadow.is_read || !shadow.is_written || !std::ranges::all_of(shadow.widths, is_loops))
      continue;
    const Var sums = final(*shadow.sums);
    const Value element = trace::Lanes(backend, sums.width() / kFields);
    const auto get = [&](Field field) -> Value {
      const Value position = element * double{kFields} + static_cast<double>(field);
      return trace::Gather(sums, position.var(), trace::True(backend));
    };
    // Numbers are all equal exactly if their variance is zero.
    const Value differ =
        ~Equal((get(kReads) + get(kWrites)) * get(kSquares), get(kSum) * get(kSum));
    const Value races = differ & (get(kReads) > 0) & (get(kWrites) > 0);
    first =
        Apply(Op::kMin, first, trace::Reduce(ReduceOp::kMin, Select(races, element, none).var()));
  }
  return first.var();
}

}  // namespace tracejit::ad
