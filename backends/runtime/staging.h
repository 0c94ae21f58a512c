// Runs a routine that only the CPU has code for, on arrays of a device.

#ifndef BACKENDS_RUNTIME_STAGING_H_
#define BACKENDS_RUNTIME_STAGING_H_

#include "absl/types/span.h"
#include "backends/backend.h"
#include "ir/base/buffer.h"
#include "ir/base/routine.h"

namespace tracejit::runtime {

// As `device.Run`, through copies in the host's memory. It waits for the device.
void RunOnHost(Backend& device, const Routine& routine, absl::Span<const Buffer* const> inputs,
               Buffer& output);

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_STAGING_H_
