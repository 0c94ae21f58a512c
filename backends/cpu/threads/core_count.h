// How many cores the process may keep busy.

#ifndef BACKENDS_CPU_THREADS_CORE_COUNT_H_
#define BACKENDS_CPU_THREADS_CORE_COUNT_H_

#include <optional>
#include <string>

namespace tracejit::cpu {

// The size of the calling thread's affinity mask; at least 1.
int AffinityCores();

// The tightest CPU quota, in cores rounded up, of the control groups that the file `membership`
// names and of their ancestors. Both versions of the hierarchy under `root` are understood.
std::optional<int> QuotaCores(const std::string& membership = "/proc/self/cgroup",
                              const std::string& root = "/sys/fs/cgroup");

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_THREADS_CORE_COUNT_H_
