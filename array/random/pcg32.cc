#include "array/random/pcg32.h"

#include <cstdint>
#include <utility>

#include "ad/tape/ops.h"
#include "array/random/variates.h"
#include "ir/base/op.h"
#include "ir/trace/builder.h"

namespace tracejit::array {
namespace {

using ad::Value;

Value Constant(const Value& like, uint64_t bits) {
  return trace::Literal(like.backend(), Type::kUInt64, bits);
}

// Any number of steps is one affine map: state * multiplier + increment * increments.
struct Jump {
  constexpr Jump Then(const Jump& next) const {
    return {multiplier * next.multiplier, increments * next.multiplier + next.increments};
  }
  Value operator()(const Value& state, const Value& increment) const {
    return state * Constant(state, multiplier) +
           (increments == 1 ? increment : increment * Constant(state, increments));
  }

  uint64_t multiplier = 1;
  uint64_t increments = 0;
};

constexpr Jump kStep = {6364136223846793005U, 1};

constexpr Jump JumpBy(uint64_t steps) {
  Jump total;
  for (Jump power = kStep; steps != 0; steps >>= 1, power = power.Then(power)) {
    if ((steps & 1) != 0) total = total.Then(power);
  }
  return total;
}

// The period is 2^64.
constexpr Jump kStepBack = JumpBy(UINT64_MAX);

Value Output(const Value& state) {
  const Value mixed = ad::Cast(((state >> 18) ^ state) >> 27, Type::kUInt32);
  const Value rotation = ad::Cast(state >> 59, Type::kUInt32);
  return (mixed >> rotation) | (mixed << ((32 - rotation) & 31));
}

Value HasBit(const Value& x, int bit) {
  return ad::Apply(Op::kNe, x & Constant(x, uint64_t{1} << bit), Constant(x, 0));
}

}  // namespace

Pcg32 Pcg32::Seeded(const Value& initial_state, const Value& sequence) {
  const Value increment = (sequence << 1) | 1;
  return {kStep(increment + initial_state, increment), increment};
}

Value Pcg32::Word(const Value& mask, Direction direction) {
  const bool forward = direction == Direction::kForward;
  const Value moved = (forward ? kStep : kStepBack)(state_, increment_);
  const Value before = std::exchange(state_, mask ? ad::Select(mask, moved, state_) : moved);
  return Output(forward ? before : state_);
}

Value Pcg32::Uniform(Type type, const Value& mask, Direction direction) {
  Value first = Word(mask, direction);
  if (type == Type::kUInt32) return first;
  if (type != Type::kUInt64) return UniformFromBits(first, type);
  const Value second = Word(mask, direction);
  return direction == Direction::kForward ? JoinWords(first, second) : JoinWords(second, first);
}

Value Pcg32::Normal(Type type, const Value& mask, Direction direction) {
  return NormalFromBits(Word(mask, direction), type);
}

void Pcg32::Advance(const Value& steps) {
  if (steps.var().is_literal() && steps.width() == 1) {
    state_ = JumpBy(steps.var().literal())(state_, increment_);
    return;
  }
  const Value count = ad::Bitcast(steps, Type::kUInt64);
  Jump power = kStep;
  for (int bit = 0; bit < 64; ++bit, power = power.Then(power)) {
    state_ = ad::Select(HasBit(count, bit), power(state_, increment_), state_);
  }
}

Value Pcg32::StepsFrom(const Value& origin) const {
  // 2^k steps flip bit k of the state and keep those below, so the bits are settled in turn.
  Value current = origin;
  Value steps = Constant(origin, 0);
  Jump power = kStep;
  for (int bit = 0; bit < 64; ++bit, power = power.Then(power)) {
    const Value difference = current ^ state_;
    steps = steps | (difference & Constant(origin, uint64_t{1} << bit));
    current = ad::Select(HasBit(difference, bit), power(current, increment_), current);
  }
  return ad::Bitcast(steps, Type::kInt64);
}

}  // namespace tracejit::array
