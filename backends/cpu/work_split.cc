// Each cost here is elapsed time, so work that the workers share is divided by their number. The
// figures for one core are those of bench/scatter_bench.cc, for indices that mostly hit the cache.
// How far memory keeps up with many cores is an assumption.

#include "backends/cpu/work_split.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "backends/cpu/kernel_call.h"
#include "backends/cpu/kernel_profile.h"
#include "backends/cpu/scatter/bin_of.h"

namespace tracejit::cpu {
namespace {

using Access = BufferUse::Access;

// Less work than this does not repay a thread.
constexpr double kWorkerNs = 8000;
// Half of the workers are enough if they take at most this much longer.
constexpr double kTolerableSlowdown = 1.05;

// Enough that a thread which is held up, or has the slow lanes, delays nobody for long.
constexpr size_t kTasksForEachWorker = 32;
// Tasks widen to a group only while each worker keeps this many.
constexpr size_t kFewestTasksForEachWorker = 4;
// The group of a kernel without loops: the interpreter's widest block.
constexpr size_t kStraightGroupLanes = 1024;
constexpr double kShortestTaskNs = 3000;
// This bounds the partials that a call writes.
constexpr size_t kMostTaskChunks = 64;

// To fill a byte of a private copy and to combine it, in the cache and beyond.
constexpr double kCachedByteNs = 0.06;
constexpr double kUncachedByteNs = 0.25;
constexpr size_t kSharedCacheBytes = size_t{8} << 20;
constexpr size_t kCoreCacheBytes = size_t{1} << 20;
// This many cores use up the bandwidth of memory.
constexpr int kMostStreamingWorkers = 16;
constexpr size_t kMostPrivateBytes = size_t{256} << 20;

// What these add to an update.
constexpr double kAtomicNs = 6;
constexpr double kUncachedAtomicNs = 13;  // It cannot overlap its cache miss with the next.
constexpr double kBinnedNs = 4;
constexpr double kLoggedNs = 1.5;  // With its way to another core.

// To set bins up and to empty them at the end, and the same for each of a worker's bins.
constexpr double kBinsNs = 5000;
constexpr double kBinNs = 50;
// So that a worker seldom finds a bin locked.
constexpr size_t kBinsForEachWorker = 4;
// A worker writes to two cache lines for each.
constexpr size_t kMostBins = 256;
// For all targets together, so that they stay in the core's cache.
constexpr size_t kWorkerBinBytes = size_t{512} << 10;

// To replay a term of a log, which only one thread at a time can do for a target.
constexpr double kCachedReplayNs = 1;
constexpr double kUncachedReplayNs = 2;
// With bins: to sort a term, and its share of the samples, which one thread takes.
constexpr double kSortedNs = 3;
constexpr double kSampledNs = 0.3;
// The share of a round that workers spend on waiting for each other's loops.
constexpr double kIdleShare = 0.25;
// Logs with bins take this many times the memory.
constexpr size_t kBinnedLogSize = 3;
constexpr size_t kLogsForEachWorker = 2;
// Fewer would not repay the handover between threads, and more would leave the cache.
constexpr double kTaskTerms = 32 << 10;
// A term of 8 bytes with its index, with room for an estimate that is a third of the truth.
constexpr double kLogTermBytes = 40;
// For all targets together. A task that outgrows its logs has to wait for all earlier ones.
constexpr size_t kWorkerLogBytes = size_t{16} << 20;

struct Choice {
  Sharing sharing;
  double added_ns;
  double serial_ns = 0;  // The launch takes at least this long.
};

size_t BinsFor(int workers) {
  return std::min(std::bit_ceil(kBinsForEachWorker * workers), kMostBins);
}

double CopiesNs(size_t bytes, int workers) {
  const size_t all_bytes = bytes * (workers - 1);
  return bytes <= kCoreCacheBytes || all_bytes <= kSharedCacheBytes
             ? kCachedByteNs * static_cast<double>(all_bytes) / workers
             : kUncachedByteNs * static_cast<double>(all_bytes) /
                   std::min(workers, kMostStreamingWorkers);
}

bool NeedsLogs(const LaunchLoad& load, const TargetLoad& target) {
  return load.ordered && IsFloat(target.use.type);
}

double ReplayNs(const TargetLoad& target) {
  return target.bytes <= kCoreCacheBytes ? kCachedReplayNs : kUncachedReplayNs;
}

// On one thread, which spends as long on a term as a replay would.
double TotalNs(const LaunchLoad& load) {
  double lane_ns = load.lane_ns;
  for (const TargetLoad& target : load.targets) {
    if (NeedsLogs(load, target)) lane_ns += (ReplayNs(target) - kScatterNs) * target.lane_updates;
  }
  return lane_ns * load.width;
}

// `work_ns` is a worker's share of TotalNs().
Choice ChooseLogs(const LaunchLoad& load, const TargetLoad& target, int workers, double work_ns) {
  const double updates = target.lane_updates * load.width;
  const double replay_ns = ReplayNs(target) * updates;
  const Choice plain = {Sharing::kLogs, kLoggedNs * updates / workers, replay_ns};
  if (!TermSampler::Watches(target.use.op, target.use.type)) return plain;
  // A few ranges fill fewer bins, since they are dealt at random.
  const size_t ranges = target.bytes / SizeOf(target.use.type) / BinOf::kRangeElements;
  const size_t busy_bins = std::max<size_t>(ranges / 2, 1);
  const Choice binned = {Sharing::kBinnedLogs,
                         (kLoggedNs + kSortedNs) * updates / workers + kSampledNs * updates +
                             (load.has_loops ? kIdleShare * work_ns : 0),
                         replay_ns / static_cast<double>(busy_bins)};
  const auto time_of = [work_ns](const Choice& choice) {
    return std::max(work_ns + choice.added_ns, choice.serial_ns);
  };
  return time_of(binned) < time_of(plain) ? binned : plain;
}

// `free_bytes` are left for private copies.
Choice ChooseSharing(const LaunchLoad& load, const TargetLoad& target, int workers,
                     size_t free_bytes) {
  const double updates = target.lane_updates * load.width;
  Choice best = {Sharing::kAtomics, kAtomicNs * updates / workers};
  if (target.use.access != Access::kCombine) return best;
  if (target.bytes > kCoreCacheBytes) best.added_ns = kUncachedAtomicNs * updates / workers;
  const auto consider = [&best](Sharing sharing, double added_ns) {
    if (added_ns <= best.added_ns) best = {sharing, added_ns};
  };
  consider(Sharing::kBins, kBinsNs + kBinNs * static_cast<double>(BinsFor(workers)) +
                               kBinnedNs * updates / workers);
  if (target.bytes * (workers - 1) <= free_bytes) {
    consider(Sharing::kCopies, CopiesNs(target.bytes, workers));
  }
  return best;
}

// Fills in `split.sharing`, and gives the time of the whole launch.
double ShareTargets(const LaunchLoad& load, WorkSplit& split) {
  const double work_ns = TotalNs(load) / split.workers;
  double shared_ns = work_ns;
  double serial_ns = 0;
  size_t free_bytes = kMostPrivateBytes;
  for (size_t i = 0; split.workers > 1 && i < load.targets.size(); ++i) {
    const TargetLoad& target = load.targets[i];
    const Choice choice = NeedsLogs(load, target)
                              ? ChooseLogs(load, target, split.workers, work_ns)
                              : ChooseSharing(load, target, split.workers, free_bytes);
    if (choice.sharing == Sharing::kCopies) {
      free_bytes -= target.bytes * (split.workers - 1);
    }
    split.sharing.push_back(choice.sharing);
    shared_ns += choice.added_ns;
    serial_ns = std::max(serial_ns, choice.serial_ns);
  }
  return std::max(shared_ns, serial_ns);
}

WorkSplit ChooseWorkers(const LaunchLoad& load, size_t chunks, int threads) {
  const auto is_read_back = [](const TargetLoad& t) { return t.use.access == Access::kUpdate; };
  if (load.ordered && std::ranges::any_of(load.targets, is_read_back)) return {};
  const auto most =
      static_cast<int>(std::min({static_cast<double>(threads), static_cast<double>(chunks),
                                 load.lane_ns * load.width / kWorkerNs}));
  if (most <= 1) return {};
  WorkSplit best = {.workers = most};
  double least_ns = ShareTargets(load, best);
  for (int workers = most / 2; workers >= 1; workers /= 2) {
    WorkSplit fewer = {.workers = workers};
    const double ns = ShareTargets(load, fewer);
    if (ns <= least_ns * kTolerableSlowdown) best = std::move(fewer);
    least_ns = std::min(least_ns, ns);
  }
  return best;
}

size_t ChooseTaskChunks(const LaunchLoad& load, size_t chunks, int workers) {
  if (workers == 1) return std::bit_ceil(chunks);
  const size_t group_lanes =
      std::max<size_t>(load.group_lanes, load.has_loops ? 0 : kStraightGroupLanes);
  const size_t group =
      std::min(group_lanes / load.chunk_lanes, chunks / (workers * kFewestTasksForEachWorker));
  const auto shortest = static_cast<size_t>(kShortestTaskNs / (load.lane_ns * load.chunk_lanes));
  return std::bit_floor(
      std::max({chunks / (workers * kTasksForEachWorker), group, shortest, size_t{1}}));
}

// It may shorten the tasks.
void SizeLogs(const LaunchLoad& load, WorkSplit& split) {
  size_t shares = 0;
  double chunk_terms = 1;  // Of the busiest target.
  for (size_t i = 0; i < split.sharing.size(); ++i) {
    const Sharing sharing = split.sharing[i];
    if (sharing != Sharing::kLogs && sharing != Sharing::kBinnedLogs) continue;
    shares += sharing == Sharing::kLogs ? 1 : kBinnedLogSize;
    chunk_terms = std::max(chunk_terms, load.targets[i].lane_updates * load.chunk_lanes);
  }
  if (shares == 0) return;
  const auto fitting = static_cast<size_t>(std::max(kTaskTerms / chunk_terms, 1.0));
  split.task_chunks = std::min(split.task_chunks, std::bit_floor(fitting));
  split.logs = kLogsForEachWorker * split.workers;
  split.log_bytes = kWorkerLogBytes / (kLogsForEachWorker * shares);
  const double expected = kLogTermBytes * chunk_terms * static_cast<double>(split.task_chunks);
  if (!load.has_loops && expected < static_cast<double>(split.log_bytes)) {
    split.log_bytes = static_cast<size_t>(expected);
  }
}

}  // namespace

WorkSplit SplitWork(const LaunchLoad& load, int threads) {
  const size_t chunks =
      (size_t{load.width} + load.chunk_lanes - 1) >> std::countr_zero(load.chunk_lanes);
  WorkSplit split = ChooseWorkers(load, chunks, threads);
  split.task_chunks = std::min(ChooseTaskChunks(load, chunks, split.workers), kMostTaskChunks);
  if (const auto binned = std::ranges::count(split.sharing, Sharing::kBins); binned != 0) {
    split.worker_bin_bytes = kWorkerBinBytes / binned;
  }
  split.bins = BinsFor(split.workers);
  SizeLogs(load, split);
  return split;
}

}  // namespace tracejit::cpu
