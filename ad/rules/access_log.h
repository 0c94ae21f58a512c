// Tells a caller which arrays a piece of code addresses by index.

#ifndef AD_RULES_ACCESS_LOG_H_
#define AD_RULES_ACCESS_LOG_H_

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "ir/registry/var.h"
#include "ir/trace/builder.h"

namespace tracejit::ad {

// Notes this thread's accesses while it lives. Logs end in reverse order.
class AccessLog {
 public:
  explicit AccessLog(BackendId backend)
      : outer_(std::exchange(current_, this)),
        first_id_(trace::Argument(backend, Type::kBool, 0).id()) {}
  AccessLog(const AccessLog&) = delete;
  AccessLog& operator=(const AccessLog&) = delete;
  ~AccessLog() { current_ = outer_; }

  static void NoteGather(const Var& array) {
    for (AccessLog* log = current_; log != nullptr; log = log->outer_) {
      log->sources_.push_back({array.id(), array.width()});
    }
  }
  static void NoteLocal() {
    for (AccessLog* log = current_; log != nullptr; log = log->outer_) log->used_locals_ = true;
  }

  bool used_locals() const { return used_locals_; }
  bool GatheredFrom(const Var& array) const {
    return std::ranges::any_of(sources_, [&](Source source) { return source.id == array.id(); });
  }
  // Whether a source of that width is newer than the log.
  bool GatheredFromNew(uint32_t width) const {
    return std::ranges::any_of(
        sources_, [&](Source source) { return source.width == width && source.id > first_id_; });
  }

 private:
  struct Source {
    uint64_t id;
    uint32_t width;
  };

  static inline thread_local constinit AccessLog* current_ = nullptr;

  AccessLog* outer_;
  uint64_t first_id_;
  bool used_locals_ = false;
  std::vector<Source> sources_;
};

}  // namespace tracejit::ad

#endif  // AD_RULES_ACCESS_LOG_H_
