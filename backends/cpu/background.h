// Threads for compiling. They exist only while they have work, take no signals, and do not hold up
// an exit.

#ifndef BACKENDS_CPU_BACKGROUND_H_
#define BACKENDS_CPU_BACKGROUND_H_

#include <cstddef>
#include <functional>

#include "absl/functional/function_ref.h"

namespace tracejit::cpu {

// Starts `job`, which must not throw, after the earlier ones have started, and once fewer than
// `most_threads` are running. A forked child starts with no jobs. Returns false, and drops the job,
// if the system has no thread or memory for it.
bool RunInBackground(std::function<void()> job, int most_threads = 1) noexcept;

// How many threads are running such jobs.
int BackgroundThreads();

// Calls `body` for each number below `count`, in rising order of starts, on this thread and on
// others, up to `most_threads` in all. Once all calls have ended, it throws what one of them threw.
void RunTogether(size_t count, int most_threads, absl::FunctionRef<void(size_t)> body);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_BACKGROUND_H_
