#include "backends/runtime/history.h"

#include <mutex>
#include <utility>

#include "ir/base/short_lock.h"

namespace tracejit::runtime {
namespace {

constinit ShortLock history_lock;
const bool kForkSafe = HoldAcrossFork<history_lock>();

std::vector<HistoryEntry>& Entries() {
  static auto* entries = new std::vector<HistoryEntry>;
  return *entries;
}

}  // namespace

void AppendToHistory(HistoryEntry entry) {
  const std::lock_guard lock(history_lock);
  Entries().push_back(std::move(entry));
}

std::vector<HistoryEntry> TakeHistory() {
  const std::lock_guard lock(history_lock);
  return std::exchange(Entries(), {});
}

}  // namespace tracejit::runtime
