#include "python/ext/runtime/profiling.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "backends/runtime/profile.h"
#include "ir/base/origin.h"
#include "ir/schedule/section.h"
#include "python/ext/frames.h"
#include "python/ext/runtime/lines.h"
#include "python/ext/runtime/statistics.h"

namespace tracejit::python {
namespace {

using runtime::Profile;
using schedule::Section;

constexpr const char* kKinds[] = {"kernel", "function", "loop", "branch", "call", "line"};

Object NewCount(uint64_t count) { return NewInt(static_cast<int64_t>(count)); }

Object SectionsOf(const Profile::Total& total) {
  std::vector<Object> rows;
  if (total.probe == nullptr) return NewList(rows);
  const std::vector<Probe::Counts> counts = total.probe->Read();
  rows.reserve(counts.size());
  for (size_t i = 0; i < counts.size(); ++i) {
    const Section& section = total.sections[i];
    rows.push_back(NewTuple(
        {NewString(kKinds[static_cast<size_t>(section.kind)]),
         NewInt(section.origin & ~kDerivative), NewBool((section.origin & kDerivative) != 0),
         section.parent == schedule::kNoSection ? None() : NewInt(section.parent),
         NewInt(section.function), NewFloat(counts[i].samples), NewCount(counts[i].lanes),
         NewCount(counts[i].active_lanes)}));
  }
  return NewList(rows);
}

Object Describe(const Profile::Total& total) {
  return NewTuple({NewString(KernelTypeOf(total.first)), NewString(total.first.hash),
                   NewBool(total.first.backend == BackendId::kCuda), NewInt(total.line),
                   NewInt(total.first.operation_count), NewCount(total.launches),
                   NewCount(total.interpreted_launches), NewCount(total.lanes),
                   NewFloat(total.execution_ms), NewFloat(total.compile_ms),
                   NewCount(total.samples_outside), SectionsOf(total)});
}

Object Describe(const Profile::Event& event) {
  return NewTuple({event.total == Profile::Event::kEvaluation ? None() : NewInt(event.total),
                   NewInt(event.line), NewInt(event.width), NewFloat(event.start_ms),
                   NewFloat(event.duration_ms), NewFloat(event.compile_ms)});
}

}  // namespace

Object StartProfile(bool by_line) { return OpenFrame<Profile>(&CurrentLine, by_line); }

Object StopProfile(PyObject* frame) {
  std::shared_ptr<Profile> profile = Frame<Profile>(frame);
  const double elapsed_ms = profile->elapsed_ms();
  CloseFrame(frame);
  // A collection could run code that evaluates, and so adds to the lists that are being read.
  const absl::Cleanup finish = [&, was_enabled = PyGC_Disable()] {
    profile = nullptr;
    if (was_enabled != 0) PyGC_Enable();
    ForgetCode();
  };
  std::vector<Object> totals;
  for (const auto& total : profile->totals()) totals.push_back(Describe(*total));
  std::vector<Object> events;
  for (const Profile::Event& event : profile->events()) events.push_back(Describe(event));
  return NewTuple({NewFloat(elapsed_ms), NewFloat(profile->evaluation_ms()), NewList(totals),
                   NewList(events), NewCount(profile->dropped_events())});
}

}  // namespace tracejit::python
