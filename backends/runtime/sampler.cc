#include "backends/runtime/sampler.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace tracejit::runtime {
namespace {

// The kernel's timer slack adds about 50 more.
constexpr std::chrono::microseconds kPause(150);

}  // namespace

struct Sampler::State {
  void Run() {
    while (!is_over.load(std::memory_order_relaxed)) {
      std::this_thread::sleep_for(kPause);
      const std::lock_guard lock(mutex);
      if (probe != nullptr && !probe->Sample()) ++misses;
    }
  }

  std::atomic<bool> is_over = false;
  std::mutex mutex;
  Probe* probe = nullptr;
  uint64_t misses = 0;
};

Sampler::Sampler() : state_(std::make_shared<State>()) {
  // Signals are for the host's threads.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  const absl::Cleanup restore = [&] { pthread_sigmask(SIG_SETMASK, &previous, nullptr); };
  try {
    std::thread(&State::Run, state_).detach();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // Launches are still timed, and lanes still counted.
  }
}

Sampler::~Sampler() { state_->is_over.store(true, std::memory_order_relaxed); }

void Sampler::Start(Probe& probe) {
  const std::lock_guard lock(state_->mutex);
  state_->probe = &probe;
}

uint64_t Sampler::Stop() {
  const std::lock_guard lock(state_->mutex);
  state_->probe = nullptr;
  return std::exchange(state_->misses, 0);
}

}  // namespace tracejit::runtime
