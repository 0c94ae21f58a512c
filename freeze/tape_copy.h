// The tape of a recorded call as plain data, from which a replay gets higher derivatives.
//
// The values that the tape kept are the results of a procedure of the script's registers. As with
// a checkpoint, they are computed again only when such a derivative is asked for.

#ifndef FREEZE_TAPE_COPY_H_
#define FREEZE_TAPE_COPY_H_

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "ad/function/tape_code.h"
#include "ad/tape/value.h"
#include "freeze/script.h"
#include "freeze/script_writer.h"
#include "ir/function/procedure.h"

namespace tracejit::freeze {

class TapeCopy {
 public:
  // Of the part between `inputs` and `outputs`. Null if one of its rules holds values of its own.
  static std::unique_ptr<const TapeCopy> Make(const ScriptWriter& writer,
                                              absl::Span<const ad::Value> inputs,
                                              absl::Span<const ad::Value> outputs);

  // The registers of the call's script that it reads.
  std::vector<Register> registers() const;

  // Records the tape again after `inputs`, and gives the outputs, with zeros for their contents.
  std::vector<ad::Value> RecordAgain(const Frame& frame, absl::Span<const ad::Value> inputs) const;

 private:
  std::vector<Var> Kept(Frame frame) const;

  // A StepId in it is a place in `kept_`.
  std::vector<ad::TapeCode::Node> nodes_;
  std::vector<Source> zeros_;  // For each node.
  std::vector<uint32_t> outputs_;
  // kNone for a result of `residuals_`, which come in the same order.
  std::vector<Source> kept_;
  Iteration residuals_;
  std::vector<Source> operands_;
  std::vector<std::pair<Register, Ref<Buffer>>> constants_;
};

}  // namespace tracejit::freeze

#endif  // FREEZE_TAPE_COPY_H_
