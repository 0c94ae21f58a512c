#include "freeze/explain.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/schedule/plan.h"

namespace tracejit::freeze {
namespace {

using schedule::PlannedLaunch;

// The launch that last completed a storage, by its number in the text, and what it left there.
struct Producer {
  size_t launch = 0;
  StepId step = kNoStep;
};

std::string Title(const runtime::PlanRun& run, const PlannedLaunch& launch) {
  if (launch.kernel) {
    return absl::StrCat("kernel of ", InstructionCount(*launch.kernel), " instructions on ",
                        run.bindings.widths[launch.width_class], " lanes");
  }
  constexpr const char* kNames[] = {"reduction along an axis", "prefix reduction", "sort",
                                    "compression", "matrix product"};
  const Routine& routine = run.bindings.routines[run.program[launch.routine].index];
  return absl::StrCat(kNames[static_cast<int>(routine.kind)], " with ", routine.output_width(),
                      " results");
}

std::string Boundary(const runtime::PlanRun& run, const PlannedLaunch& launch,
                     const std::vector<Producer>& producers) {
  if (!launch.kernel) return "it works on whole arrays, so it fuses with nothing";
  Producer latest;
  bool gathers = false;
  const auto consider = [&](schedule::StorageId storage, bool is_gathered) {
    if (storage == schedule::kNoStorage || producers[storage].launch <= latest.launch) return;
    latest = producers[storage];
    gathers = is_gathered;
  };
  for (size_t i = 0; i < launch.buffers.size(); ++i) {
    consider(launch.buffers[i], launch.kernel->buffers[i].access == BufferUse::Access::kRead);
  }
  for (const schedule::PlannedSetup& setup : launch.setups) consider(setup.source, false);
  if (latest.launch == 0) return "it has another width or stage than the launches before it";

  const Step& step = run.program[latest.step];
  const char* need = step.op == Op::kReduce    ? "needs a reduction over all lanes of"
                     : step.op == Op::kRoutine ? "needs the result of"
                     : step.is_array()         ? "needs all the scatters of"
                     : gathers                 ? "reads other lanes' elements of an array from"
                                               : "has another width or stage than its input from";
  return absl::StrCat("it ", need, " launch ", latest.launch);
}

}  // namespace

void Explainer::OnRun(const runtime::PlanRun& run) {
  const schedule::Plan& plan = run.plan->plan;
  std::vector<Producer> producers(plan.storages.size());
  for (const PlannedLaunch& launch : plan.launches) {
    absl::StrAppend(&text_, "  ", ++launch_count_, ". ", Title(run, launch),
                    run.capture == nullptr ? " (replayed)" : "");
    if (&launch != plan.launches.data()) {
      absl::StrAppend(&text_, ": ", Boundary(run, launch, producers));
    } else if (launch_count_ > 1) {
      absl::StrAppend(&text_, has_read_ ? ": the program read a value before it went on"
                                        : ": what came before it had been evaluated already");
    }
    text_ += "\n";
    for (const schedule::StoredStep& stored : launch.finished) {
      producers[stored.storage] = {launch_count_, stored.step};
    }
  }
  has_read_ = false;
}

void Explainer::OnRead(const Var& /*var*/) { has_read_ = true; }

}  // namespace tracejit::freeze
