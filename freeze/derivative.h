// The derivatives of a recorded call, as scripts of their own.

#ifndef FREEZE_DERIVATIVE_H_
#define FREEZE_DERIVATIVE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "freeze/script.h"
#include "freeze/script_writer.h"
#include "freeze/tape_copy.h"
#include "ir/registry/var.h"

namespace tracejit::freeze {

struct Derivative {
  struct Direction {
    // Its seeds are the registers from `first_seed` on, and it has a result for each target.
    Script script;
    std::vector<Source> seeds;
    std::string failure;  // If there is no script.
  };

  Register first_seed = 0;
  Direction forward;
  Direction backward;
  std::unique_ptr<const TapeCopy> tape;  // For higher derivatives, if there can be any.
  std::vector<Register> residuals;       // The registers of the call's own script that they read.
};

// Traces both derivatives of `outputs` by `inputs`, after the call's own script has been finished.
std::shared_ptr<const Derivative> RecordDerivative(ScriptWriter& writer,
                                                   absl::Span<const ad::Value> inputs,
                                                   absl::Span<const ad::Value> outputs);

// Puts the `outputs` of a replay on the tape. The residuals in `frame` must not be borrowed.
std::vector<ad::Value> AttachDerivative(std::shared_ptr<const Derivative> derivative,
                                        const Frame& frame, absl::Span<const ad::Value> inputs,
                                        absl::Span<const Var> outputs);

}  // namespace tracejit::freeze

#endif  // FREEZE_DERIVATIVE_H_
