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
#include "ir/base/error.h"

namespace tracejit::cpu {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// The background thread takes a core from the pool, so a kernel must first have been interpreted
// for this share of the time that it takes to compile, or for the limit.
constexpr double kHotShare = 0.25;
constexpr double kHotLimitNs = 20e6;
// What it costs to find code in the disk cache and to link it.
constexpr double kLoadNs = 0.3e6;
constexpr double kUntimedLoopFactor = 100;
// Beyond this, a copy of the targets costs too much to insure an interpreted launch with loops.
constexpr size_t kLargestBackup = size_t{4} << 20;
// Outputs this large would only push everything else out of the cache.
constexpr size_t kStreamingBytes = size_t{32} << 20;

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
                InstructionSet instructions)
      : kernel_(std::move(kernel)),
        profile_(*kernel_),
        pool_(pool),
        compile_ns_(EstimateCompileNanoseconds(*kernel_, {instructions})) {
    for (const bool ordered : {false, true}) {
      if (ordered && !profile_.order_matters) continue;
      code_[ordered] =
          std::make_shared<LazyCode>(kernel_, CodeOptions{instructions, ordered}, cache);
    }
  }

  ~CpuExecutable() override { delete interpreter_.load(); }

  LaunchReport Run(const Launch& launch) override try {
    LaunchReport report;
    LazyCode& code = *code_[IsOrdered(profile_, launch)];
    if (launch.tier == Tier::kCompiled) {
      RunCompiled(code.Build(report), launch, report);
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
    Stopwatch stopwatch;

    // Gives true once the code is ready.
    static bool Poll(void* context) {
      auto& [executable, code, report, stopwatch] = *static_cast<Handover*>(context);
      if (code.get() != nullptr) return true;
      const double elapsed_ns = stopwatch.ns();
      if (elapsed_ns > 2 * executable.compile_ns_) {
        // The background thread may be busy with other kernels, or may not have started. Only the
        // thread that builds writes the report.
        code.TryBuild(report);
      } else if (executable.IsHot(executable.interpreted_ns_.load(kRelaxed) + elapsed_ns)) {
        code.BuildInBackground();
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

  int Drive(const Launch& launch, size_t scratch_bytes, double lane_ns,
            absl::FunctionRef<bool(const KernelCall&)> run) {
    // Loops that have not been timed may be long, and sharing short ones wastes little.
    const double measured = loop_factor_.load(kRelaxed);
    const double factor = !profile_.has_loops ? 1 : measured > 0 ? measured : kUntimedLoopFactor;
    const Engine engine = {scratch_bytes, lane_ns, factor, run};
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

  void RunCompiled(const CompiledKernel& code, const Launch& launch, LaunchReport& report) {
    const bool streaming = size_t{profile_.stored_bytes} * launch.width >= kStreamingBytes;
    Drive(launch, code.scratch_bytes(), profile_.cost.compiled_lane_ns,
          [&](const KernelCall& call) {
            code.Run(call, streaming);
            return true;
          });
    report.from_disk = code.origin().from_disk;
  }

  void Interpret(const Launch& launch, LaunchReport& report) {
    const Interpreter& interpreter = GetInterpreter();
    Drive(launch, interpreter.scratch_bytes(), profile_.cost.interpreted_lane_ns,
          [&](const KernelCall& call) { return interpreter.Run(call); });
    report.interpreted = true;
  }

  static void BuildIfPossible(LazyCode& code, LaunchReport& report) {
    code.TryBuild(report);
    // It remains to wait for another thread, whose failure is not this launch's either.
    while (code.get() == nullptr && !code.failed()) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      code.TryBuild(report);
    }
  }

  void RunEither(LazyCode& code, const Launch& launch, LaunchReport& report) {
    if (code.get() == nullptr) {
      const double workers = IsOrdered(profile_, launch) ? 1 : pool_.thread_count();
      // Loops gain more than their instructions suggest, since compiled ones interleave.
      const double factor = profile_.has_loops ? std::max(4.0, loop_factor_.load(kRelaxed)) : 1;
      const double lane_gain_ns =
          profile_.cost.interpreted_lane_ns - profile_.cost.compiled_lane_ns;
      const double gain_ns = factor * lane_gain_ns * launch.width / workers;
      if (gain_ns > compile_ns_) {
        BuildIfPossible(code, report);
      } else if (gain_ns > kLoadNs) {
        code.TryLoad(report);
      }
    }
    if (const CompiledKernel* ready = code.get()) return RunCompiled(*ready, launch, report);
    if (code.failed()) return Interpret(launch, report);
    if (profile_.has_loops) return InterpretUntilCompiled(code, launch, report);

    const double before_ns = interpreted_ns_.load(kRelaxed);
    const double after_ns = before_ns + profile_.cost.interpreted_call_ns +
                            profile_.cost.interpreted_lane_ns * launch.width;
    // A kernel that has run only once may never run again.
    if (before_ns > 0 && IsHot(after_ns)) code.BuildInBackground();
    Interpret(launch, report);
    interpreted_ns_.store(after_ns, kRelaxed);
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
    std::atomic<size_t>& frame_bytes = frame_bytes_[code.options().ordered];
    if (frame_bytes == 0) frame_bytes = 1 + LayOutCode(*kernel_, code.options()).frame_bytes;

    Handover handover = {*this, code, report, {}};
    const int workers = Drive(launch, std::max(interpreter.scratch_bytes(), frame_bytes.load()),
                              profile_.cost.interpreted_lane_ns, [&](KernelCall call) {
                                call.should_abandon = Handover::Poll;
                                call.context = &handover;
                                if (!Handover::Poll(&handover)) {
                                  if (interpreter.Run(call)) return true;
                                  if (!profile_.targets.empty()) return false;
                                }
                                code.get()->Run(call);
                                return true;
                              });
    interpreted_ns_.store(interpreted_ns_.load(kRelaxed) + handover.stopwatch.ns(), kRelaxed);
    report.interpreted = code.get() == nullptr;
    if (workers > 0) return;
    backup.Restore();
    RunCompiled(*code.get(), launch, report);
  }

  const std::shared_ptr<const Kernel> kernel_;
  const KernelProfile profile_;
  ThreadPool& pool_;
  const double compile_ns_;

  // These are for calls that are not ordered, and for those that are.
  std::array<std::shared_ptr<LazyCode>, 2> code_;
  std::array<std::atomic<size_t>, 2> frame_bytes_ = {};  // Zero until it is known.

  std::atomic<const Interpreter*> interpreter_ = nullptr;
  std::atomic<double> interpreted_ns_ = 0;
  // By how much the last launch outlasted its estimate, or 0. It is never below 1, since the next
  // one's loops may be longer.
  std::atomic<double> loop_factor_ = 0;
};

}  // namespace

std::shared_ptr<Executable> MakeExecutable(std::shared_ptr<const Kernel> kernel, ThreadPool& pool,
                                           DiskCache* cache, InstructionSet instructions) {
  return std::make_shared<CpuExecutable>(std::move(kernel), pool, cache, instructions);
}

}  // namespace tracejit::cpu
