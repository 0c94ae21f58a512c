#include "ad/function/access.h"

#include <utility>

#include "ad/function/loop_region.h"
#include "ad/function/region.h"
#include "ad/rules/memory.h"
#include "ad/tape/ops.h"
#include "backends/runtime/budget.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"
#include "ir/trace/range_check.h"

namespace tracejit::ad {
namespace {

struct Address {
  Var index;
  Var mask;
};

// `lanes` is the width of the access's other operands.
Var ActiveLanes(const Var& index, const Var& mask, uint32_t lanes) {
  if (mask.type() != Type::kBool) {
    Fail(ErrorKind::kType, "tracejit: `active` must be a Bool, not ", Name(mask.type()), ".");
  }
  // Evaluated code may work on arrays that have nothing to do with the lanes of its loop or branch.
  const Var* running = trace_state.mask;
  if (running != nullptr && trace_state.scope == nullptr && running->free_width() != 1) {
    for (const uint32_t width : {index.free_width(), mask.free_width(), lanes}) {
      if (width != 1 && width != running->free_width()) return mask;
    }
  }
  return trace::RunningLanes(mask);
}

trace::Caller CallerOf(ReduceOp op) {
  if (op == ReduceOp::kNone) return trace::Caller::kPlain;
  return op == ReduceOp::kAdd ? trace::Caller::kScatterAdd : trace::Caller::kScatterReduce;
}

trace::Caller CallerOf(AtomicOp op) {
  if (op == AtomicOp::kAdd) return trace::Caller::kScatterInc;
  return op == AtomicOp::kExchange ? trace::Caller::kScatterExch : trace::Caller::kScatterCas;
}

Address Resolve(Access access, const Var& index, Extent size, const Var& mask, uint32_t lanes = 1,
                trace::Caller caller = trace::Caller::kPlain) {
  Var position = trace::ToIndex(index);
  Var active = trace::CheckRange(access, position, size, ActiveLanes(index, mask, lanes), caller);
  return {std::move(position), std::move(active)};
}

Var Neighbour(const Var& first, size_t distance) {
  if (distance == 0) return first;
  return trace::Apply(Op::kAdd, first, trace::Literal(first.backend(), Type::kUInt32, distance));
}

Value Addressed(Slot& slot) {
  Value array = Read(slot);
  if (const Region* region = Region::Current()) region->NoteRead(array.var());
  return array;
}

// The array that a scatter is to change.
Value Target(Slot& slot) {
  runtime::EnforceBudget(Var(slot.value.var()));
  Value array = Addressed(slot);
  const Scope* body = Scope::BodyOf(trace_state.scope);
  if (body == nullptr) return array;
  if (LoopRegion::Current() == nullptr) {
    Fail(ErrorKind::kRuntime,
         "tracejit.scatter(): the derivative of a symbolic loop cannot have effects. Use "
         "mode=\"evaluated\" for the loop.");
  }
  if (Scope::BodyOf(array.var().scope()) != body) {
    Fail(ErrorKind::kRuntime,
         "tracejit.scatter(): the target was created inside a symbolic loop, where all lanes and "
         "iterations would share it. Create it before the loop, or use alloc_local().");
  }
  return array;
}

}  // namespace

Value Gather(Slot& source, const Var& index, const Var& mask) {
  const Value array = Addressed(source);
  if (array.free_width() != 1) {
    const Address at = Resolve(Access::kGather, index, Extent::Free(array.free_width()), mask);
    RaceCheck::Note(source, at.index, at.mask, /*writes=*/false);
    return GatherUnchecked(array, at.index, at.mask);
  }
  const Var first = trace::Literal(index.backend(), Type::kUInt32, 0,
                                   Extent::Free(trace::ToIndex(index).free_width()));
  const Var active = ActiveLanes(index, mask, 1);
  RaceCheck::Note(source, first, active, /*writes=*/false);
  if (Scope::BodyOf(array.var().scope()) != nullptr) return GatherUnchecked(array, first, active);
  const uint32_t width = trace::LaneSpec("gather", {&first, &active, &array.var()}).width;
  return Broadcast(Select(active, array, Like(array, 0)), Extent::Free(width));
}

std::vector<Value> GatherNeighbours(Slot& source, const Var& first, size_t count, const Var& mask,
                                    Bounds bounds) {
  const Value array = Addressed(source);
  std::vector<Value> values;
  values.reserve(count);
  if (array.free_width() == 1 || count == 0) {
    while (values.size() < count) values.push_back(Gather(source, first, mask));
    return values;
  }
  const Var active = bounds == Bounds::kTrusted
                         ? ActiveLanes(first, mask, 1)
                         : Resolve(Access::kGather, Neighbour(first, count - 1),
                                   Extent::Free(array.free_width()), mask)
                               .mask;
  for (size_t i = 0; i < count; ++i) {
    RaceCheck::Note(source, Neighbour(first, i), active, /*writes=*/false);
    values.push_back(GatherUnchecked(array, Neighbour(first, i), active));
  }
  return values;
}

void ScatterNeighbours(ReduceOp op, Slot& target, absl::Span<const Value> values, const Var& first,
                       const Var& mask) {
  uint32_t lanes = 1;
  for (const Value& value : values) lanes = lanes == 1 ? value.free_width() : lanes;
  Var active;
  for (size_t i = 0; i < values.size(); ++i) {
    const Value array = Target(target);
    if (i == 0) {
      active = Resolve(Access::kScatter, Neighbour(first, values.size() - 1),
                       Extent::Free(array.free_width()), mask, lanes, CallerOf(op))
                   .mask;
    }
    RaceCheck::Note(target, Neighbour(first, i), active, /*writes=*/true);
    Write(target, ScatterUnchecked(op, array, values[i], Neighbour(first, i), active,
                                   /*disjoint=*/i != 0));
  }
}

void Scatter(ReduceOp op, Slot& target, const Value& value, const Var& index, const Var& mask,
             bool disjoint) {
  const Value array = Target(target);
  const Address at = Resolve(Access::kScatter, index, Extent::Free(array.free_width()), mask,
                             value.free_width(), CallerOf(op));
  RaceCheck::Note(target, at.index, at.mask, /*writes=*/true);
  Write(target, ScatterUnchecked(op, array, value, at.index, at.mask, disjoint));
}

AtomicOutcome Atomic(AtomicOp op, Slot& target, const Value& value, const Var& index,
                     const Var& mask, const Var& expected) {
  const Value array = Target(target);
  const Address at = Resolve(Access::kScatter, index, Extent::Free(array.free_width()), mask,
                             value.free_width(), CallerOf(op));
  AtomicValues result = AtomicUnchecked(op, array, value, at.index, at.mask, expected);
  Write(target, std::move(result.array));

  Value succeeded = Broadcast(at.mask, Extent::Free(result.old.free_width()));
  if (op == AtomicOp::kCompareExchange) {
    const Type bits = UnsignedLike(value.type());
    succeeded = succeeded & Equal(Bitcast(result.old, bits), Bitcast(expected, bits));
  }
  return {std::move(result.old), succeeded.var()};
}

Value LocalRead(Slot& local, const Var& index, const Var& mask) {
  const Value array = Addressed(local);
  const Address at = Resolve(Access::kLocalRead, index, array.var().length(), mask);
  return LocalReadUnchecked(array, at.index, at.mask);
}

void LocalWrite(Slot& local, const Value& value, const Var& index, const Var& mask) {
  const Value array = Addressed(local);
  runtime::EnforceBudget(array.var());
  const Address at =
      Resolve(Access::kLocalWrite, index, array.var().length(), mask, value.free_width());
  Write(local, LocalWriteUnchecked(array, value, at.index, at.mask));
}

}  // namespace tracejit::ad
