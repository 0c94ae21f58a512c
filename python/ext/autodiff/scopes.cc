#include "python/ext/autodiff/scopes.h"

#include <vector>

#include "ad/sweep/isolation.h"
#include "ad/tape/recording.h"
#include "array/core/array.h"
#include "python/ext/frames.h"
#include "python/ext/function.h"
#include "python/ext/pytree.h"

namespace tracejit::python {
namespace {

Object OpenRecordingScope(const Arguments& args) {
  std::vector<ad::Value> values;
  for (PyObject* tree : args.rest) {
    VisitSlots(args.call, tree, [&](array::Array& slot) {
      if (slot.value.tape() != nullptr) values.push_back(slot.value);
    });
  }
  // To the library no values means all, but a user who lists arrays means only those.
  if (values.empty() && !args.rest.empty()) return None();
  using Kind = ad::RecordingScope::Kind;
  return OpenFrame<ad::RecordingScope>(AsBool(args[0]) ? Kind::kResume : Kind::kSuspend, values);
}

}  // namespace

void BindGradientScopes(PyObject* module) {
  Define(module, "open_recording_scope(resume, *args)",
         "Suspends or resumes recording. Returns a frame, or None if nothing changes.",
         OpenRecordingScope);
  Define(module, "open_isolation()", "Begins to hold back gradients, and returns a frame.",
         [](const Arguments&) { return OpenFrame<ad::Isolation>(); });
  Define(module, "finish_isolation(frame)", "Propagates what was held back.",
         [](const Arguments& args) {
           Frame<ad::Isolation>(args[0])->Finish();
           return None();
         });
}

}  // namespace tracejit::python
