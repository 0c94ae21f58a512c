// Marks the buffers whose contents are wrong, so that reading them raises and others stay usable.

#ifndef BACKENDS_RUNTIME_FAULTS_H_
#define BACKENDS_RUNTIME_FAULTS_H_

#include <cstdint>

#include "absl/types/span.h"
#include "ir/buffer.h"
#include "ir/schedule/capture.h"
#include "ir/schedule/program.h"

namespace tracejit::runtime {

// A range check that failed.
struct Fault {
  schedule::StepId check = schedule::kNoStep;
  uint32_t index = 0;
};

// Marks those of `outputs` that depend on one of `faults` or on a marked input.
void SpreadFaults(const schedule::Program& program, const schedule::Bindings& bindings,
                  absl::Span<const Fault> faults, absl::Span<schedule::Output> outputs);

// Marks a buffer that an evaluation was writing in place when it failed.
void MarkLost(Buffer& buffer);

// Throws if the buffer is marked.
void CheckReadable(const Buffer& buffer);

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_FAULTS_H_
