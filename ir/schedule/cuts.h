// Where to cut a long sequence of work, so that the pieces repeat if the work does.
//
// The steps of a simulation meet where the fewest bytes are live. A unit is a stretch that needs a
// launch of its own, and each piece ends at the least place within the next few units.

#ifndef IR_SCHEDULE_CUTS_H_
#define IR_SCHEDULE_CUTS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace tracejit::schedule {

class CutFinder {
 public:
  explicit CutFinder(size_t size) : changes_(size + 2), newest_units_(size) {}

  // To be called for each item in turn, and then for each of its operands. `waits` says that the
  // launch of the operand must have ended before that of the item.
  void Add(uint32_t item) {
    if (item - (units_.empty() ? 0 : units_.back()) >= kUnitItems) units_.push_back(item);
  }
  void AddOperand(uint32_t item, uint32_t operand, bool waits) {
    // Waits that do not depend on one another can share a launch.
    if (waits && newest_units_[operand] == units_.size() &&
        (units_.empty() || units_.back() != item)) {
      units_.push_back(item);
    }
    newest_units_[item] = waits ? static_cast<uint32_t>(units_.size())
                                : std::max(newest_units_[item], newest_units_[operand]);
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
  // For each item, the newest unit that has a wait which it depends on.
  std::vector<uint32_t> newest_units_;
};

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_CUTS_H_
