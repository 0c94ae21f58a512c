// A lock for critical sections of a few nanoseconds, which costs one atomic instruction.

#ifndef IR_BASE_SHORT_LOCK_H_
#define IR_BASE_SHORT_LOCK_H_

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace tracejit {

class ShortLock {
 public:
  void lock() {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      Wait();
    }
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void Wait() {
    for (int attempt = 0;
         held_.load(std::memory_order_relaxed) || held_.exchange(true, std::memory_order_acquire);
         ++attempt) {
      if (attempt > 2000) {
        std::this_thread::sleep_for(std::chrono::microseconds(50));
      } else if (attempt > 200) {
        std::this_thread::yield();
      }
    }
  }

  std::atomic<bool> held_ = false;
};

// Makes fork() wait for `lock`, so that the child finds it free and what it guards whole. Such
// locks must never be nested. Meant to initialise a static.
template <ShortLock& lock>
bool HoldAcrossFork() {
  return pthread_atfork([] { lock.lock(); }, [] { lock.unlock(); }, [] { lock.unlock(); }) == 0;
}

}  // namespace tracejit

#endif  // IR_BASE_SHORT_LOCK_H_
