// The backends that this build has, by their id.

#ifndef BACKENDS_REGISTRY_H_
#define BACKENDS_REGISTRY_H_

#include <string>

#include "backends/backend.h"
#include "ir/base/type.h"

namespace tracejit {

// Those that run kernels.
inline constexpr BackendId kDeviceBackends[] = {BackendId::kCpu, BackendId::kCuda};

// Starts the backend if need be. Throws, with the reason, if it cannot be used.
Backend& GetBackend(BackendId id);
bool HasStarted(BackendId id);

// Why the backend cannot be used, or an empty string if it can.
std::string WhyUnavailable(BackendId id);
// What the backend runs on, or else why it cannot be used.
std::string Describe(BackendId id);

}  // namespace tracejit

#endif  // BACKENDS_REGISTRY_H_
