// Generators with a stream in each lane. They give the numbers of Python's classes of these names,
// and are trees. T is any flat array or plain number, and only chooses the backend.

#ifndef TRACEJIT_RANDOM_H_
#define TRACEJIT_RANDOM_H_

#include <tracejit/array.h>
#include <tracejit/create.h>
#include <tracejit/detail/call.h>
#include <tracejit/operators.h>
#include <tracejit/traits.h>
#include <tracejit/tree.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace tracejit::inline v0 {

// PCG-XSH-RR with 64 bits of state (O'Neill, 2014). Lanes outside `active` keep their state.
template <detail::IsLanes T>
class Pcg32 {
 public:
  using Mask = mask_t<T>;
  using Word = uint32_array_t<T>;
  using Seed = uint64_array_t<T>;
  static constexpr uint64_t kDefaultState = 0x853C49E6748FEA9B;
  static constexpr uint64_t kDefaultSequence = 0xDA3E39CB94B95BDB;

  Pcg32() : Pcg32(1) {}
  // Each of `size` lanes adds its index to both seeds.
  explicit Pcg32(size_t size, const Seed& initial_state = kDefaultState,
                 const Seed& sequence = kDefaultSequence) {
    const Seed lane = size == 1 ? Seed(0) : arange<Seed>(static_cast<int64_t>(size));
    seed(initial_state + lane, sequence + lane);
  }

  // Starts again, with as many lanes as the seeds have.
  void seed(const Seed& initial_state = kDefaultState, const Seed& sequence = kDefaultSequence) {
    if constexpr (Plain<T>) {
      inc = (sequence << 1) | 1;
      state = inc + initial_state;
      next_uint32();
    } else {
      const detail::Result seeded = detail::Invoke<"pcg32_seed">(initial_state, sequence);
      state = detail::Unpack<Seed>(seeded[0]);
      inc = detail::Unpack<Seed>(seeded[1]);
    }
  }

  Word next_uint32(const Mask& active = true) {
    if constexpr (Plain<T>) {
      const uint64_t before = state;
      if (active) state = (before * 6364136223846793005U) + inc;
      return std::rotr(static_cast<uint32_t>(((before >> 18) ^ before) >> 27),
                       static_cast<int>(before >> 59));
    } else {
      return Draw<uint32_t>(false, active);
    }
  }
  Seed next_uint64(const Mask& active = true) { return Draw<uint64_t>(false, active); }

  // Uniform in [0, 1).
  float32_array_t<T> next_float32(const Mask& active = true) {
    if constexpr (Plain<T>) {
      return static_cast<float>(next_uint32(active) >> 9) * 0x1p-23F;
    } else {
      return Draw<float>(false, active);
    }
  }
  replace_scalar_t<T, double> next_float64(const Mask& active = true) {
    return Draw<double>(false, active);
  }

  float32_array_t<T> next_float32_normal(const Mask& active = true) {
    return Draw<float>(true, active);
  }
  replace_scalar_t<T, double> next_float64_normal(const Mask& active = true) {
    return Draw<double>(true, active);
  }

  // Skips so many 32-bit draws, or goes back.
  void advance(const replace_scalar_t<T, int64_t>& steps) {
    state = detail::Call<Seed, "pcg32_advance">(state, inc, steps);
  }

  Seed state{};
  Seed inc{};
  TRACEJIT_STRUCT(state, inc)

 private:
  template <typename Scalar>
  replace_scalar_t<T, Scalar> Draw(bool is_normal, const Mask& active) {
    using Variate = replace_scalar_t<T, Scalar>;
    const detail::Result drawn =
        detail::Invoke<"pcg32_draw">(detail::TypeOf<Variate>(), state, inc, is_normal, active);
    state = detail::Unpack<Seed>(drawn[0]);
    return detail::Unpack<Variate>(drawn[1]);
  }
};

// A counter-based generator (Salmon et al., 2011). The last counter counts the draws of the active
// lanes, and any change to the others gives an independent stream.
template <detail::IsLanes T>
class Philox {
 public:
  using Mask = mask_t<T>;
  using Word = uint32_array_t<T>;

  Philox() : Philox(0) {}
  explicit Philox(const uint64_array_t<T>& key, const Word& counter_0 = 0,
                  const Word& counter_1 = 0, const Word& counter_2 = 0, int rounds = 7)
      : seed(Word(key >> 32), Word(key & 0xFFFFFFFFU)),
        counter(counter_0, counter_1, counter_2, 0),
        iterations(rounds) {}

  Array<Word, 4> next_uint32x4(const Mask& active = true) {
    return Draw<uint32_t, 4>(false, active);
  }
  Array<float32_array_t<T>, 4> next_float32x4(const Mask& active = true) {
    return Draw<float, 4>(false, active);
  }
  Array<float32_array_t<T>, 4> next_float32x4_normal(const Mask& active = true) {
    return Draw<float, 4>(true, active);
  }
  Array<replace_scalar_t<T, double>, 2> next_float64x2(const Mask& active = true) {
    return Draw<double, 2>(false, active);
  }

  Array<Word, 2> seed;
  Array<Word, 4> counter;
  int iterations;
  TRACEJIT_STRUCT(seed, counter, iterations)

 private:
  template <typename Scalar, size_t N>
  Array<replace_scalar_t<T, Scalar>, N> Draw(bool is_normal, const Mask& active) {
    using Variate = replace_scalar_t<T, Scalar>;
    auto variates = detail::Call<Array<Variate, N>, "philox">(detail::TypeOf<Variate>(), seed,
                                                              counter, iterations, is_normal);
    counter[3] += Word(active);
    return variates;
  }
};

}  // namespace tracejit::inline v0

#endif  // TRACEJIT_RANDOM_H_
