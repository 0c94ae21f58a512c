// The generator PCG-XSH-RR with 64 bits of state and 32 of output (O'Neill, 2014), one per lane.

#ifndef ARRAY_RANDOM_PCG32_H_
#define ARRAY_RANDOM_PCG32_H_

#include <cstdint>
#include <utility>

#include "ad/tape/value.h"
#include "ir/base/type.h"

namespace tracejit::array {

class Pcg32 {
 public:
  // kBackward undoes a draw, and gives what it gave.
  enum class Direction : uint8_t { kForward, kBackward };

  // All four arguments are UInt64.
  Pcg32(ad::Value state, ad::Value increment)
      : state_(std::move(state)), increment_(std::move(increment)) {}
  static Pcg32 Seeded(const ad::Value& initial_state, const ad::Value& sequence);

  const ad::Value& state() const { return state_; }
  const ad::Value& increment() const { return increment_; }

  // Any UInt32 or UInt64, or a float in [0, 1). A UInt64 takes two steps, and the rest one. Lanes
  // outside `mask`, which may be empty, keep their state.
  ad::Value Uniform(Type type, const ad::Value& mask = {},
                    Direction direction = Direction::kForward);
  ad::Value Normal(Type type, const ad::Value& mask = {},
                   Direction direction = Direction::kForward);

  // Takes an Int64 number of steps at once, backwards if it is negative.
  void Advance(const ad::Value& steps);
  // The Int64 number of steps that lead to this state from `origin`, in the same sequence.
  ad::Value StepsFrom(const ad::Value& origin) const;

 private:
  ad::Value Word(const ad::Value& mask, Direction direction);

  ad::Value state_;
  ad::Value increment_;
};

}  // namespace tracejit::array

#endif  // ARRAY_RANDOM_PCG32_H_
