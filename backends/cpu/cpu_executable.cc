#include "backends/cpu/cpu_executable.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "backends/cpu/compiler/compiled_kernel.h"
#include "backends/cpu/compiler/layout.h"
#include "backends/cpu/interpreter/interpreter.h"
#include "backends/cpu/kernel_profile.h"
#include "backends/cpu/launcher.h"
#include "backends/cpu/lazy_code.h"
#include "backends/cpu/streaming_choice.h"
#include "ir/base/error.h"

namespace tracejit::cpu {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// A background thread takes a core from the pool, so a kernel must first have been interpreted
// for this share of the time that it takes to compile, or for the limit. The share also holds for
// quick code before a thorough compile.
constexpr double kHotShare = 0.25;
constexpr double kHotLimitNs = 20e6;
// Compiling is urgent for a kernel that has been interpreted for this share of its life.
constexpr double kUrgentShare = 0.05;
// An interpreted launch that is thought to be shorter than this is not timed.
constexpr double kShortestTimedNs = 20e3;
// What it costs to find code in the disk cache and to link it.
constexpr double kLoadNs = 0.3e6;
constexpr double kUntimedLoopFactor = 100;
// Beyond this, a copy of the targets costs too much to insure an interpreted launch with loops.
constexpr size_t kLargestBackup = size_t{4} << 20;

class Stopwatch {
 public:
  double ns() const {
    return std::chrono::duration<double, std::nano>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Lets a launch start over. Targets with a setup need nothing, since that runs again.
class TargetBackup {
 public:
  TargetBackup(const KernelProfile& profile, const Launch& launch) : launch_(launch) {
    for (const uint32_t slot : profile.targets) {
      Buffer* target = launch.buffers[slot];
      const auto rebuilds = [&](const BufferSetup& s) {
        return s.target == target && s.source != target;
      };
      if (std::ranges::any_of(launch.setups, rebuilds)) continue;
      targets_.push_back(target);
      size_ += target->size();
    }
  }

  size_t size() const { return size_; }

  void Save() {
    bytes_.reserve(size_);
    for (const Buffer* target : targets_)
      bytes_.append(static_cast<char*>(target->data()), target->size());
  }

  void Restore() const {
    size_t offset = 0;
    for (const Buffer* target : targets_) {
      offset += bytes_.copy(static_cast<char*>(target->data()), target->size(), offset);
    }
    std::ranges::fill(launch_.faults, kNoFault);
  }

 private:
  const Launch& launch_;
  std::vector<Buffer*> targets_;
  size_t size_ = 0;
  std::string bytes_;
};

// Statistics are updated without locks. A lost update only delays a decision.
class CpuExecutable : public Executable {
 public:
  CpuExecutable(std::shared_ptr<const Kernel> kernel, ThreadPool& pool, DiskCache* cache,
                CodeOptions options)
      : kernel_(std::move(kernel)),
        profile_(*kernel_),
        has_products_(Contains(*kernel_, Op::kMatVec)),
        pool_(pool),
        compile_ns_(EstimateCompileNanoseconds(*kernel_, options)) {
    for (const bool ordered : {false, true}) {
      if (ordered && !profile_.order_matters) continue;
      options.ordered = ordered;
      code_[ordered] = std::make_shared<LazyCode>(kernel_, options, cache, pool);
    }
  }

  ~CpuExecutable() override { delete interpreter_.load(); }

  LaunchReport Run(const Launch& launch) override try {
    LaunchReport report;
    LazyCode& code = *code_[IsOrdered(profile_, launch)];
    if (launch.tier == Tier::kCompiled) {
      code.Build(report);
      RunCompiled(code, launch, report);
    } else if (launch.tier == Tier::kInterpreter) {
      Interpret(launch, report);
    } else {
      RunEither(code, launch, report);
    }
    return report;
  } catch (const std::bad_alloc&) {
    Fail(ErrorKind::kMemory, "tracejit: out of memory while preparing a kernel. Free some arrays.");
  }

  std::string Source() const override {
    return CompiledKernel::Listing(*kernel_, code_[0]->options());
  }

 private:
  // An interpreted launch with loops, on its way to compiled code.
  struct Handover {
    CpuExecutable& executable;
    LazyCode& code;
    LaunchReport& report;
    uint32_t width;
    Stopwatch stopwatch;
    std::atomic<uint32_t> finished_lanes = 0;

    // Gives true once the code is ready.
    static bool Poll(void* context) {
      auto& [executable, code, report, width, stopwatch, finished_lanes] =
          *static_cast<Handover*>(context);
      if (code.get() != nullptr) return true;
      const double elapsed_ns = stopwatch.ns();
      if (!executable.IsHot(executable.interpreted_ns_.load(kRelaxed) + elapsed_ns)) return false;
      // Until some lanes have finished, they may all be about to.
      const double finished = finished_lanes.load(kRelaxed);
      const double total_ns = finished > 0 ? elapsed_ns * width / finished : elapsed_ns;
      if (total_ns > 2 * executable.compile_ns_) {
        // This thread's time is better spent on compiling. Only the thread that builds writes the
        // report.
        code.TryBuild(report);
      } else {
        code.BuildInBackground(/*is_urgent=*/true);
      }
      return code.get() != nullptr;
    }
  };

  const Interpreter& GetInterpreter() {
    const Interpreter* existing = interpreter_.load(std::memory_order_acquire);
    if (existing != nullptr) return *existing;
    auto fresh = std::make_unique<Interpreter>(*kernel_, code_[0]->options().instructions);
    return interpreter_.compare_exchange_strong(existing, fresh.get()) ? *fresh.release()
                                                                       : *existing;
  }

  bool IsHot(double spent_ns) const {
    return spent_ns >= std::min(kHotShare * compile_ns_, kHotLimitNs);
  }

  int Drive(const Launch& launch, CodeNeeds needs, double lane_ns,
            absl::FunctionRef<bool(const KernelCall&)> run) {
    // Loops that have not been timed may be long, and sharing short ones wastes little.
    const double measured = loop_factor_.load(kRelaxed);
    const double factor = !profile_.has_loops ? 1 : measured > 0 ? measured : kUntimedLoopFactor;
    const Engine engine = {needs.scratch_bytes, lane_ns, factor, run, needs.group_lanes};
    if (!profile_.has_loops || launch.width <= profile_.chunk_lanes) {
      return RunLaunch(*kernel_, profile_, launch, engine, pool_);
    }
    const Stopwatch stopwatch;
    const int workers = RunLaunch(*kernel_, profile_, launch, engine, pool_);
    if (workers > 0 && lane_ns > 0) {
      loop_factor_.store(std::max(1.0, stopwatch.ns() * workers / (lane_ns * launch.width)),
                         kRelaxed);
    }
    return workers;
  }

  // What serves every form of the code. It takes a while, the first time.
  CodeNeeds NeedsOfAnyForm(const LazyCode& code) {
    std::atomic<size_t>& frame_bytes = frame_bytes_[code.options().ordered];
    if (frame_bytes == 0) {
      CodeOptions options = code.options();
      const CodeLayout first = LayOutCode(*kernel_, options);
      options.thorough = true;
      group_lanes_ = first.group();
      const CodeLayout best = first.is_best ? first : LayOutCode(*kernel_, options);
      if (best.interior && best.interior->columns) gains_little_ = true;
      frame_bytes = 1 + std::max(first.frame_bytes, best.frame_bytes);
    }
    return {frame_bytes, group_lanes_};
  }

  // A long launch moves to the thorough code as soon as that is ready.
  void RunCompiled(LazyCode& code, const Launch& launch, LaunchReport& report) {
    const CompiledKernel* const first = code.get();
    report.from_disk = first->origin().from_disk;
    const auto run = [&](CodeNeeds needs, auto choose_code) {
      streaming_.Run(size_t{profile_.stored_bytes} * launch.width, [&](bool streaming) {
        Drive(launch, needs, profile_.cost.compiled_lane_ns, [&](const KernelCall& call) {
          choose_code()->Run(call, streaming);
          return true;
        });
      });
    };
    // Nobody waits for a launch that runs while the host traces. If the two take all cores, a
    // compile would only hold them up.
    const bool is_hidden = pool_.FreeThreads() == 1 && pool_.thread_count() > 1;
    if (is_hidden && !gains_little_.load(kRelaxed)) gains_little_.store(true, kRelaxed);
    if (first->is_best() || code.failed() || is_hidden)
      return run(first->needs(), [first] { return first; });

    const CodeNeeds needs = NeedsOfAnyForm(code);
    const double before_ns = compiled_ns_.load(kRelaxed);
    // A kernel that is in its first launch may never run again.
    const bool is_minor = gains_little_.load(kRelaxed) && before_ns < kUrgentShare * age_.ns();
    const double hot_ns = before_ns > 0 && !is_minor ? kHotShare * compile_ns_ : 4 * compile_ns_;
    const Stopwatch stopwatch;
    run(needs, [&] {
      if (code.get() == first && before_ns + stopwatch.ns() >= hot_ns) {
        code.BuildInBackground(/*is_urgent=*/false);
      }
      return code.get();
    });
    compiled_ns_.store(before_ns + stopwatch.ns(), kRelaxed);
  }

  int Interpret(const Launch& launch, LaunchReport& report) {
    const Interpreter& interpreter = GetInterpreter();
    report.interpreted = true;
    return Drive(launch, {interpreter.scratch_bytes()}, profile_.cost.interpreted_lane_ns,
                 [&](const KernelCall& call) { return interpreter.Run(call); });
  }

  static void BuildIfPossible(LazyCode& code, LaunchReport& report) {
    code.TryBuild(report);
    // It remains to wait for another thread, whose failure is not this launch's either.
    while (code.get() == nullptr && !code.failed()) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      code.TryBuild(report);
    }
  }

  // What a launch would save by being compiled.
  double GainNs(const Launch& launch) const {
    // Ordered launches gain less from threads, and some have only one.
    const double workers = IsOrdered(profile_, launch) ? 1 : pool_.thread_count();
    // Loops gain more than their instructions suggest, since compiled ones interleave. Those with
    // products do not.
    const double least = has_products_ ? 1 : 4;
    const double factor = profile_.has_loops ? std::max(least, loop_factor_.load(kRelaxed))
                                             : interpreter_factor_.load(kRelaxed);
    const double lane_gain_ns = profile_.cost.interpreted_lane_ns - profile_.cost.compiled_lane_ns;
    return factor * lane_gain_ns * launch.width / workers;
  }

  void RunEither(LazyCode& code, const Launch& launch, LaunchReport& report) {
    if (code.get() == nullptr) {
      const double gain_ns = GainNs(launch);
      if (gain_ns > ParallelCompileNanoseconds(compile_ns_, pool_.thread_count())) {
        BuildIfPossible(code, report);
      } else if (gain_ns > kLoadNs) {
        code.TryLoad(report);
      }
    }
    if (code.get() != nullptr) {
      RunCompiled(code, launch, report);
    } else if (code.failed()) {
      Interpret(launch, report);
    } else if (profile_.has_loops) {
      InterpretUntilCompiled(code, launch, report);
    } else {
      InterpretAndCount(code, launch, report);
    }
  }

  // Compiling starts as a launch ends, so it takes no core from that one, and is under way at the
  // next.
  void CountInterpreted(LazyCode& code, double spent_ns) {
    const double total_ns = interpreted_ns_.load(kRelaxed) + spent_ns;
    interpreted_ns_.store(total_ns, kRelaxed);
    if (IsHot(total_ns)) code.BuildInBackground(total_ns > kUrgentShare * age_.ns());
  }

  void InterpretAndCount(LazyCode& code, const Launch& launch, LaunchReport& report) {
    double spent_ns =
        profile_.cost.interpreted_call_ns + profile_.cost.interpreted_lane_ns * launch.width;
    if (spent_ns < kShortestTimedNs) {
      Interpret(launch, report);
    } else {
      GetInterpreter();
      const Stopwatch stopwatch;
      const int workers = Interpret(launch, report);
      // A launch that was held up says little about the next.
      constexpr double kMostFactor = 4;
      const double factor = std::clamp(stopwatch.ns() * workers / spent_ns, 1.0, kMostFactor);
      interpreter_factor_.store(factor, kRelaxed);
      spent_ns *= factor;
    }
    CountInterpreted(code, spent_ns);
  }

  // The interpreter's state cannot move to compiled code, so a call that it abandons runs again.
  // That is harmless unless the call scatters, and then the whole launch starts over.
  void InterpretUntilCompiled(LazyCode& code, const Launch& launch, LaunchReport& report) {
    TargetBackup backup(profile_, launch);
    if (backup.size() > kLargestBackup) {
      BuildIfPossible(code, report);
      return RunEither(code, launch, report);
    }
    backup.Save();
    const Interpreter& interpreter = GetInterpreter();
    CodeNeeds needs = NeedsOfAnyForm(code);
    needs.scratch_bytes = std::max(needs.scratch_bytes, interpreter.scratch_bytes());

    Handover handover = {*this, code, report, launch.width, {}};
    const int workers =
        Drive(launch, needs, profile_.cost.interpreted_lane_ns, [&](KernelCall call) {
          call.should_abandon = Handover::Poll;
          call.context = &handover;
          if (!Handover::Poll(&handover)) {
            if (interpreter.Run(call)) {
              handover.finished_lanes.fetch_add(call.end - call.begin, kRelaxed);
              return true;
            }
            if (!profile_.targets.empty()) return false;
          }
          code.get()->Run(call);
          return true;
        });
    report.interpreted = code.get() == nullptr;
    if (report.interpreted) CountInterpreted(code, handover.stopwatch.ns());
    if (workers > 0) return;
    backup.Restore();
    RunCompiled(code, launch, report);
  }

  const std::shared_ptr<const Kernel> kernel_;
  const KernelProfile profile_;
  const bool has_products_;
  ThreadPool& pool_;
  const double compile_ns_;
  const Stopwatch age_;

  // These are for calls that are not ordered, and for those that are.
  std::array<std::shared_ptr<LazyCode>, 2> code_;
  std::array<std::atomic<size_t>, 2> frame_bytes_ = {};  // Zero until it is known.
  std::atomic<uint32_t> group_lanes_ = 0;
  // Thorough code has to repay its whole cost, unless the kernel takes much of the time. That for
  // rows (backends/cpu/compiler/interior.h) is several times as long, and hidden launches gain
  // nothing.
  std::atomic<bool> gains_little_ = false;

  StreamingChoice streaming_;
  std::atomic<const Interpreter*> interpreter_ = nullptr;
  std::atomic<double> interpreted_ns_ = 0;
  std::atomic<double> compiled_ns_ = 0;  // While the code can improve.
  // Without loops: by how much the last interpreted launch outlasted its estimate.
  std::atomic<double> interpreter_factor_ = 1;
  // By how much the last launch outlasted its estimate, or 0. It is never below 1, since the next
  // one's loops may be longer.
  std::atomic<double> loop_factor_ = 0;
};

}  // namespace

std::shared_ptr<Executable> MakeExecutable(std::shared_ptr<const Kernel> kernel, ThreadPool& pool,
                                           DiskCache* cache, CodeOptions options) {
  return std::make_shared<CpuExecutable>(std::move(kernel), pool, cache, options);
}

}  // namespace tracejit::cpu
