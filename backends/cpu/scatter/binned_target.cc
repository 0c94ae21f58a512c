// The problem: a private copy of a large target for each of many workers costs more than the
// updates do. An atomic update of a float is a compare-and-swap, which waits out each cache miss
// alone.
//
// The method: the target is cut into short ranges, and each range belongs to one bin. A worker
// appends a term to its own list for that bin. When a list is half full, the worker tries the bin's
// lock, and with it combines the whole list by plain instructions, whose misses overlap. It waits
// for the lock only once the list is full.
//
// Rejected: rounds in which all workers log and then each combines one part. A loop can make any
// number of terms in one call, so that needs a way to flush anyway, and each round waits for the
// slowest lane.

#include "backends/cpu/scatter/binned_target.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <vector>

#include "backends/cpu/memory/allocator.h"
#include "backends/cpu/scatter/bin_of.h"
#include "backends/cpu/scatter/take_for.h"
#include "backends/cpu/scatter/term_combiner.h"

namespace tracejit::cpu {
namespace {

constexpr size_t kLine = 64;
// Longer lists would save nothing: by then the lock costs a small part of the batch.
constexpr size_t kLongestList = 2048;
constexpr size_t kShortestList = 64;

class BinnedTarget final : public SharedTarget {
 public:
  BinnedTarget(const BufferUse& use, void* elements, int workers, size_t bins, size_t worker_bytes)
      : bin_of_(bins),
        capacity_(std::bit_floor(
            std::clamp(worker_bytes / bins / TermBytes(use), kShortestList, kLongestList))),
        // The extra line keeps the ends of the lists in different sets of the cache.
        list_bytes_(capacity_ * TermBytes(use) + kLine),
        bins_(bins) {
    const size_t count_bytes = std::max(bins * sizeof(uint32_t), kLine);
    const size_t bytes = count_bytes + bins * list_bytes_;
    memory_ = Allocator::Get().AllocateBytes(bytes * workers);
    sinks_.reserve(workers);
    const auto take = TakeFor(use.type, []<size_t kBytes>() { return &Take<kBytes>; });
    for (int worker = 0; worker < workers; ++worker) {
      std::byte* own = static_cast<std::byte*>(memory_->data()) + worker * bytes;
      std::memset(own, 0, count_bytes);
      sinks_.push_back({{take},
                        this,
                        reinterpret_cast<uint32_t*>(own),
                        own + count_bytes,
                        TermCombiner(use, elements, /*ordered=*/false)});
    }
  }

  ScatterSink* SinkOf(int worker) override { return &sinks_[worker]; }

  void Finish(ThreadPool& pool) override {
    pool.ParallelFor(bins_.size(), static_cast<int>(sinks_.size()), [&](size_t bin, int worker) {
      for (const Sink& sink : sinks_) CombineList(sink, bin, sinks_[worker].combiner);
    });
    for (const Sink& sink : sinks_) sink.combiner.Finish();
  }

 private:
  struct Sink : ScatterSink {
    BinnedTarget* target;
    uint32_t* counts;  // For each bin.
    std::byte* lists;  // For each bin, its indices and then its values.
    TermCombiner combiner;
  };

  struct alignas(kLine) Bin {
    std::mutex mutex;
    // Of whichever TermSampler sees its terms. A bin that a few hot elements fill needs more
    // samples than the others, and must not wait out an interval that their terms have set.
    int32_t countdown = 0;
  };

  static size_t TermBytes(const BufferUse& use) { return sizeof(uint32_t) + SizeOf(use.type); }

  template <size_t kValueBytes>
  static void Take(ScatterSink* base, uint32_t, const uint32_t* indices, const void* values,
                   uint32_t mask, uint32_t) noexcept {
    auto& sink = static_cast<Sink&>(*base);
    // Copies, since the stores below could alias the members.
    const BinOf bin_of = sink.target->bin_of_;
    const size_t capacity = sink.target->capacity_;
    const size_t list_bytes = sink.target->list_bytes_;
    uint32_t* const counts = sink.counts;
    std::byte* const lists = sink.lists;
    for (; mask != 0; mask &= mask - 1) {
      const int lane = std::countr_zero(mask);
      const uint32_t index = indices[lane];
      const size_t bin = bin_of(index);
      const size_t position = counts[bin]++;
      std::byte* list = lists + bin * list_bytes;
      reinterpret_cast<uint32_t*>(list)[position] = index;
      std::memcpy(list + capacity * sizeof(uint32_t) + position * kValueBytes,
                  static_cast<const std::byte*>(values) + lane * kValueBytes, kValueBytes);
      if (((position + 1) & (capacity / 2 - 1)) == 0) [[unlikely]] {
        sink.target->Flush(sink, bin);
      }
    }
  }

  [[gnu::noinline]] void Flush(Sink& sink, size_t bin) {
    std::unique_lock lock(bins_[bin].mutex, std::try_to_lock);
    if (!lock.owns_lock()) {
      if (sink.counts[bin] < capacity_) return;
      lock.lock();
    }
    CombineList(sink, bin, sink.combiner);
    sink.counts[bin] = 0;
  }

  void CombineList(const Sink& sink, size_t bin, TermCombiner& combiner) {
    constexpr size_t kLanes = TermSampler::kLanes;
    const std::byte* list = sink.lists + bin * list_bytes_;
    const size_t count = sink.counts[bin];
    const auto* indices = reinterpret_cast<const uint32_t*>(list);
    combiner.sum().countdown = bins_[bin].countdown;
    combiner.Combine(indices, list + capacity_ * sizeof(uint32_t), (count + kLanes - 1) / kLanes,
                     [count](size_t vector) { return std::min(vector * kLanes, count); });
    bins_[bin].countdown = combiner.sum().countdown;
  }

  const BinOf bin_of_;
  const size_t capacity_;  // Of a list, in terms.
  const size_t list_bytes_;
  std::vector<Bin> bins_;
  std::vector<Sink> sinks_;
  Ref<Buffer> memory_;
};

}  // namespace

std::unique_ptr<SharedTarget> MakeBinnedTarget(const BufferUse& use, void* elements, int workers,
                                               size_t bins, size_t worker_bytes) {
  return std::make_unique<BinnedTarget>(use, elements, workers, bins, worker_bytes);
}

}  // namespace tracejit::cpu
