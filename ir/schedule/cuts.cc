#include "ir/schedule/cuts.h"

#include <algorithm>
#include <numeric>

namespace tracejit::schedule {
namespace {

constexpr size_t kMostUnits = 6;
// Live bytes that differ by less than this share count as equal.
constexpr int64_t kTolerance = 32;

}  // namespace

std::vector<uint32_t> CutFinder::Find(bool is_complete) && {
  std::vector<int64_t>& live = changes_;
  std::partial_sum(live.begin(), live.end(), live.begin());
  std::vector<uint32_t> cuts;
  const size_t margin = is_complete ? 1 : kMostUnits + 2;
  for (size_t unit = 0; unit + margin < units_.size();) {
    const uint32_t end = units_[std::min(unit + kMostUnits, units_.size() - 1)];
    const auto [least, most] =
        std::minmax_element(live.begin() + units_[unit] + 1, live.begin() + end + 1);
    const int64_t bound = *least + std::min(*least, *most - *least) / kTolerance;
    // The last place that is about as good, in the first unit that has one: it saves a launch.
    uint32_t cut = units_[unit] + 1;
    while (live[cut] > bound) ++cut;
    const uint32_t next_unit = *std::lower_bound(units_.begin(), units_.end(), cut);
    for (uint32_t later = cut; later <= next_unit; ++later)
      cut = live[later] <= bound ? later : cut;
    if (live[cut] < kUncuttable) cuts.push_back(cut);
    while (unit < units_.size() && units_[unit] < cut) ++unit;
  }
  return cuts;
}

}  // namespace tracejit::schedule
