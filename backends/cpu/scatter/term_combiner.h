// Combines stored terms into a target that nobody else is writing at their indices, with the bits
// that a kernel and its BlockedSum would have given.

#ifndef BACKENDS_CPU_SCATTER_TERM_COMBINER_H_
#define BACKENDS_CPU_SCATTER_TERM_COMBINER_H_

#include <cstddef>
#include <cstdint>

#include "backends/cpu/blocked_sum.h"
#include "backends/cpu/kernel_call.h"
#include "backends/cpu/scatter/term_loops.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// Counts that many vectors, and calls `take(vector)` for each that is to be sampled. That must give
// the sampler its next countdown.
template <typename Take>
void ForEachSampledVector(TermSampler& sampler, size_t vectors, Take take) {
  const auto skipped = [&] { return static_cast<size_t>(sampler.countdown) / TermSampler::kLanes; };
  size_t vector = skipped();
  for (; vector < vectors; vector += 1 + skipped()) take(vector);
  sampler.countdown = static_cast<int32_t>((vector - vectors) * TermSampler::kLanes);
}

class TermCombiner {
 public:
  // `use` is a kCombine. `ordered` is as in KernelCall.
  TermCombiner(const BufferUse& use, void* elements, bool ordered)
      : sum_(use, /*shared=*/false, ordered),
        loops_(&TermLoopsFor(use.op, use.type)),
        elements_(elements),
        value_bytes_(SizeOf(use.type)),
        is_sampled_(TermSampler::Watches(use.op, use.type)) {}

  // The terms are the active lanes of that many vectors. `start_of(v)` gives the number of terms
  // that precede vector v, which may also be the one past the last.
  template <typename StartOf>
  void Combine(const uint32_t* indices, const std::byte* values, size_t vectors, StartOf start_of) {
    size_t done = 0;
    const auto combine_until = [&](size_t end) {
      loops_->combine(elements_, indices + done, values + done * value_bytes_, end - done);
      done = end;
    };
    ForEachSampledVector(sum_, is_sampled_ ? vectors : 0, [&](size_t vector) {
      const size_t start = start_of(vector);
      combine_until(start_of(vector + 1));
      sum_.take(&sum_, elements_, indices + start, values + start * value_bytes_,
                (uint32_t{1} << (done - start)) - 1, TermSampler::kLanes);
    });
    combine_until(start_of(vectors));
  }

  BlockedSum& sum() { return sum_; }

  // Once no thread writes the target any more.
  void Finish() const { sum_.AddTotalsTo(elements_); }

 private:
  BlockedSum sum_;
  const TermLoops* loops_;
  void* elements_;
  size_t value_bytes_;
  bool is_sampled_;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_SCATTER_TERM_COMBINER_H_
