// The problem: elements in different bins could take their terms independently, but for the
// BlockedSum. It samples the terms of the whole target, and what it has seen in any element decides
// whether it moves large sums aside.
//
// The method: which vectors are sampled depends only on their indices, and on whether sums are
// being moved, which changes once at most. So one thread first lists the samples. Then each log is
// sorted by bin, with a probe after each sampled term. Each bin is added up by one thread, and its
// probes record the sums that they find, or move them. Last, the BlockedSum takes the recorded
// samples. Until it moves sums, the list assumes that it will not start to. If it does, the
// additions are undone and made again with the right list.
//
// Rejected: a BlockedSum for each bin. One thread would have to sort its terms too, for the same
// bits.

#include "backends/cpu/scatter/binned_replay.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "backends/cpu/memory/allocator.h"
#include "backends/cpu/scatter/bin_of.h"
#include "backends/cpu/scatter/term_combiner.h"
#include "ir/base/primitives.h"

namespace tracejit::cpu {
namespace {

constexpr uint32_t kLanes = TermSampler::kLanes;
constexpr size_t kNever = std::numeric_limits<size_t>::max();

// No array has such an index. The entry that has it holds the number of a sample's lane in place of
// a value, and the next entry holds the sampled term.
constexpr uint32_t kProbe = ~uint32_t{0};
static_assert(kProbe >= kMaxWidth);

template <typename T>
class Replay final : public BinnedReplay {
 public:
  Replay(void* elements, const Limits& limits)
      : elements_(static_cast<T*>(elements)),
        workers_(limits.workers),
        bins_(limits.bins),
        sorted_(limits.logs) {
    const size_t samples = limits.log_vectors / BlockedSum::kShortestInterval + 1;
    const size_t entries = limits.log_terms + 2 * samples * kLanes;
    memory_ = Allocator::Get().AllocateBytes(
        limits.logs *
        (samples * sizeof(Sample) + entries * sizeof(Entry) + bins_ * sizeof(uint32_t)));
    samples_ = static_cast<Sample*>(memory_->data());
    auto* next = reinterpret_cast<Entry*>(samples_ + limits.logs * samples);
    for (SortedLog& log : sorted_) {
      log.entries = next;
      log.bin_ends = reinterpret_cast<uint32_t*>(next + entries);
      next = reinterpret_cast<Entry*>(log.bin_ends + bins_);
    }
  }

  void Run(absl::Span<const TermLog> logs, BlockedSum& sum, ThreadPool& pool) override {
    logs_ = logs;
    first_move_ = sum.moves() ? 0 : kNever;
    AddTerms(sum, pool);
    if (!sum.moves()) {
      BlockedSum trial = sum.WithoutTotals();
      first_move_ = FindFirstMove(trial);
      if (first_move_ == kNever) {
        sum = std::move(trial);
        sum.countdown = last_countdown_;
        return;
      }
      pool.ParallelFor(bins_, workers_, [this](size_t bin, int) { Undo(bin); });
      AddTerms(sum, pool);
    }
    TakeSamples(sum);
  }

 private:
  struct Entry {
    uint32_t index;
    T value;  // Once it has been added, what the element held before.
  };

  struct Sample {
    const uint32_t* indices;
    const T* values;
    uint32_t count;
    std::array<T, kLanes> sums;
  };

  struct SortedLog {
    absl::Span<Entry> Bin(size_t bin) const {
      return absl::MakeSpan(entries + (bin == 0 ? 0 : bin_ends[bin - 1]), entries + bin_ends[bin]);
    }

    Entry* entries = nullptr;
    uint32_t* bin_ends = nullptr;
    size_t first_sample = 0;
    size_t end_sample = 0;
  };

  static void Take(BlockedSum& sum, Sample& sample) {
    sum.TakeRecorded(sample.indices, sample.values, sample.sums.data(), sample.count);
  }

  void AddTerms(const BlockedSum& sum, ThreadPool& pool) {
    ListSamples(sum.WithoutTotals());
    pool.ParallelFor(logs_.size(), workers_, [this](size_t log, int) { Sort(log); });
    pool.ParallelFor(bins_, workers_, [this](size_t bin, int) { Add(bin); });
  }

  // Sums of zero tell the forecast nothing, so it only chooses the next sample.
  void ListSamples(BlockedSum forecast) {
    sample_count_ = 0;
    for (size_t i = 0; i < logs_.size(); ++i) {
      const TermLog& log = logs_[i];
      sorted_[i].first_sample = sample_count_;
      ForEachSampledVector(forecast, log.vectors, [&](size_t vector) {
        if (sample_count_ == first_move_) forecast.StartMoving();
        const uint32_t start = log.StartOf(vector);
        Take(forecast, samples_[sample_count_++] = {log.indices + start,
                                                    reinterpret_cast<const T*>(log.values) + start,
                                                    log.ends[vector] - start,
                                                    {}});
      });
      sorted_[i].end_sample = sample_count_;
    }
    last_countdown_ = forecast.countdown;
  }

  // Calls `visit(index, entry)` for a log's entries in order, with the index of their element.
  template <typename Visit>
  void ForEachEntry(size_t number, Visit visit) const {
    const TermLog& log = logs_[number];
    const uint32_t* index = log.indices;
    const T* value = reinterpret_cast<const T*>(log.values);
    const auto visit_until = [&](const uint32_t* end) {
      for (; index != end; ++index, ++value) visit(*index, Entry{*index, *value});
    };
    for (size_t s = sorted_[number].first_sample; s < sorted_[number].end_sample; ++s) {
      const auto& [indices, values, count, sums] = samples_[s];
      visit_until(indices + count);
      for (uint32_t lane = 0; lane < count; ++lane) {
        if (values[lane] == 0) continue;
        visit(indices[lane], Entry{kProbe, primitives::FromBits<T>(s * kLanes + lane)});
        visit(indices[lane], Entry{indices[lane], values[lane]});
      }
    }
    visit_until(log.indices + log.count);
  }

  void Sort(size_t log) {
    const BinOf bin_of(bins_);
    Entry* entries = sorted_[log].entries;
    uint32_t* next = sorted_[log].bin_ends;
    std::fill_n(next, bins_, 0);
    ForEachEntry(log, [=](uint32_t index, Entry) { ++next[bin_of(index)]; });
    std::exclusive_scan(next, next + bins_, next, uint32_t{0});
    ForEachEntry(log, [=](uint32_t index, Entry entry) { entries[next[bin_of(index)]++] = entry; });
  }

  void Add(size_t bin) {
    for (size_t log = 0; log < logs_.size(); ++log) {
      const absl::Span<Entry> entries = sorted_[log].Bin(bin);
      for (Entry* entry = entries.begin(); entry != entries.end(); ++entry) {
        if (entry->index != kProbe) [[likely]] {
          T& element = elements_[entry->index];
          entry->value = std::exchange(element, element + entry->value);
          continue;
        }
        const Bits place = primitives::ToBits(entry->value);
        ++entry;
        T& element = elements_[entry->index];
        const T term = std::exchange(entry->value, element);
        samples_[place / kLanes].sums[place % kLanes] = element;
        if (place / kLanes >= first_move_ && BlockedSum::IsLarge(element, term)) element = -0.0;
      }
    }
  }

  void Undo(size_t bin) {
    for (size_t log = logs_.size(); log-- > 0;) {
      const absl::Span<Entry> entries = sorted_[log].Bin(bin);
      std::for_each(entries.rbegin(), entries.rend(), [this](const Entry& entry) {
        if (entry.index != kProbe) elements_[entry.index] = entry.value;
      });
    }
  }

  size_t FindFirstMove(BlockedSum& trial) {
    for (size_t s = 0; s < sample_count_; ++s) {
      Take(trial, samples_[s]);
      if (trial.moves()) return s;
    }
    return kNever;
  }

  void TakeSamples(BlockedSum& sum) {
    for (size_t s = 0; s < sample_count_; ++s) {
      if (s == first_move_) sum.StartMoving();
      Take(sum, samples_[s]);
      if (s < first_move_) continue;
      // A probe has moved each large sum. One that is still here found no memory, and goes back.
      const auto& [indices, values, count, sums] = samples_[s];
      for (uint32_t lane = 0; lane < count; ++lane) {
        if (BlockedSum::IsLarge(sums[lane], values[lane])) elements_[indices[lane]] += sums[lane];
      }
    }
    sum.countdown = last_countdown_;
  }

  T* const elements_;
  const int workers_;
  const size_t bins_;
  std::vector<SortedLog> sorted_;
  Sample* samples_ = nullptr;
  Ref<Buffer> memory_;

  // Of the current Run().
  absl::Span<const TermLog> logs_;
  size_t sample_count_ = 0;
  size_t first_move_ = kNever;  // Samples from this one on move large sums.
  int32_t last_countdown_ = 0;
};

}  // namespace

std::unique_ptr<BinnedReplay> BinnedReplay::Make(Type type, void* elements, const Limits& limits) {
  if (type == Type::kFloat32) return std::make_unique<Replay<float>>(elements, limits);
  return std::make_unique<Replay<double>>(elements, limits);
}

}  // namespace tracejit::cpu
