// Keeps the float scatter-adds of one thread into one buffer as accurate as a blocked sum.
//
// As the kernel's TermSampler, it moves large running sums out of their elements, which start again
// from zero. The buffer is therefore incomplete until AddTotalsTo() has run.

#ifndef BACKENDS_CPU_BLOCKED_SUM_H_
#define BACKENDS_CPU_BLOCKED_SUM_H_

#include <array>
#include <cmath>
#include <cstdint>
#include <random>

#include "absl/container/flat_hash_map.h"
#include "backends/cpu/kernel_call.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// Aligned, so that no two threads count down in one cache line.
class alignas(64) BlockedSum : public TermSampler {
 public:
  // The fewest vectors between two samples.
  static constexpr uint32_t kShortestInterval = 16;

  // Whether a sampled term gives cause to move the sum that it went to.
  static bool IsLarge(double sum, double term) {
    constexpr double kLargeSum = 64;
    return std::abs(sum) > kLargeSum * std::abs(term);
  }

  // `use` is of Float32 or Float64. Nothing is moved out of a kUpdate buffer, which may be read.
  // `shared` and `ordered` are as in KernelCall.
  BlockedSum(const BufferUse& use, bool shared, bool ordered);

  // Once no thread writes the target's `elements` any more.
  void AddTotalsTo(void* elements) const;

  // The rest is for those who add the terms elsewhere (backends/cpu/scatter/binned_replay.h).
  bool moves() const { return moves_; }
  void StartMoving() { moves_ = true; }
  BlockedSum WithoutTotals() const;
  // Like `take` for up to kLanes terms, with `sums[i]` in place of the element of term i.
  template <typename T>
  void TakeRecorded(const uint32_t* indices, const T* values, T* sums, uint32_t count) noexcept;

 private:
  struct Term {
    uint32_t index;
    double value;
    void* element;
  };

  // Tells whether some numbers have a mean other than zero.
  struct Trend {
    void Add(double x);
    bool IsClear() const;

    double sum = 0;
    double squares = 0;
  };

  template <typename T>
  static void Take(TermSampler* sampler, void* elements, const uint32_t* indices,
                   const void* values, uint32_t mask, uint32_t lanes) noexcept;
  template <typename T>
  void EndSample();
  template <typename T>
  void WatchForDrift();
  template <typename T>
  void MoveLargeSums();
  int32_t NextCountdown();

  Type type_;
  bool shared_;
  bool moves_;             // False while an ordered call keeps to the plain order of lanes.
  bool has_half_ = false;  // Of a sample.
  uint32_t term_count_ = 0;
  Trend signs_;
  Trend sizes_;
  std::minstd_rand random_;
  absl::flat_hash_map<uint32_t, double> totals_;
  std::array<Term, 2 * TermSampler::kLanes> terms_;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_BLOCKED_SUM_H_
