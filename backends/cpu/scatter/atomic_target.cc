#include "backends/cpu/scatter/atomic_target.h"

#include <cstdint>
#include <vector>

#include "backends/cpu/blocked_sum.h"
#include "backends/cpu/scatter/term_loops.h"

namespace tracejit::cpu {
namespace {

class AtomicSink : public ScatterSink {
 public:
  AtomicSink(const BufferUse& use, void* elements)
      : ScatterSink{&Take},
        type_(use.type),
        is_sampled_(use.access == BufferUse::Access::kCombine &&
                    TermSampler::Watches(use.op, use.type)),
        elements_(elements),
        sum_(use, /*shared=*/true, /*ordered=*/false) {}

  void Finish() const { sum_.AddTotalsTo(elements_); }

 private:
  static void Take(ScatterSink* sink, uint32_t op, const uint32_t* indices, const void* values,
                   uint32_t mask, uint32_t lanes) noexcept {
    auto& self = static_cast<AtomicSink&>(*sink);
    TermLoopsFor(static_cast<ReduceOp>(op), self.type_)
        .combine_atomically(self.elements_, indices, values, mask);
    if (!self.is_sampled_) return;
    BlockedSum& sum = self.sum_;
    sum.countdown -= TermSampler::Charge(lanes);
    if (sum.countdown < 0) sum.take(&sum, self.elements_, indices, values, mask, lanes);
  }

  Type type_;
  bool is_sampled_;
  void* elements_;
  BlockedSum sum_;
};

class AtomicTarget final : public SharedTarget {
 public:
  AtomicTarget(const BufferUse& use, void* elements, int workers)
      : sinks_(workers, AtomicSink(use, elements)) {}

  ScatterSink* SinkOf(int worker) override { return &sinks_[worker]; }

  void Finish(ThreadPool&) override {
    for (const AtomicSink& sink : sinks_) sink.Finish();
  }

 private:
  std::vector<AtomicSink> sinks_;
};

}  // namespace

std::unique_ptr<SharedTarget> MakeAtomicTarget(const BufferUse& use, void* elements, int workers) {
  return std::make_unique<AtomicTarget>(use, elements, workers);
}

}  // namespace tracejit::cpu
