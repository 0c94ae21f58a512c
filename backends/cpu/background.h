// A thread for work that nobody waits for.

#ifndef BACKENDS_CPU_BACKGROUND_H_
#define BACKENDS_CPU_BACKGROUND_H_

#include <functional>

namespace tracejit::cpu {

// Runs `job`, which must not throw, after the earlier ones. The thread exists only while it has
// work, takes no signals, and does not hold up an exit. A forked child starts with no jobs. Returns
// false, and drops the job, if the system has no thread or memory for it.
bool RunInBackground(std::function<void()> job) noexcept;

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_BACKGROUND_H_
