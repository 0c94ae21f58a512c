// What the runtime asks of the program that embeds it.

#ifndef BACKENDS_RUNTIME_HOST_H_
#define BACKENDS_RUNTIME_HOST_H_

#include <atomic>
#include <cstdint>
#include <string>

namespace tracejit::runtime {

// Brackets each stretch in which a thread compiles, runs or waits, so that Python can release its
// lock. `leave` gets what `enter` returned. They must be set before other threads start.
struct BlockingHooks {
  void* (*enter)() = nullptr;
  void (*leave)(void* token) = nullptr;
  // Called within such a stretch, before work that may never end, to see that InterruptFlag() will
  // be set on request.
  void (*watch_interrupts)() = nullptr;
  // Called within such a stretch, with text for the user's terminal.
  void (*show_progress)(const std::string& text) = nullptr;
};
void SetBlockingHooks(BlockingHooks hooks);

class BlockingSection {
 public:
  BlockingSection();
  BlockingSection(const BlockingSection&) = delete;
  BlockingSection& operator=(const BlockingSection&) = delete;
  // The hook may end the thread by unwinding, as Python does to daemon threads at exit.
  ~BlockingSection() noexcept(false);

 private:
  void* token_ = nullptr;
};

// While this is non-zero, the loops of this thread's launches end early, and the evaluation then
// clears it and throws ErrorKind::kInterrupt. A signal handler may set it.
std::atomic<uint8_t>& InterruptFlag();
void WatchInterrupts();

// Without a hook it goes to standard error.
void ShowProgress(const std::string& text);

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_HOST_H_
