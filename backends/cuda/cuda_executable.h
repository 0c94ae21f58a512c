// Runs a kernel on the current device.

#ifndef BACKENDS_CUDA_CUDA_EXECUTABLE_H_
#define BACKENDS_CUDA_CUDA_EXECUTABLE_H_

#include <memory>

#include "backends/async.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cuda {

// It compiles at the first launch that needs the code. Launch::tier means nothing here, and a loop
// that is running cannot be interrupted. Of several lanes that report to a site, any may win.
std::shared_ptr<AsyncExecutable> MakeExecutable(std::shared_ptr<const Kernel> kernel);

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_CUDA_EXECUTABLE_H_
