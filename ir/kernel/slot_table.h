// Tells a running function which of the launch's buffers and sites its own slots stand for.
//
// A CallSite maps a function's slots to its caller's, so through nested calls the mappings compose.
// The table holds them composed in advance, and a call only passes the position of a row. There is
// one row for each distinct way in which a function is reached. The kernel's own is at position 0.

#ifndef IR_KERNEL_SLOT_TABLE_H_
#define IR_KERNEL_SLOT_TABLE_H_

#include <cstdint>
#include <vector>

#include "ir/kernel/kernel.h"

namespace tracejit {

// The rows, one after the other. `kernel` must be valid.
std::vector<uint32_t> MakeSlotTable(const Kernel& kernel);

// A row starts with the launch's slot for each buffer slot of `body`, a kernel or a function. These
// give the columns that hold the launch's site, and the position of a callee's row.
inline uint32_t SiteColumn(const Kernel& body, uint32_t site) { return body.buffers.size() + site; }
inline uint32_t CallColumn(const Kernel& body, uint32_t call) {
  return SiteColumn(body, body.site_count) + call;
}

// Without buffers and sites, a function and its callees can do without their rows.
inline bool NeedsRow(const Kernel& function) {
  return !function.buffers.empty() || function.site_count != 0;
}

}  // namespace tracejit

#endif  // IR_KERNEL_SLOT_TABLE_H_
