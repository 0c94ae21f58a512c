// Changes of a slot in place, which a symbolic loop must hear of if the slot is from outside it.

#ifndef ARRAY_CORE_REBIND_H_
#define ARRAY_CORE_REBIND_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "ad/tape/slot.h"
#include "ad/tape/value.h"
#include "ir/base/ref.h"

namespace tracejit::array {

// Notes which slots from before the newest symbolic loop this thread rebinds. Logs end in reverse
// order, on their own thread, and only the innermost one takes notes.
class RebindLog {
 public:
  struct Entry {
    Ref<ad::Slot> slot;
    ad::Value before;
  };

  RebindLog() : outer_(std::exchange(current_, this)) {}
  RebindLog(const RebindLog&) = delete;
  RebindLog& operator=(const RebindLog&) = delete;
  ~RebindLog() { current_ = outer_; }

  // In the order of the changes, so a slot may occur more than once.
  const std::vector<Entry>& entries() const { return entries_; }

  friend void Rebind(ad::Slot& slot, ad::Value value);

 private:
  static inline thread_local constinit RebindLog* current_ = nullptr;

  RebindLog* outer_;
  uint32_t birth_ = ad::region_clock;
  std::vector<Entry> entries_;
};

inline void Rebind(ad::Slot& slot, ad::Value value) {
  if (RebindLog* log = RebindLog::current_; log != nullptr && slot.birth < log->birth_) {
    log->entries_.push_back({Ref<ad::Slot>(&slot), slot.value});
  }
  slot.value = std::move(value);
}

}  // namespace tracejit::array

#endif  // ARRAY_CORE_REBIND_H_
