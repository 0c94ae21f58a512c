#include "backends/cpu/streaming_choice.h"

#include <algorithm>
#include <chrono>

namespace tracejit::cpu {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// Smaller outputs may still be in the cache when they are next read.
constexpr size_t kStreamingBytes = size_t{32} << 20;

// In launches. The first few write fresh pages, so each kind needs several turns.
constexpr uint32_t kTrial = 8;
constexpr uint32_t kPeriod = 256;

}  // namespace

void StreamingChoice::Run(size_t bytes, absl::FunctionRef<void(bool)> launch) {
  if (bytes < kStreamingBytes) return launch(false);
  const bool streaming = Next();
  const auto start = std::chrono::steady_clock::now();
  launch(streaming);
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  Record(streaming, time.count() / static_cast<double>(bytes));
}

bool StreamingChoice::Next() const {
  const uint32_t turn = launches_.load(kRelaxed) % kPeriod;
  return turn < kTrial ? turn % 2 == 0 : byte_ns_[1].load(kRelaxed) < byte_ns_[0].load(kRelaxed);
}

void StreamingChoice::Record(bool streaming, double byte_ns) {
  const uint32_t turn = launches_.fetch_add(1, kRelaxed) % kPeriod;
  if (turn >= kTrial) return;
  std::atomic<double>& least = byte_ns_[streaming ? 1 : 0];
  least.store(turn < 2 ? byte_ns : std::min(byte_ns, least.load(kRelaxed)), kRelaxed);
}

}  // namespace tracejit::cpu
