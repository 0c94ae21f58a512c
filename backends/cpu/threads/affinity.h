// Which cores the library's threads may run on.
//
// They inherit the affinity mask of the thread that starts them, so `taskset` and cpusets hold. But
// with OMP_PROC_BIND an OpenMP runtime, such as PyTorch's, binds the main thread to the first of
// its places, which it has made from the process's mask. A mask that is exactly one such place
// therefore stands for all of them.

#ifndef BACKENDS_CPU_THREADS_AFFINITY_H_
#define BACKENDS_CPU_THREADS_AFFINITY_H_

#include <pthread.h>

namespace tracejit::cpu {

// How many there are for the calling thread; at least 1.
int AffinityCores() noexcept;

// Gives them all to `thread`, which the calling thread has started and which is still running.
void UndoOpenMpBinding(pthread_t thread) noexcept;

// Moves the calling thread off `core` if it is there and may run elsewhere. Its mask stays the
// same.
void LeaveCore(int core) noexcept;

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_THREADS_AFFINITY_H_
