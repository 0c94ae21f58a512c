#include "backends/cuda/codegen/atomics.h"

#include <cstddef>
#include <cstdint>
#include <utility>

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

// From this size on, a term absorbs any denormal and cannot cancel into one, so that the hardware's
// flushing changes nothing.
Reg IsTiny(Reg term) {
  return Apply(Op::kAbs, {term}) < term.gpu->Literal(kFloat32, FromDouble(kFloat32, 0x1p-100));
}

// Floats without a sign bit are ordered as signed integers, and the others in the reverse order of
// unsigned ones. That goes wrong only for a NaN and for zeros of both signs, which is mended after.
Reg AtomicExtremum(ReduceOp op, Reg address, Reg value) {
  Gpu& gpu = *value.gpu;
  const Type type = value.type;
  const Reg bits = ToBits(value);
  const Reg with_sign = bits.Bitcast(type == kFloat32 ? kInt32 : kInt64);
  const ReduceOp reverse = op == ReduceOp::kMin ? ReduceOp::kMax : ReduceOp::kMin;
  const Reg old = gpu.IfElse(
      with_sign < 0, [&] { return gpu.Atomic(reverse, address, bits).Bitcast(type); },
      [&] { return gpu.Atomic(op, address, with_sign).Bitcast(type); });
  gpu.If(~((old < value) | (value < old) | HaveSameBits(old, value)), [&] {
    Update(type, address, [&](Reg now) { return Combine(op, Combine(op, now, old), value); });
  });
  return old;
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
  if (type == kFloat16 && op == ReduceOp::kAdd) return in_hardware();
  if (SizeOf(type) < 4 || op == ReduceOp::kMul) return in_loop();
  if (op == ReduceOp::kNone) return FromBits(type, gpu.Atomic(op, address, ToBits(value)));
  if (!IsFloat(type)) return in_hardware();
  if (op != ReduceOp::kAdd) return AtomicExtremum(op, address, value);
  return type == kFloat64 ? in_hardware() : gpu.IfElse(IsTiny(value), in_loop, in_hardware);
}

void AtomicCombine(const Terms& terms, Reg address) {
  Gpu& gpu = *address.gpu;
  const Type type = terms.values[0].type;
  const bool adds_singles = terms.op == ReduceOp::kAdd && type == kFloat32;
  const uint32_t alignment = adds_singles && gpu.has_vector_atomics() ? terms.alignment : 1;
  ForEachVector(type, terms.values.size(), alignment, [&](uint32_t first, uint32_t count) {
    const absl::Span<const Reg> values(&terms.values[first], count);
    const auto at = [&](size_t i) { return address + (first + i) * SizeOf(type); };
    const auto at_once = [&] {
      if (count > 1) return gpu.AtomicAddVector(at(0), values);
      gpu.Atomic(terms.op, at(0), values[0]);
    };
    const auto one_by_one = [&] {
      for (size_t i = 0; i < count; ++i) AtomicCombine(terms.op, at(i), values[i]);
    };
    if (adds_singles && !terms.may_meet_denormals) return at_once();
    if (count == 1) return one_by_one();
    // Zeros are too common to give the vector up for, though they flush a denormal element.
    Reg has_tiny = gpu.Literal(kBool, 0);
    for (const Reg& value : values) has_tiny = has_tiny | (IsTiny(value) & (value != 0));
    gpu.If(~has_tiny, at_once);
    gpu.If(has_tiny, one_by_one);
  });
}

Reg AtomicCompareExchange(Reg address, Reg expected, Reg value) {
  if (SizeOf(value.type) >= 4) {
    return FromBits(value.type,
                    value.gpu->CompareExchange(address, ToBits(expected), ToBits(value)));
  }
  return Update(value.type, address,
                [&](Reg old) { return Select(HaveSameBits(old, expected), value, old); });
}

void AggregatedCombine(Terms terms, Reg index, Reg address) {
  Gpu& gpu = *address.gpu;
  const Reg members = gpu.ActiveLanes();
  const Reg peers = gpu.LanesWithSame(members, index);
  terms.values = PeerReduce(terms.op, std::move(terms.values), members, peers);
  gpu.If((peers & gpu.LowerLanes()) == 0, [&] { AtomicCombine(terms, address); });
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
