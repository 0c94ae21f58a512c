#include "backends/llvm/fork_guard.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

namespace tracejit::codegen {
namespace {

// Atomics and polling, because no lock or condition variable would be of use in a forked child.
std::atomic<int> threads_inside = 0;
std::atomic<int> forks_waiting = 0;
std::atomic<bool> is_exiting = false;
std::atomic<uint32_t> process_generation = 1;
thread_local int depth = 0;
thread_local bool runs_exit = false;

void Nap() { std::this_thread::sleep_for(std::chrono::microseconds(200)); }

bool IsClosed() { return forks_waiting > 0 || (is_exiting && !runs_exit); }

void Enter() {
  for (;;) {
    while (IsClosed()) Nap();
    ++threads_inside;
    if (!IsClosed()) return;
    --threads_inside;
  }
}

void WaitForOthers() {
  while (threads_inside > (depth > 0 ? 1 : 0)) Nap();
}

void BeforeExit() {
  runs_exit = true;
  is_exiting = true;
  WaitForOthers();
}

void BeforeFork() {
  ++forks_waiting;
  WaitForOthers();
}

void InChild() {
  threads_inside = depth > 0 ? 1 : 0;
  forks_waiting = 0;
  ++process_generation;
}

// exit() destroys its thread's objects before any static one. An atexit() handler alone would come
// too late for the statics that LLVM constructs while it compiles.
void WatchMainThread() {
  struct Watch {
    ~Watch() { BeforeExit(); }
  };
  if (syscall(SYS_gettid) != getpid()) return;
  [[maybe_unused]] thread_local const Watch watch;
}

[[maybe_unused]] const bool kWatching = [] {
  WatchMainThread();
  return pthread_atfork(BeforeFork, [] { --forks_waiting; }, InChild) == 0;
}();

}  // namespace

ForkGuard::ForkGuard() {
  if (depth++ > 0) return;
  Enter();
  // For an exit() on any other thread than the main one.
  [[maybe_unused]] static const int registered = std::atexit(BeforeExit);
  WatchMainThread();
}

ForkGuard::~ForkGuard() {
  if (--depth == 0) --threads_inside;
}

void ForkGuard::Pause() {
  if (!IsClosed()) return;
  --threads_inside;
  Enter();
}

bool ForkGuard::exiting() { return is_exiting; }

uint32_t ForkGuard::generation() { return process_generation.load(std::memory_order_relaxed); }

}  // namespace tracejit::codegen
