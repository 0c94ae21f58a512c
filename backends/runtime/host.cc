#include "backends/runtime/host.h"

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

std::atomic<uint8_t>& InterruptFlag() {
  static thread_local constinit std::atomic<uint8_t> flag = 0;
  return flag;
}

}  // namespace tracejit::runtime
