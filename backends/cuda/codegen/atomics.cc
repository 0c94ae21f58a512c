#include "backends/cuda/codegen/atomics.h"

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "backends/cuda/codegen/collectives.h"
#include "ir/base/scalar.h"

namespace tracejit::cuda {
namespace {

using enum Type;

Reg ToBits(Reg value) {
  return value.type == kBool ? value.As(kUInt8) : value.Bitcast(UnsignedLike(value.type));
}

Reg FromBits(Type type, Reg bits) {
  const Reg narrow = bits.As(UnsignedLike(type));
  return type == kBool ? narrow.As(kBool) : narrow.Bitcast(type);
}

// Replaces the element by `change` of it. Nothing is written if that makes no difference.
Reg Update(Type type, Reg address, absl::FunctionRef<Reg(Reg)> change) {
  Gpu& gpu = *address.gpu;
  const bool is_narrow = SizeOf(type) < 4;
  const Type word_type = is_narrow ? kUInt32 : UnsignedLike(type);
  const Reg word_address = is_narrow ? address & ~uint64_t{3} : address;
  const Reg shift = is_narrow ? (address.As(kUInt32) & 3) * 8 : gpu.Literal(word_type, 0);
  const Cell seen(gpu.Global(word_type, word_address, Memory::Sharing::kVolatile)[gpu.UInt(0)]);
  const auto must_retry = [&] {
    const Reg word = *seen;
    const Reg old = FromBits(type, word >> shift);
    const Reg flips = (ToBits(change(old)) ^ ToBits(old)).As(word_type) << shift;
    seen.Set(gpu.If(
        flips != 0, [&] { return gpu.CompareExchange(word_address, word, word ^ flips); }, word));
    return *seen != word;
  };
  gpu.While(must_retry, [] {});
  return FromBits(type, *seen >> shift);
}

}  // namespace

Reg HaveSameBits(Reg a, Reg b) { return ToBits(a) == ToBits(b); }

Reg AtomicCombine(ReduceOp op, Reg address, Reg value) {
  Gpu& gpu = *value.gpu;
  const Type type = value.type;
  const auto in_hardware = [&] { return gpu.Atomic(op, address, value); };
  const auto in_loop = [&] {
    return Update(type, address,
                  [&](Reg old) { return op == ReduceOp::kNone ? value : Combine(op, old, value); });
  };
  if (SizeOf(type) < 4 || op == ReduceOp::kMul) return in_loop();
  if (op == ReduceOp::kNone) return FromBits(type, gpu.Atomic(op, address, ToBits(value)));
  if (!IsFloat(type)) return in_hardware();
  if (op != ReduceOp::kAdd) return in_loop();
  if (type == kFloat64) return in_hardware();
  // From this size on, a term absorbs any denormal and cannot cancel into one, so that the
  // hardware's flushing changes nothing.
  const Reg smallest = gpu.Literal(type, FromDouble(type, 0x1p-100));
  return gpu.IfElse(Apply(Op::kAbs, {value}) < smallest, in_loop, in_hardware);
}

Reg AtomicCompareExchange(Reg address, Reg expected, Reg value) {
  if (SizeOf(value.type) >= 4) {
    return FromBits(value.type,
                    value.gpu->CompareExchange(address, ToBits(expected), ToBits(value)));
  }
  return Update(value.type, address,
                [&](Reg old) { return Select(HaveSameBits(old, expected), value, old); });
}

void AggregatedCombine(ReduceOp op, Reg index, Reg address, Reg value) {
  Gpu& gpu = *value.gpu;
  const Reg members = gpu.ActiveLanes();
  const Reg peers = gpu.LanesWithSame(members, index);
  const Reg total = PeerReduce(op, value, members, peers);
  gpu.If((peers & gpu.LowerLanes()) == 0, [&] { AtomicCombine(op, address, total); });
}

Reg AggregatedIncrement(Reg index, Reg address, Reg step) {
  Gpu& gpu = *step.gpu;
  const auto steps = [&](Reg lanes) { return Apply(Op::kPopcnt, {lanes}).As(step.type) * step; };
  const Reg members = gpu.ActiveLanes();
  const Reg peers = gpu.LanesWithSame(members, index);
  const Reg earlier = peers & gpu.LowerLanes();
  // The barriers order the leader's update among each peer's own accesses to the element.
  gpu.SyncWarp(members);
  const Reg first = gpu.If(
      earlier == 0, [&] { return AtomicCombine(ReduceOp::kAdd, address, steps(peers)); },
      step.Like(0));
  gpu.SyncWarp(members);
  return gpu.Shuffle(members, first, Apply(Op::kTzcnt, {peers})) + steps(earlier);
}

}  // namespace tracejit::cuda
