#include "freeze/explain.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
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

// Why a launch is apart from those before it.
struct Reason {
  std::string text;
  size_t launch = 0;  // If not zero, the text goes on with this number.
};

Reason Boundary(const runtime::PlanRun& run, const PlannedLaunch& launch,
                const std::vector<Producer>& producers) {
  if (!launch.kernel) return {"it works on whole arrays, so it fuses with nothing"};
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
  if (latest.launch == 0) return {"it has another width or stage than the launches before it"};

  const Step& step = run.program[latest.step];
  const char* need = step.op == Op::kReduce    ? "needs a reduction over all lanes of"
                     : step.op == Op::kRoutine ? "needs the result of"
                     : step.is_array()         ? "needs all the scatters of"
                     : gathers                 ? "reads other lanes' elements of an array from"
                                               : "has another width or stage than its input from";
  return {absl::StrCat("it ", need, " launch "), latest.launch};
}

// The numbers of the launches after the first.
std::string Repeats(absl::Span<const size_t> launches) {
  constexpr size_t kMostListed = 4;
  const absl::Span<const size_t> later = launches.subspan(1);
  if (later.size() == 1) return absl::StrCat("again as launch ", later[0]);
  const bool is_long = later.size() > kMostListed;
  return absl::StrCat(later.size(), " more times, as launches ",
                      absl::StrJoin(is_long ? later.first(kMostListed - 1) : later, ", "),
                      is_long ? absl::StrCat(", ..., ", later.back()) : "");
}

}  // namespace

std::string Explainer::text() const {
  std::string text;
  for (const Group& group : groups_) {
    absl::StrAppend(&text, "  ", group.launches[0], ". ", group.text, "\n");
    if (group.launches.size() > 1) absl::StrAppend(&text, "     ", Repeats(group.launches), "\n");
  }
  return text;
}

void Explainer::OnRun(const runtime::PlanRun& run) {
  const schedule::Plan& plan = run.plan->plan;
  std::vector<Producer> producers(plan.storages.size());
  for (size_t i = 0; i < plan.launches.size(); ++i) {
    const PlannedLaunch& launch = plan.launches[i];
    Reason reason;
    if (i != 0) {
      reason = Boundary(run, launch, producers);
    } else if (launch_count_ != 0) {
      reason.text = has_read_ ? "the program read a value before it went on"
                              : "what came before it had been evaluated already";
    }
    std::string text = absl::StrCat(Title(run, launch), run.capture == nullptr ? " (replayed)" : "",
                                    reason.text.empty() ? "" : ": ", reason.text);
    const auto& kernel = run.plan->kernels[i];
    const auto [entry, is_new] = numbers_.try_emplace(
        {kernel ? kernel->fingerprint : std::array<uint64_t, 2>{}, text}, groups_.size());
    if (is_new) {
      if (reason.launch != 0) absl::StrAppend(&text, reason.launch);
      groups_.push_back({std::move(text), {}});
    }
    groups_[entry->second].launches.push_back(++launch_count_);
    for (const schedule::StoredStep& stored : launch.finished) {
      producers[stored.storage] = {launch_count_, stored.step};
    }
  }
  has_read_ = false;
}

void Explainer::OnRead(const Var& /*var*/) { has_read_ = true; }

}  // namespace tracejit::freeze
