// The backend that runs kernels on the host's cores.

#ifndef BACKENDS_CPU_CPU_BACKEND_H_
#define BACKENDS_CPU_CPU_BACKEND_H_

#include <string>

#include "backends/backend.h"
#include "backends/cpu/threads/thread_pool.h"

namespace tracejit::cpu {

// The one instance, which is never destroyed. Its launches finish before they return.
Backend& GetCpuBackend();

// Its threads.
ThreadPool& Pool();

// The threads that share a launch, the caller included. At first, the cores that the process may
// use. A count of 0 means 1.
int ThreadCount();
void SetThreadCount(int count);

// The host's processor and the SIMD extensions that kernels use, for a bug report.
std::string DescribeHost();

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_CPU_BACKEND_H_
