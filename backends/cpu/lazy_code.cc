#include "backends/cpu/lazy_code.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "backends/cpu/background.h"
#include "backends/llvm/fork_guard.h"

namespace tracejit::cpu {

using codegen::ForkGuard;

bool LazyCode::Attempt(Goal goal, int threads, LaunchReport& report) {
  if (claimed_.exchange(ForkGuard::generation()) == ForkGuard::generation()) return false;
  const absl::Cleanup release = [this] { claimed_ = 0; };
  std::unique_ptr<CompiledKernel> code;
  if (goal == Goal::kImprove) {
    if (get()->is_best()) return true;
    CodeOptions options = options_;
    options.thorough = true;
    code = CompiledKernel::Compile(*kernel_, options, cache_, threads);
  } else {
    if (get() != nullptr) return true;
    if (cache_ != nullptr) code = CompiledKernel::Find(*kernel_, options_, *cache_);
    if (code == nullptr && goal == Goal::kBuild) {
      code = CompiledKernel::Compile(*kernel_, options_, cache_, threads);
    }
    if (code == nullptr) return true;
  }
  report.codegen_ms += code->origin().codegen_ms;
  report.compile_ms += code->origin().compile_ms;
  std::unique_ptr<CompiledKernel>& owner = goal == Goal::kImprove ? improved_code_ : code_;
  owner = std::move(code);
  ready_.store(owner.get(), std::memory_order_release);
  return true;
}

const CompiledKernel& LazyCode::Build(LaunchReport& report) {
  while (get() == nullptr) {
    if (!Attempt(Goal::kBuild, pool_.thread_count(), report)) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }
  return *get();
}

void LazyCode::TryBuild(LaunchReport& report) noexcept {
  TryAttempt(Goal::kBuild, pool_.thread_count(), report);
}

void LazyCode::TryAttempt(Goal goal, int threads, LaunchReport& report) noexcept {
  try {
    if (!failed()) Attempt(goal, threads, report);
  } catch (const std::exception&) {
    failed_ = true;
  }
}

void LazyCode::BuildInBackground(bool is_urgent) noexcept {
  if (queued_.load(std::memory_order_relaxed) == ForkGuard::generation() ||
      queued_.exchange(ForkGuard::generation()) == ForkGuard::generation()) {
    return;
  }
  try {
    const Goal goal = get() != nullptr ? Goal::kImprove : Goal::kBuild;
    const int half = pool_.thread_count() / 2;
    const int threads = is_urgent ? pool_.thread_count() : std::max(half, 1);
    const auto build = [weak = weak_from_this(), goal, threads] {
      const std::shared_ptr<LazyCode> self = weak.lock();
      if (self == nullptr) return;
      LaunchReport unused;
      self->TryAttempt(goal, threads, unused);
      // A thread that only searched the disk may have been in the way.
      if (!self->failed()) self->queued_ = 0;
    };
    if (!RunInBackground(build, is_urgent ? half + 1 : threads)) queued_ = 0;
  } catch (const std::bad_alloc&) {
    queued_ = 0;
  }
}

void LazyCode::TryLoad(LaunchReport& report) noexcept {
  try {
    if (!searched_.exchange(true)) Attempt(Goal::kLoad, 1, report);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The interpreter takes over, and a later build may do better.
  }
}

}  // namespace tracejit::cpu
