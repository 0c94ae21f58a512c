#include "ir/schedule/listing.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tracejit::schedule {
namespace {

void AppendList(std::string& text, const char* title, absl::Span<const StorageId> storages) {
  if (!storages.empty())
    absl::StrAppend(&text, "  ", title, " m", absl::StrJoin(storages, " m"), "\n");
}

}  // namespace

std::string ToString(const Dataflow& flow) {
  constexpr std::array kUses = {"", "[read]", "[write]"};
  std::string text;
  for (StepId id = 0; id < flow.program().size(); ++id) {
    if (!flow.is_needed(id)) continue;
    absl::StrAppend(&text, "  %", id, " ", Name(flow.program()[id].op));
    for (const Input& input : flow.inputs(id)) {
      absl::StrAppend(&text, " %", input.value, kUses.at(static_cast<size_t>(input.use)));
    }
    text += '\n';
  }
  return text;
}

std::string ToString(const Partition& partition) {
  std::string text;
  for (size_t i = 0; i < partition.tasks.size(); ++i) {
    absl::StrAppend(&text, "task ", i, " on w", partition.tasks[i].width_class, ":");
    for (const StepId id : partition.tasks[i].members) {
      absl::StrAppend(&text, " %", id, partition.in_memory[id] ? "*" : "");
    }
    text += '\n';
  }
  return text;
}

std::string ToString(const Plan& plan) {
  std::string text;
  for (size_t i = 0; i < plan.launches.size(); ++i) {
    const PlannedLaunch& launch = plan.launches[i];
    absl::StrAppend(&text, "launch ", i, ":\n");
    AppendList(text, "allocates", launch.allocations);
    for (const PlannedSetup& setup : launch.setups) {
      absl::StrAppend(&text, "  sets m", setup.target, " to ",
                      setup.source == kNoStorage ? "a constant" : absl::StrCat("m", setup.source),
                      "\n");
    }
    AppendList(text, "uses", launch.buffers);
    AppendList(text, "overwrites", launch.overwritten);
    AppendList(text, "releases", launch.releases);
    if (launch.kernel) text += ToString(*launch.kernel);
  }
  for (const auto [step, storage] : plan.outputs)
    absl::StrAppend(&text, "%", step, " is in m", storage, "\n");
  return text;
}

}  // namespace tracejit::schedule
