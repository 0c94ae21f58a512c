// Marks the buffers whose contents are wrong, so that reading them raises and others stay usable.

#ifndef BACKENDS_RUNTIME_FAULTS_H_
#define BACKENDS_RUNTIME_FAULTS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "backends/async.h"
#include "ir/base/buffer.h"
#include "ir/function/program.h"
#include "ir/schedule/capture.h"
#include "ir/schedule/plan.h"

namespace tracejit::runtime {

// A range check that failed.
struct Fault {
  schedule::PlannedSite site;
  uint64_t report = 0;  // See kReport in ir/kernel/kernel.h.
  // In place of a report, for a result of a kIterate whose procedure had a fault.
  std::shared_ptr<const std::string> message = nullptr;
};

// Appends the faults among `reports`, which are a launch's Launch::faults.
inline void CollectFaults(absl::Span<const schedule::PlannedSite> sites,
                          absl::Span<const uint64_t> reports, std::vector<Fault>& faults) {
  for (size_t i = 0; i < sites.size(); ++i) {
    if (reports[i] != kNoFault) faults.push_back({sites[i], reports[i]});
  }
}

// Marks those of `outputs` that depend on one of `faults` or on a marked input.
void SpreadFaults(const Program& program, const Bindings& bindings, absl::Span<const Fault> faults,
                  absl::Span<schedule::Output> outputs);

// A launch whose range checks are not known yet.
struct PendingChecks {
  std::shared_ptr<PendingFaults> faults;
  std::vector<schedule::PlannedSite> sites;
};

// For a backend of backends/async.h: has `outputs` marked later, once `checks` and those behind the
// inputs are known. It waits for the device only if that is hundreds of evaluations behind.
void DeferFaults(const Program& program, const Bindings& bindings,
                 std::vector<PendingChecks> checks, absl::Span<const schedule::Output> outputs);

// Marks a buffer that an evaluation was writing in place when it failed.
void MarkLost(Buffer& buffer);
// Marks the targets of a launch that fails after it has written a part. Its caller takes it that
// nothing was written, and may launch again.
void MarkTargetsLost(const Kernel& kernel, const Launch& launch);

// The mark of a buffer, or null. It waits for any launch that may yet mark it.
std::shared_ptr<const std::string> FaultOf(const Buffer& buffer);
// Throws if there is one.
void CheckReadable(const Buffer& buffer);

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_FAULTS_H_
