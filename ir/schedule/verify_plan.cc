#include "ir/schedule/verify_plan.h"

#include <algorithm>
#include <vector>

#include "ir/base/error.h"
#include "ir/schedule/listing.h"

namespace tracejit::schedule {

void Verify(const Plan& plan, const Program& program) {
  const auto require = [&](bool condition, const char* problem) {
    if (!condition) FailInternal("bad plan: ", problem, "\n", ToString(plan));
  };
  std::vector<bool> is_live;
  is_live.reserve(plan.storages.size());
  for (const StepId step : plan.storages) is_live.push_back(program[step].op == Op::kData);
  // A copy of a kData is described by that step too.
  for (const PlannedLaunch& launch : plan.launches) {
    for (const StorageId storage : launch.allocations) is_live.at(storage) = false;
  }
  const auto require_live = [&](StorageId storage) {
    require(storage < is_live.size() && is_live[storage], "storage is used outside its lifetime");
  };

  for (const PlannedLaunch& launch : plan.launches) {
    for (const StorageId storage : launch.allocations) {
      require(!is_live[storage], "storage is allocated twice");
      is_live[storage] = true;
    }
    for (const PlannedSetup& setup : launch.setups) {
      require_live(setup.target);
      if (setup.source != kNoStorage) require_live(setup.source);
    }
    std::ranges::for_each(launch.buffers, require_live);
    require((launch.kernel == nullptr) == (launch.routine != kNoStep),
            "a launch is a kernel or a routine");
    if (const Kernel* kernel = launch.kernel.get()) {
      require(kernel->buffers.size() == launch.buffers.size() &&
                  kernel->argument_count == launch.arguments.size() &&
                  kernel->site_count == launch.sites.size(),
              "a launch does not fit its kernel");
      for (size_t i = 0; i < launch.buffers.size(); ++i) {
        require(program[plan.storages[launch.buffers[i]]].type == kernel->buffers[i].type,
                "a buffer has the wrong type");
      }
    }
    for (const StorageId storage : launch.releases) is_live.at(storage) = false;
  }

  for (const StoredStep& output : plan.outputs) require_live(output.storage);
  require(std::ranges::count_if(program.steps, &Step::is_stored) == std::ssize(plan.outputs),
          "a stored step is no output");
}

}  // namespace tracejit::schedule
