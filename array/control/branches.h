// If statements and switches over flat lists of arrays.
//
// Each arm runs once, with the other lanes masked, and the results are then merged. What an arm
// scatters stays. If it rebinds an array from outside, only its own lanes see that afterwards. An
// exception undoes everything.

#ifndef ARRAY_CONTROL_BRANCHES_H_
#define ARRAY_CONTROL_BRANCHES_H_

#include "absl/types/span.h"
#include "array/control/arms.h"
#include "array/control/state.h"

namespace tracejit::array {

// An argument that both arms give for one output is updated in place, and is that output.
Arrays IfStmt(const Arrays& arguments, const Array& condition, const Arm& on_true,
              const Arm& on_false, const BranchOptions& options = {});

// Each lane of `active` runs `targets[index]`, or fails a range check, and the others get zeros. A
// target that is listed several times runs once. In evaluated mode one without a lane does not run,
// except for the first if none has any.
Arrays Switch(const Array& index, const Array& active, absl::Span<const Arm* const> targets,
              const Arrays& arguments, const BranchOptions& options = {});

}  // namespace tracejit::array

#endif  // ARRAY_CONTROL_BRANCHES_H_
