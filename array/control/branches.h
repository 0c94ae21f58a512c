// Runs the arms of an if statement or a switch, each for its own lanes, and merges their results.

#ifndef ARRAY_CONTROL_BRANCHES_H_
#define ARRAY_CONTROL_BRANCHES_H_

#include <deque>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "ad/function/control_flow.h"
#include "ad/sweep/isolation.h"
#include "array/control/state.h"

namespace tracejit::array {

// The arms work on the caller's own `arguments`. What an arm scatters to them stays, and any other
// change is undone when it ends. If the object is destroyed unfinished, all changes are.
class Branches {
 public:
  Branches(std::string call, Arrays arguments, bool symbolic);
  Branches(const Branches&) = delete;
  Branches& operator=(const Branches&) = delete;
  ~Branches();

  // The conditions of different arms must exclude each other.
  void Begin(const Array& condition);
  // Returns `results` as they are at the end of the arm, in new slots.
  Arrays End(const Arrays& results);

  // Merges what End returned. Each arm has an array for each of `names`, or null for zeros. Unless
  // the arms are `exhaustive`, the lanes that took none get zeros too.
  Arrays Finish(absl::Span<const Arrays> results, absl::Span<const std::string> names,
                bool exhaustive);

 private:
  struct Arm {
    Arm(const Condition& condition, ad::MaskedRegion::Kind kind)
        : condition(condition), region(condition.mask(), kind) {}

    Condition condition;
    ad::MaskedRegion region;
  };

  ad::Value Merge(absl::string_view name, absl::Span<const Arm* const> arms,
                  absl::Span<const ad::Value> values, bool exhaustive) const;

  std::string call_;
  bool symbolic_;
  bool finished_ = false;
  Arrays arguments_;
  Arrays initial_;
  Arrays before_arm_;
  ad::Isolation isolation_;
  std::deque<Arm> arms_;
};

// The running lanes of `active` whose `index` selects one of `count` targets. The others of them
// fail a range check. If `arguments` have one width besides 1, so does the result.
ArrayRef SwitchLanes(const Array& index, uint32_t count, const Array& active,
                     const Arrays& arguments);

}  // namespace tracejit::array

#endif  // ARRAY_CONTROL_BRANCHES_H_
