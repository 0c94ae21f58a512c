// Marks the tracing of a function that will run later, as a scan's step or a checkpoint's does.

#ifndef AD_SWEEP_OPEN_STEP_H_
#define AD_SWEEP_OPEN_STEP_H_

#include <cstdint>

#include "ad/tape/tape.h"

namespace tracejit::ad {

class OpenStep {
 public:
  // The step's own tape begins at `first_node`.
  OpenStep(uint64_t first_node, bool repeats);
  OpenStep(const OpenStep&) = delete;
  OpenStep& operator=(const OpenStep&) = delete;
  ~OpenStep();

  // Whether this thread is tracing a step that repeats.
  static bool Repeats();
  // Throws if `node` is from outside a step, where an addition would be made only while tracing.
  static void CheckAccumulation(const TapeNode& node);

 private:
  const OpenStep* outer_;
  uint64_t first_node_;
  bool repeats_;
};

}  // namespace tracejit::ad

#endif  // AD_SWEEP_OPEN_STEP_H_
