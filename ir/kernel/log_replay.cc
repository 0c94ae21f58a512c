#include "ir/kernel/log_replay.h"

#include <utility>

#include "ir/kernel/writer.h"

namespace tracejit {
namespace {

using Access = BufferUse::Access;
using enum Op;

enum Slot : uint8_t { kKeys, kValues, kOrder, kTotals, kTarget };

// A kernel that reads a log in its sorted order.
class LogReader : public KernelWriter {
 public:
  LogReader(Kernel& kernel, Type type, ReduceOp op) : KernelWriter(kernel), type_(type), op_(op) {
    kernel.buffers = {{Type::kUInt32}, {type}, {Type::kUInt32}};
  }

  ValueId KeyAt(ValueId at, ValueId mask) { return Gather(kKeys, Gather(kOrder, at, mask), mask); }
  ValueId TermAt(ValueId at, ValueId mask) {
    return Gather(kValues, Gather(kOrder, at, mask), mask);
  }
  // False where `mask` is.
  ValueId HasKey(ValueId at, ValueId key, ValueId mask) {
    return And(mask, Apply(kEq, KeyAt(at, mask), key));
  }
  ValueId IsKey(ValueId key, ValueId mask) { return And(mask, Apply(kNe, key, UInt(kNoKey))); }
  ValueId Plus(ValueId at, uint32_t steps) { return Apply(kAdd, at, UInt(steps)); }

  void Accumulate(ValueId total, ValueId term, ValueId mask) {
    const Type wide = type_ == Type::kFloat16 ? Type::kFloat32 : type_;
    const ValueId old = Get(total);
    const ValueId running = Cast(old, wide);
    Set(total, Select(mask, Cast(Apply(CombiningOp(op_), running, Cast(term, wide)), type_), old));
  }

 private:
  Type type_;
  ReduceOp op_;
};

void CombineRun(LogReader& w, ValueId first, ValueId key, ValueId is_first, ValueId count) {
  const ValueId total = w.Variable(w.Gather(kTarget, key, is_first));
  const ValueId cursor = w.Variable(first);
  const ValueId active = w.Variable(is_first);
  w.While(active, [&](ValueId mask) {
    const ValueId at = w.Get(cursor);
    const ValueId size = w.UInt(kReplayBlock);
    const ValueId offset = w.Apply(kMod, at, size);
    const ValueId last = w.Plus(at, kReplayBlock - 1);
    const ValueId is_aligned = w.And(mask, w.Apply(kEq, offset, w.UInt(0)));
    const ValueId is_block = w.HasKey(last, key, w.And(is_aligned, w.Apply(kLt, last, count)));
    const ValueId of_block = w.Gather(kTotals, w.Apply(kDiv, at, size), is_block);
    w.Accumulate(total, w.Select(is_block, of_block, w.TermAt(at, mask)), mask);
    const ValueId next = w.Plus(w.Select(is_block, last, at), 1);
    w.Set(cursor, next);
    w.Set(active, w.HasKey(next, key, w.And(mask, w.Apply(kLt, next, count))));
  });
  w.Overwrite(kTarget, w.Get(total), key, is_first);
}

Kernel Verified(Kernel kernel) {
  Verify(kernel);
  return kernel;
}

}  // namespace

Kernel CursorKernel(bool is_counted) {
  constexpr Type kWord = Type::kUInt64;
  Kernel kernel = {.buffers = {{kWord, Access::kStore}}};
  if (is_counted) kernel.buffers.push_back({kWord, Access::kLanes});
  KernelWriter w(kernel);
  const ValueId capacity = w.Argument(kWord);
  const ValueId first = w.Argument(kWord);
  const ValueId place = w.Cast(w.Lane(), kWord);
  const ValueId lane = w.Apply(kSub, place, w.Literal(kWord, 1));
  const ValueId start =
      is_counted ? w.Emit(kLoad, kWord, 1) : w.Apply(kMul, lane, w.Argument(kWord));
  const ValueId is_capacity = w.Apply(kEq, place, w.Literal(kWord, 0));
  w.Emit(kStore, kWord, 0, w.Select(is_capacity, capacity, w.Apply(kSub, start, first)));
  return Verified(std::move(kernel));
}

Kernel BlockKernel(Type type, ReduceOp op) {
  Kernel kernel;
  LogReader w(kernel, type, op);
  kernel.buffers.push_back({type, Access::kStore});
  const ValueId valid = w.Valid();
  const ValueId lane = w.Lane();
  const ValueId first = w.Apply(kMul, lane, w.UInt(kReplayBlock));
  const ValueId last = w.Plus(first, kReplayBlock - 1);
  const ValueId key = w.KeyAt(first, valid);
  const ValueId is_one_run = w.HasKey(last, key, w.IsKey(key, valid));
  const ValueId total = w.Variable(w.TermAt(first, is_one_run));
  const ValueId cursor = w.Variable(first);
  const ValueId active = w.Variable(is_one_run);
  w.While(active, [&](ValueId mask) {
    const ValueId at = w.Plus(w.Get(cursor), 1);
    w.Accumulate(total, w.TermAt(at, mask), mask);
    w.Set(cursor, at);
    w.Set(active, w.And(mask, w.Apply(kLt, at, last)));
  });
  w.Emit(kStore, type, kTotals, w.Get(total));
  return Verified(std::move(kernel));
}

Kernel ReplayKernel(Type type, ReduceOp op) {
  Kernel kernel;
  LogReader w(kernel, type, op);
  kernel.buffers.insert(kernel.buffers.end(), {{type}, {type, Access::kUpdate}});
  const ValueId count = w.Argument(Type::kUInt32);
  const ValueId valid = w.Valid();
  const ValueId at = w.Lane();
  const ValueId key = w.KeyAt(at, valid);
  const ValueId has_term = w.IsKey(key, valid);
  // An overwrite needs only the last term of a run. The place before the first wraps around.
  const ValueId neighbour = w.Plus(at, op == ReduceOp::kNone ? 1 : ~0U);
  const ValueId is_inside =
      w.HasKey(neighbour, key, w.And(has_term, w.Apply(kLt, neighbour, count)));
  const ValueId is_end = w.And(has_term, w.Apply(kNot, is_inside));
  if (op == ReduceOp::kNone) {
    w.Overwrite(kTarget, w.TermAt(at, is_end), key, is_end);
  } else {
    CombineRun(w, at, key, is_end, count);
  }
  return Verified(std::move(kernel));
}

}  // namespace tracejit
