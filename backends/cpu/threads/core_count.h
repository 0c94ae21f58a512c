// How many cores the process's control groups let it keep busy.

#ifndef BACKENDS_CPU_THREADS_CORE_COUNT_H_
#define BACKENDS_CPU_THREADS_CORE_COUNT_H_

#include <optional>
#include <string>

namespace tracejit::cpu {

// The tightest CPU quota, in cores rounded up, of the control groups that the file `membership`
// names and of their ancestors. Both versions of the hierarchy under `root` are understood.
std::optional<int> QuotaCores(const std::string& membership = "/proc/self/cgroup",
                              const std::string& root = "/sys/fs/cgroup");

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_THREADS_CORE_COUNT_H_
