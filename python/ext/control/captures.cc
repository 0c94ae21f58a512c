#include "python/ext/control/captures.h"

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ad/function/control_flow.h"
#include "array/core/array.h"
#include "array/core/rebind.h"
#include "python/ext/array_object.h"
#include "python/ext/frames.h"
#include "python/ext/function.h"
#include "python/ext/pytree.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::RebindLog;

Object UndoCapturedChanges(const Arguments& args) {
  absl::flat_hash_set<const ad::Slot*> seen;
  VisitSlots(args.call, args[1], [&](Array& slot) { seen.insert(&slot); });
  std::vector<Object> changed;
  const auto log = Frame<RebindLog>(args[0]);
  for (const auto& [slot, before] : log->entries()) {
    auto& leaf = static_cast<Array&>(*slot);
    // An empty array is scratch space, with no value that an iteration could read.
    if (!seen.insert(&leaf).second || !leaf.type().is_jit() || before.free_width() == 0) continue;
    if (leaf.value == before || ad::MaskedRegion::OnlyWritten(leaf.value, before)) continue;
    leaf.value = before;
    changed.push_back(Wrap(array::ArrayRef(&leaf)));
  }
  return NewList(changed);
}

}  // namespace

void BindCaptures(PyObject* module) {
  Define(module, "open_rebind_log()", "Begins to note changes in place, and returns a frame.",
         [](const Arguments&) { return OpenFrame<RebindLog>(); });
  Define(module, "shares_slots(a, b)", "Returns whether two PyTrees have a slot in common.",
         [](const Arguments& args) {
           absl::flat_hash_set<const Array*> slots;
           VisitSlots(args.call, args[0], [&](Array& slot) { slots.insert(&slot); });
           bool shared = false;
           VisitSlots(args.call, args[1], [&](Array& slot) { shared |= slots.contains(&slot); });
           return NewBool(shared);
         });
  Define(module, "undo_captured_changes(frame, state)",
         "Returns the flat arrays from before the loop, and not in `state`, that were changed by "
         "other means than a scatter. They get their values back.",
         UndoCapturedChanges);
}

}  // namespace tracejit::python
