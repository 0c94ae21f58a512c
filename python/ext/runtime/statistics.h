// What the runtime has launched and what it holds, as dictionaries.

#ifndef PYTHON_EXT_RUNTIME_STATISTICS_H_
#define PYTHON_EXT_RUNTIME_STATISTICS_H_

#include "backends/runtime/history.h"
#include "python/ext/object.h"

namespace tracejit::python {

// The name of a member of KernelType.
const char* KernelTypeOf(const runtime::HistoryEntry& entry);

// Returns and forgets the launches, with enumerators by name, and a function for each listing.
Object TakeHistory();

// The counters, with one device's memory.
Object MemoryStats(bool of_cuda);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_RUNTIME_STATISTICS_H_
