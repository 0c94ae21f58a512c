// Where to cut a long sequence of work, so that the pieces repeat if the work does.
//
// The steps of a simulation meet where the fewest bytes are live. A unit is a stretch that needs a
// launch of its own, and each piece ends at the least place within the next few units.

#ifndef IR_SCHEDULE_CUTS_H_
#define IR_SCHEDULE_CUTS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace tracejit::schedule {

class CutFinder {
 public:
  explicit CutFinder(size_t size) : changes_(size + 2) {}

  // To be called for each item in turn. `awaited` is the newest item whose launch must have ended
  // before this one's, if there is any.
  void Add(uint32_t item, std::optional<uint32_t> awaited) {
    const uint32_t unit = units_.empty() ? 0 : units_.back();
    if (item - unit >= kUnitItems || (awaited && *awaited >= unit)) units_.push_back(item);
  }
  // The value of `item` is needed until item `last`. Without `bytes` no cut may pass through it.
  void AddLifetime(uint32_t item, uint32_t last, std::optional<int64_t> bytes) {
    if (last <= item) return;
    changes_[item + 1] += bytes.value_or(kUncuttable);
    changes_[last + 1] -= bytes.value_or(kUncuttable);
  }

  // The first item of each piece but the first. Unless the sequence `is_complete`, what is live
  // near its end is not known, and there are no cuts there.
  std::vector<uint32_t> Find(bool is_complete) &&;

 private:
  // Even without a launch, a unit ends after so many items.
  static constexpr uint32_t kUnitItems = 4096;
  static constexpr int64_t kUncuttable = int64_t{1} << 40;

  std::vector<int64_t> changes_;  // Of the live bytes, before each item.
  std::vector<uint32_t> units_;   // The first item of each unit but the first.
};

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_CUTS_H_
