// Traces the arms of one statement, and merges what they give and change.

#ifndef ARRAY_CONTROL_ARMS_H_
#define ARRAY_CONTROL_ARMS_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ad/function/outline.h"
#include "ad/function/region.h"
#include "ad/sweep/isolation.h"
#include "array/control/captures.h"
#include "array/control/state.h"

namespace tracejit::array {

// It gets the caller's own arguments. Its rebinding of them is undone when it ends.
using Arm = std::function<Arrays(const Arrays& arguments)>;

// One result of a statement.
struct Output {
  std::string name;
  // For each arm that has run, the place among its results, or nothing if it has none to give.
  std::vector<std::optional<size_t>> positions;
  // For the lanes that get none from an arm, as it is after the statement. Null for zeros.
  ArrayRef otherwise = {};
};

struct BranchOptions {
  Mode mode = Mode::kDefault;
  // Arrays that the arms use besides their arguments. They are captured like any other, but what is
  // computed from them belongs to the arm.
  Arrays references = {};
  // Called after the last arm. Without it, the arms must give equally many results, in one order.
  std::function<std::vector<Output>()> match = {};
  Describe describe = {};
};

// If it is destroyed unfinished, every array from before it gets back what it held.
class Arms {
 public:
  struct Kind {
    bool is_symbolic;
    bool is_exhaustive;  // Every running lane takes an arm.
  };

  Arms(absl::string_view call, const Arrays& arguments, const BranchOptions& options, Kind kind);

  // How a switch chooses: `index` is below `count` in `lanes`.
  struct Choice {
    Var index;
    uint32_t count;
    Var lanes;
  };

  // The conditions of different arms must exclude each other. `indices` choose a switch's target.
  void Trace(const Condition& condition, const Arm& function,
             absl::Span<const uint32_t> indices = {});
  Arrays Finish(const std::optional<Choice>& choice = std::nullopt);

 private:
  struct Traced {
    Traced(const Condition& condition, ad::MaskedRegion::Kind kind)
        : condition(condition), region(condition.mask(), kind) {}

    Condition condition;
    ad::MaskedRegion region;
    Arrays returned;  // The very arrays that it gave.
    Arrays results;   // Their values at its end, in new slots.
    std::vector<Capture> captures;

    // A target that only gives results waits for the others, which may have the same code.
    std::optional<ad::Outline> outline;
    std::vector<uint32_t> indices;
    // If several share a call, the first gives its results for all of their lanes.
    Var shared_lanes;
    bool is_spoken_for = false;
  };

  // What one arm gives for a variable, or with a null arm what the remaining lanes get.
  struct Part {
    const Traced* arm;
    ArrayRef array;
  };
  struct LeafPart {
    const Traced* arm;
    ad::Value value;
  };

  // Makes a call of the open arm, unless it is small or can wait for ShareCalls.
  static void Outline(Traced& arm, const ad::TracedCode& code);
  void ShareCalls(const Choice& choice, absl::Span<const Output> outputs);

  std::vector<Output> Outputs() const;
  void MergeCaptures();
  ArrayRef MergeOutput(const Output& output);
  ArrayRef Merge(absl::string_view name, std::vector<Part> parts, ArrayRef otherwise);
  ad::Value MergeLeaf(absl::string_view name, absl::Span<const LeafPart> parts, bool is_complete);

  absl::string_view call_;
  const Arrays& arguments_;
  const BranchOptions& options_;
  Kind kind_;
  ad::Region statement_;
  ad::Isolation isolation_;
  std::deque<Traced> arms_;
  // The outputs that the arms made by writes alone, each with the value that they started from.
  std::vector<std::pair<ad::Value, ad::ValueId>> versions_;
};

// Takes back what the open `region` has done to `arguments` other than by writes. `changes` are
// those of their slots.
void RevertArguments(const ad::Region& region, const Arrays& arguments,
                     absl::Span<ad::Region::Change> changes);

}  // namespace tracejit::array

#endif  // ARRAY_CONTROL_ARMS_H_
