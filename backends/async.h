// What a backend adds to backends/backend.h if it is not the host, and its launches return before
// they have run. Its buffers and executables are of these classes.

#ifndef BACKENDS_ASYNC_H_
#define BACKENDS_ASYNC_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/types/span.h"
#include "backends/backend.h"
#include "ir/base/buffer.h"

namespace tracejit {

// What Launch::faults would hold. Any thread may ask.
class PendingFaults {
 public:
  virtual ~PendingFaults() = default;

  // Whether the launch has finished.
  virtual bool IsReady() const = 0;
  // Waits for this launch, and no later one.
  virtual absl::Span<const uint64_t> Wait() const = 0;
};

class AsyncExecutable : public Executable {
 public:
  // Like Run, but it never waits. In place of Launch::faults it sets `faults`, unless nothing can
  // be reported.
  virtual LaunchReport Start(const Launch& launch, std::shared_ptr<PendingFaults>& faults) = 0;

  LaunchReport Run(const Launch& launch) override {
    std::shared_ptr<PendingFaults> faults;
    const LaunchReport report = Start(launch, faults);
    if (faults) std::ranges::copy(faults->Wait(), launch.faults.begin());
    return report;
  }
};

// Like Buffer::fault(), but valid only once `is_known`.
struct LateFault {
  std::shared_ptr<const std::string> message;
  std::atomic<bool> is_known = false;
};

class AsyncBuffer : public Buffer {
 public:
  using Buffer::Buffer;

  // Null if no launch that the contents depend on was left unchecked. The runtime sets it before
  // the buffer is shared.
  std::shared_ptr<LateFault> late_fault;
};

}  // namespace tracejit

#endif  // BACKENDS_ASYNC_H_
