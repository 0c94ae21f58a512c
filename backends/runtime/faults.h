// Marks the buffers whose contents are wrong, so that reading them raises and others stay usable.

#ifndef BACKENDS_RUNTIME_FAULTS_H_
#define BACKENDS_RUNTIME_FAULTS_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "backends/async.h"
#include "ir/buffer.h"
#include "ir/schedule/capture.h"
#include "ir/schedule/program.h"

namespace tracejit::runtime {

// A range check that failed.
struct Fault {
  schedule::StepId check = schedule::kNoStep;
  uint32_t index = 0;
};

// Appends the faults among `reports`, which are a launch's Launch::faults.
inline void CollectFaults(absl::Span<const schedule::StepId> sites,
                          absl::Span<const uint64_t> reports, std::vector<Fault>& faults) {
  for (size_t i = 0; i < sites.size(); ++i) {
    if (reports[i] != kNoFault) faults.push_back({sites[i], static_cast<uint32_t>(reports[i])});
  }
}

// Marks those of `outputs` that depend on one of `faults` or on a marked input.
void SpreadFaults(const schedule::Program& program, const schedule::Bindings& bindings,
                  absl::Span<const Fault> faults, absl::Span<schedule::Output> outputs);

// A launch whose range checks are not known yet.
struct PendingChecks {
  std::shared_ptr<PendingFaults> faults;
  std::vector<schedule::StepId> sites;
};

// For a backend of backends/async.h: has `outputs` marked later, once `checks` and those behind the
// inputs are known. It waits for the device only if that is hundreds of evaluations behind.
void DeferFaults(const schedule::Program& program, const schedule::Bindings& bindings,
                 std::vector<PendingChecks> checks, absl::Span<const schedule::Output> outputs);

// Marks a buffer that an evaluation was writing in place when it failed.
void MarkLost(Buffer& buffer);

// Throws if the buffer is marked. It waits for any launch that may yet mark it.
void CheckReadable(const Buffer& buffer);

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_FAULTS_H_
