#include "ir/kernel/slot_table.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "ir/kernel/kernel.h"

namespace tracejit {

std::vector<uint32_t> MakeSlotTable(const Kernel& kernel) {
  std::vector<uint32_t> table(CallColumn(kernel, kernel.calls.size()));
  const auto sites = table.begin() + SiteColumn(kernel, 0);
  std::iota(table.begin(), sites, 0);
  std::iota(sites, sites + kernel.site_count, 0);

  // By function and mapping.
  std::map<std::pair<uint32_t, std::vector<uint32_t>>, uint32_t> rows;
  std::vector<std::pair<const Kernel*, uint32_t>> unfinished = {{&kernel, 0}};
  while (!unfinished.empty()) {
    const auto [caller, row] = unfinished.back();
    unfinished.pop_back();
    for (uint32_t call = 0; call < caller->calls.size(); ++call) {
      const CallSite& site = caller->calls[call];
      const Kernel& callee = kernel.functions[site.function];
      std::vector<uint32_t> mapping;
      mapping.reserve(CallColumn(callee, 0));
      for (const uint32_t slot : site.buffers) mapping.push_back(table[row + slot]);
      for (const uint32_t i : site.sites) mapping.push_back(table[row + SiteColumn(*caller, i)]);
      const auto [entry, is_new] = rows.try_emplace({site.function, mapping}, table.size());
      table[row + CallColumn(*caller, call)] = entry->second;
      if (!is_new) continue;
      table.insert(table.end(), mapping.begin(), mapping.end());
      table.resize(table.size() + callee.calls.size());
      unfinished.emplace_back(&callee, entry->second);
    }
  }
  return table;
}

}  // namespace tracejit
