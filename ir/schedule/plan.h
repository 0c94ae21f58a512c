// How to run a program. A plan is immutable, and serves all widths and buffers.

#ifndef IR_SCHEDULE_PLAN_H_
#define IR_SCHEDULE_PLAN_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "ir/function/program.h"
#include "ir/kernel/kernel.h"
#include "ir/schedule/section.h"

namespace tracejit::schedule {

// A buffer of a run. A scatter that works in place passes it from one step on to another.
using StorageId = uint32_t;
inline constexpr StorageId kNoStorage = ~StorageId{0};

struct StoredStep {
  StepId step = kNoStep;
  StorageId storage = kNoStorage;
};

struct PlannedArgument {
  enum class Source : uint8_t { kConstant, kWidth };

  Source source = Source::kConstant;
  uint32_t index = 0;  // In Bindings.
};

struct PlannedSetup {
  StorageId target = kNoStorage;
  StorageId source = kNoStorage;  // Or else the target is filled with
  uint32_t constant = 0;          // this one of Bindings::constants.
};

// A range check that may fail.
struct PlannedSite {
  StepId step = kNoStep;  // The kCheck, or the kCall whose function has it.
  uint32_t check = 0;     // For a kCall: the place in Function::checks().
};

struct PlannedLaunch {
  std::shared_ptr<const Kernel> kernel;
  // If there is no kernel: a kRoutine, or a kIterate, whose results are those in `finished`.
  StepId routine = kNoStep;
  uint32_t width_class = kUnitWidth;
  std::vector<StorageId> buffers;  // The kernel's, or a routine's inputs and then its output.
  std::vector<PlannedArgument> arguments;
  std::vector<PlannedSite> sites;
  std::vector<PlannedSetup> setups;
  std::vector<Section> sections;  // Of the kernel's marks. Empty unless the program has origins.

  std::vector<StorageId> allocations;  // Before it runs.
  std::vector<StorageId> overwritten;  // Those that held another step until now.
  std::vector<StoredStep> finished;    // What is complete after it.
  std::vector<StorageId> releases;     // After it has run.
};

struct Plan {
  // For each storage, a step with its type and size. The storage of a kData is its buffer.
  std::vector<StepId> storages;
  std::vector<PlannedLaunch> launches;
  std::vector<StoredStep> outputs;  // In the order of their steps.
  // The constants that are built into kernels. The plan holds only for their present values.
  std::vector<uint32_t> baked;
};

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_PLAN_H_
