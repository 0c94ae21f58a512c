#include "backends/runtime/host.h"

#include <cstdio>

namespace tracejit::runtime {
namespace {

constinit BlockingHooks hooks;

}  // namespace

void SetBlockingHooks(BlockingHooks new_hooks) { hooks = new_hooks; }

BlockingSection::BlockingSection() {
  if (hooks.enter != nullptr) token_ = hooks.enter();
}

BlockingSection::~BlockingSection() noexcept(false) {
  if (hooks.leave != nullptr) hooks.leave(token_);
}

void WatchInterrupts() {
  if (hooks.watch_interrupts != nullptr) hooks.watch_interrupts();
}

void ShowProgress(const std::string& text) {
  if (hooks.show_progress != nullptr) return hooks.show_progress(text);
  std::fputs(text.c_str(), stderr);
}

std::atomic<uint8_t>& InterruptFlag() {
  static thread_local constinit std::atomic<uint8_t> flag = 0;
  return flag;
}

}  // namespace tracejit::runtime
