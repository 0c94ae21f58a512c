#include "backends/cpu/launcher.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "backends/cpu/background.h"
#include "backends/cpu/blocked_sum.h"
#include "backends/cpu/elements.h"
#include "backends/cpu/memory/allocator.h"
#include "backends/cpu/scatter/atomic_target.h"
#include "backends/cpu/scatter/binned_target.h"
#include "backends/cpu/scatter/ordered_target.h"
#include "backends/cpu/threads/float_environment.h"
#include "backends/cpu/work_split.h"
#include "backends/probe.h"
#include "ir/base/error.h"
#include "ir/base/scalar.h"

namespace tracejit::cpu {
namespace {

using Access = BufferUse::Access;

constexpr size_t kStackBytes = size_t{24} << 10;
constexpr double kTimeSliceNs = 1e6;

constexpr size_t DivideUp(size_t size, size_t unit) { return (size + unit - 1) / unit; }
constexpr size_t RoundUp(size_t size, size_t unit) { return DivideUp(size, unit) * unit; }

// Code reads element 0 for the lanes that a mask turns off, even where there is none.
alignas(64) constexpr std::byte kNoElements[64] = {};

// Step 4 of the order in kernel_call.h, for `count` partials that lie `stride` apart.
Bits CombinePartials(const BufferUse& use, Bits* partials, size_t count, size_t stride) {
  for (size_t step = 1; step < count; step *= 2) {
    for (size_t i = 0; i + step < count; i += 2 * step) {
      partials[i * stride] = ApplyPrimitive(CombiningOp(use.op), use.type, use.type,
                                            partials[i * stride], partials[(i + step) * stride]);
    }
  }
  return count == 0 ? Identity(use.op, use.type) : partials[0];
}

// A task is a power of two of chunks, aligned to its size, so that it is a subtree of a reduction.
class Launcher {
 public:
  Launcher(const Kernel& kernel, const KernelProfile& profile, const Launch& launch,
           const Engine& engine, ThreadPool& pool)
      : kernel_(kernel),
        profile_(profile),
        launch_(launch),
        engine_(engine),
        pool_(pool),
        slots_(kernel.buffers.size()),
        reductions_(profile.reductions.size()),
        chunk_shift_(std::countr_zero(profile.chunk_lanes)),
        chunks_(ChunksIn(launch.width)) {}

  ~Launcher() {
    for (int worker = 0; has_sums_ && worker < workers_; ++worker) {
      std::destroy_n(SumsOf(worker), profile_.sums.size());
    }
  }

  int Run() {
    Split();
    PlaceMemory();
    for (const BufferSetup& setup : launch_.setups)
      RunSetup(pool_, setup, private_slots_.empty() ? workers_ : 1);
    FillTables();
    if (!profile_.sums.empty()) StartSums();
    if (workers_ == 1) {
      for (size_t task = 0; task < tasks_; ++task) RunTask(task, 0);
    } else if (round_tasks_ != 0) {
      RunRounds();
    } else {
      pool_.ParallelFor(tasks_, workers_,
                        [this](size_t task, int worker) { RunTask(task, worker); });
    }
    if (IsInterrupted()) Fail(ErrorKind::kInterrupt, "tracejit: a symbolic loop was interrupted.");
    if (gave_up_.load(std::memory_order_relaxed)) return 0;
    for (const uint32_t slot : private_slots_) MergeCopies(slot);
    for (const auto& [slot, target] : shared_targets_) target->Finish(pool_);
    if (has_sums_) FinishSums();
    for (size_t r = 0; r < reductions_; ++r) {
      const uint32_t slot = profile_.reductions[r];
      const Bits total =
          CombinePartials(kernel_.buffers[slot], task_partials_ + r, tasks_, reductions_);
      std::memcpy(launch_.buffers[slot]->data(), &total, SizeOf(kernel_.buffers[slot].type));
    }
    return workers_;
  }

 private:
  // Where a worker's things are within its part of the memory.
  struct WorkerLayout {
    size_t buffers = 0;  // Its first byte says whether the worker has started.
    size_t sinks = 0;
    size_t samplers = 0;
    size_t sums = 0;
    size_t partials = 0;
    size_t scratch = 0;
    size_t copies = 0;
    size_t size = 0;
  };

  size_t ChunksIn(size_t lanes) const { return (lanes + profile_.chunk_lanes - 1) >> chunk_shift_; }

  bool IsInterrupted() const {
    return profile_.has_loops && launch_.interrupt->load(std::memory_order_relaxed) != 0;
  }

  // A worker that shares its core with a compiler is held up for whole time slices, and a short
  // launch would mostly wait for it. Nor would it see the help of a host that is tracing.
  int UsableThreads() const {
    const double total_ns = engine_.lane_ns * engine_.loop_factor * launch_.width;
    if (total_ns >= kTimeSliceNs) return pool_.thread_count();
    return std::max(pool_.FreeThreads() - BackgroundThreads(), 1);
  }

  void Split() {
    absl::InlinedVector<TargetLoad, 16> targets;
    for (const uint32_t slot : profile_.targets) {
      targets.push_back({kernel_.buffers[slot], launch_.buffers[slot]->size(),
                         profile_.cost.updates[slot] * engine_.loop_factor});
    }
    const WorkSplit split = SplitWork({.width = launch_.width,
                                       .chunk_lanes = profile_.chunk_lanes,
                                       .group_lanes = engine_.group_lanes,
                                       .lane_ns = engine_.lane_ns * engine_.loop_factor,
                                       .has_loops = profile_.has_loops,
                                       .ordered = IsOrdered(profile_, launch_),
                                       .targets = targets},
                                      UsableThreads());
    workers_ = split.workers;
    task_chunks_ = split.task_chunks;
    tasks_ = (chunks_ + task_chunks_ - 1) >> std::countr_zero(task_chunks_);
    if (split.logs != 0) round_tasks_ = split.has(Sharing::kBinnedLogs) ? split.logs : tasks_;
    for (size_t i = 0; i < split.sharing.size(); ++i) {
      Share(profile_.targets[i], split.sharing[i], split);
    }
  }

  void Share(uint32_t slot, Sharing sharing, const WorkSplit& split) {
    const BufferUse& use = kernel_.buffers[slot];
    void* elements = launch_.buffers[slot]->data();
    std::unique_ptr<SharedTarget> target;
    switch (sharing) {
      case Sharing::kCopies: return private_slots_.push_back(slot);
      case Sharing::kAtomics: target = MakeAtomicTarget(use, elements, workers_); break;
      case Sharing::kBins:
        target = MakeBinnedTarget(use, elements, workers_, split.bins, split.worker_bin_bytes);
        break;
      case Sharing::kLogs:
      case Sharing::kBinnedLogs:
        target = MakeOrderedTarget(use, elements, workers_, split.logs, split.log_bytes,
                                   sharing == Sharing::kLogs ? 0 : split.bins);
        break;
    }
    shared_targets_.emplace_back(slot, std::move(target));
  }

  // Whether the last packet would read past the end of the buffer.
  bool NeedsPadding(size_t slot) const {
    const BufferUse& use = kernel_.buffers[slot];
    const Buffer& buffer = *launch_.buffers[slot];
    return buffer.is_borrowed() && use.access == Access::kLanes && !kernel_.scalar &&
           buffer.size() < RoundUp(launch_.width, Buffer::kPadding) * SizeOf(use.type);
  }

  size_t LastChunkStart() const { return (chunks_ - 1) << chunk_shift_; }
  size_t PaddedBytes(size_t slot) const {
    return RoundUp(launch_.width - LastChunkStart(), Buffer::kPadding) *
           SizeOf(kernel_.buffers[slot].type);
  }
  size_t CopyBytesOf(size_t slot) const { return RoundUp(launch_.buffers[slot]->size() + 1, 64); }

  // One block holds everything, so that there is one allocation at most.
  void PlaceMemory() {
    size_t size = 0;
    const auto reserve = [&size](size_t bytes) {
      return std::exchange(size, size + RoundUp(bytes, 64));
    };
    worker_.buffers = reserve((1 + slots_) * sizeof(void*));
    worker_.sinks = reserve(profile_.targets.empty() ? 0 : slots_ * sizeof(void*));
    worker_.samplers = reserve(profile_.sums.empty() ? 0 : slots_ * sizeof(void*));
    worker_.sums = reserve(profile_.sums.size() * sizeof(BlockedSum));
    worker_.partials = reserve(task_chunks_ * reductions_ * sizeof(Bits));
    worker_.scratch = reserve(engine_.scratch_bytes);
    worker_.copies = size;
    for (const uint32_t slot : private_slots_) reserve(CopyBytesOf(slot));
    // Worker 0 updates the targets themselves, and comes last, without copies.
    worker_.size = size;
    size = worker_.size * (workers_ - 1) + worker_.copies;

    for (size_t slot = 0; slot < slots_; ++slot) {
      if (NeedsPadding(slot)) padded_bytes_ += PaddedBytes(slot);
    }
    const size_t tables = reserve(slots_ * (2 * sizeof(void*) + 1));
    const size_t partials = reserve(tasks_ * reductions_ * sizeof(Bits));
    const size_t padded = reserve(padded_bytes_);
    memory_ = stack_;
    if (size > kStackBytes) {
      heap_ = Allocator::Get().AllocateBytes(size);
      memory_ = static_cast<std::byte*>(heap_->data());
    }
    buffers_ = reinterpret_cast<void**>(memory_ + tables);
    last_chunk_buffers_ = buffers_ + slots_;
    shared_ = reinterpret_cast<uint8_t*>(last_chunk_buffers_ + slots_);
    task_partials_ = reinterpret_cast<Bits*>(memory_ + partials);
    padded_ = memory_ + padded;
  }

  void FillTables() {
    for (size_t slot = 0; slot < slots_; ++slot) {
      const Buffer& buffer = *launch_.buffers[slot];
      buffers_[slot] = buffer.size() != 0 ? buffer.data() : const_cast<std::byte*>(kNoElements);
      last_chunk_buffers_[slot] = buffers_[slot];
      shared_[slot] = 0;
    }
    for (const auto& [slot, target] : shared_targets_) {
      shared_[slot] = 1;
      for (int worker = 0; worker < workers_; ++worker) {
        SinksOf(worker)[slot] = target->SinkOf(worker);
      }
    }
    for (int worker = 1; worker < workers_; ++worker) HasCopies(worker) = false;
    if (padded_bytes_ != 0) PadLastChunk();
  }

  void PadLastChunk() {
    std::byte* copy = padded_;
    std::memset(copy, 0, padded_bytes_);
    for (size_t slot = 0; slot < slots_; ++slot) {
      if (!NeedsPadding(slot)) continue;
      const size_t element = SizeOf(kernel_.buffers[slot].type);
      const size_t skipped = LastChunkStart() * element;
      std::memcpy(copy, static_cast<std::byte*>(buffers_[slot]) + skipped,
                  launch_.width * element - skipped);
      // NOLINTNEXTLINE(performance-no-int-to-ptr): element 0 lies outside of any object.
      last_chunk_buffers_[slot] =
          reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(copy) - skipped);
      copy += PaddedBytes(slot);
    }
  }

  std::byte* MemoryOf(int worker) const { return memory_ + (workers_ - 1 - worker) * worker_.size; }
  bool& HasCopies(int worker) const {
    return *reinterpret_cast<bool*>(MemoryOf(worker) + worker_.buffers);
  }
  void** BuffersOf(int worker) const {
    return reinterpret_cast<void**>(MemoryOf(worker) + worker_.buffers) + 1;
  }

  ScatterSink** SinksOf(int worker) const {
    return reinterpret_cast<ScatterSink**>(MemoryOf(worker) + worker_.sinks);
  }
  TermSampler** SamplersOf(int worker) const {
    return reinterpret_cast<TermSampler**>(MemoryOf(worker) + worker_.samplers);
  }
  BlockedSum* SumsOf(int worker) const {
    return reinterpret_cast<BlockedSum*>(MemoryOf(worker) + worker_.sums);
  }

  void StartSums() {
    for (int worker = 0; worker < workers_; ++worker) {
      BlockedSum* sum = SumsOf(worker);
      for (const uint32_t slot : profile_.sums) {
        // A sink has a sampler of its own, so code gets one that moves nothing.
        BufferUse use = kernel_.buffers[slot];
        if (shared_[slot] != 0) use.access = Access::kUpdate;
        SamplersOf(worker)[slot] =
            std::construct_at(sum++, use, /*shared=*/false, IsOrdered(profile_, launch_));
      }
    }
    has_sums_ = true;
  }

  void FinishSums() {
    for (int worker = 0; worker < workers_; ++worker) {
      const BlockedSum* sum = SumsOf(worker);
      for (const uint32_t slot : profile_.sums) (sum++)->AddTotalsTo(buffers_[slot]);
    }
  }

  // The worker does this itself, so that the copies start out in its cache.
  void MakeCopies(int worker) {
    std::copy_n(buffers_, slots_, BuffersOf(worker));
    std::byte* copy = MemoryOf(worker) + worker_.copies;
    for (const uint32_t slot : private_slots_) {
      const auto [type, access, op] = kernel_.buffers[slot];
      // Only negative zero leaves the other zero as it is.
      const Bits neutral =
          op == ReduceOp::kAdd && IsFloat(type) ? FromDouble(type, -0.0) : Identity(op, type);
      FillElements(type, copy, launch_.buffers[slot]->size() / SizeOf(type), neutral);
      BuffersOf(worker)[slot] = copy;
      copy += CopyBytesOf(slot);
    }
    HasCopies(worker) = true;
  }

  void MergeCopies(uint32_t slot) {
    const BufferUse& use = kernel_.buffers[slot];
    const auto merge = [&](size_t offset, size_t bytes) {
      for (int worker = 1; worker < workers_; ++worker) {
        if (!HasCopies(worker)) continue;
        CombineElements(use.op, use.type, static_cast<std::byte*>(buffers_[slot]) + offset,
                        static_cast<std::byte*>(BuffersOf(worker)[slot]) + offset,
                        bytes / SizeOf(use.type));
      }
    };
    ForEachRange(pool_, launch_.buffers[slot]->size(), merge, /*arrays=*/workers_ - 1, workers_);
  }

  void RunRounds() {
    for (size_t first = 0; first < tasks_; first += round_tasks_) {
      pool_.ParallelFor(std::min(round_tasks_, tasks_ - first), workers_,
                        [this](size_t, int worker) { RunNextTask(worker); });
      if (IsInterrupted() || gave_up_.load(std::memory_order_relaxed)) return;
      for (const auto& [slot, target] : shared_targets_) target->EndRound(pool_);
    }
  }

  // Logs need the tasks to start in order, and each to end even if the engine throws.
  void RunNextTask(int worker) {
    const size_t task = next_task_.fetch_add(1, std::memory_order_relaxed);
    for (const auto& [slot, target] : shared_targets_) target->BeginTask(task, worker);
    const absl::Cleanup end = [&] {
      for (const auto& [slot, target] : shared_targets_) target->EndTask(worker);
      for (const auto& [slot, target] : shared_targets_) target->CatchUp();
    };
    RunTask(task, worker);
  }

  void RunTask(size_t task, int worker) {
    if (IsInterrupted() || gave_up_.load(std::memory_order_relaxed)) return;
    const bool uses_copies = worker != 0 && !private_slots_.empty();
    if (uses_copies && !HasCopies(worker)) MakeCopies(worker);
    const size_t begin = (task * task_chunks_) << chunk_shift_;
    const size_t end = std::min<size_t>(begin + (task_chunks_ << chunk_shift_), launch_.width);
    Bits* partials = reinterpret_cast<Bits*>(MemoryOf(worker) + worker_.partials);
    const Probe::Visit visit(launch_.probe);
    const auto run = [&](size_t from, size_t to, void* const* lane_buffers) {
      return from == to || engine_.run({.begin = static_cast<uint32_t>(from),
                                        .end = static_cast<uint32_t>(to),
                                        .buffers = uses_copies ? BuffersOf(worker) : buffers_,
                                        .lane_buffers = lane_buffers,
                                        .shared = shared_,
                                        .sinks = SinksOf(worker),
                                        .samplers = SamplersOf(worker),
                                        .arguments = launch_.arguments.data(),
                                        .partials = partials + ChunksIn(from - begin) * reductions_,
                                        .faults = launch_.faults.data(),
                                        .scratch = MemoryOf(worker) + worker_.scratch,
                                        .interrupt = launch_.interrupt,
                                        .marks = visit.words(),
                                        .ordered = IsOrdered(profile_, launch_)});
    };
    const size_t middle = padded_bytes_ != 0 && end == launch_.width ? LastChunkStart() : end;
    if (!run(begin, middle, buffers_) || !run(middle, end, last_chunk_buffers_)) {
      gave_up_.store(true, std::memory_order_relaxed);
      return;
    }
    for (size_t r = 0; r < reductions_; ++r) {
      task_partials_[task * reductions_ + r] =
          CombinePartials(kernel_.buffers[profile_.reductions[r]], partials + r,
                          ChunksIn(end - begin), reductions_);
    }
  }

  const Kernel& kernel_;
  const KernelProfile& profile_;
  const Launch& launch_;
  const Engine& engine_;
  ThreadPool& pool_;
  const size_t slots_;
  const size_t reductions_;
  const int chunk_shift_;
  const size_t chunks_;

  int workers_ = 1;
  size_t task_chunks_ = 1;
  size_t tasks_ = 0;
  absl::InlinedVector<uint32_t, 8> private_slots_;
  std::vector<std::pair<uint32_t, std::unique_ptr<SharedTarget>>> shared_targets_;  // With slots.
  size_t round_tasks_ = 0;  // If a target has logs.
  bool has_sums_ = false;
  std::atomic<bool> gave_up_ = false;

  WorkerLayout worker_;
  size_t padded_bytes_ = 0;
  std::byte* memory_ = nullptr;
  void** buffers_ = nullptr;
  void** last_chunk_buffers_ = nullptr;
  uint8_t* shared_ = nullptr;
  Bits* task_partials_ = nullptr;
  std::byte* padded_ = nullptr;
  Ref<Buffer> heap_;
  alignas(64) std::atomic<size_t> next_task_ = 0;
  alignas(64) std::byte stack_[kStackBytes];
};

}  // namespace

int RunLaunch(const Kernel& kernel, const KernelProfile& profile, const Launch& launch,
              const Engine& engine, ThreadPool& pool) {
  if (launch.buffers.size() != kernel.buffers.size() ||
      launch.arguments.size() < kernel.argument_count || launch.faults.size() < kernel.site_count) {
    FailInternal("a launch does not match its kernel");
  }
  const DefaultFloatEnvironment environment;
  return Launcher(kernel, profile, launch, engine, pool).Run();
}

}  // namespace tracejit::cpu
