// Chooses between the interpreter and compiled code.

#ifndef BACKENDS_CPU_CPU_EXECUTABLE_H_
#define BACKENDS_CPU_CPU_EXECUTABLE_H_

#include <memory>

#include "backends/backend.h"
#include "backends/cpu/compiler/code_options.h"
#include "backends/cpu/threads/thread_pool.h"
#include "backends/disk_cache/disk_cache.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// With Tier::kAuto, a launch waits for the compiler only if it alone repays that. Otherwise it is
// interpreted, and the kernel is compiled in the background once it has been for long enough. A
// launch with loops, whose length is unknown, changes over as soon as the code is ready. If
// compiling fails, the kernel stays with the interpreter. Code that was compiled in a hurry is
// compiled again in the background once it has run for long enough, unless it is `thorough` at
// once.
//
// `pool` and `cache`, which may be null, must outlive the result and its background work. A launch
// decides whether its code is `ordered`.
std::shared_ptr<Executable> MakeExecutable(std::shared_ptr<const Kernel> kernel, ThreadPool& pool,
                                           DiskCache* cache, CodeOptions options = {});

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_CPU_EXECUTABLE_H_
