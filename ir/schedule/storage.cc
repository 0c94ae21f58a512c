#include "ir/schedule/storage.h"

#include <algorithm>
#include <utility>

namespace tracejit::schedule {
namespace {

// The last task that reads a step from memory, and how often it does.
struct LastRead {
  uint32_t task = 0;
  uint32_t count = 0;

  void Add(uint32_t reader) {
    if (reader > task) count = 0;
    if (reader >= task) ++count;
    task = std::max(task, reader);
  }
};

bool IsFill(const Step& step) { return step.op == Op::kLiteral || step.op == Op::kArgument; }

}  // namespace

std::vector<StorageId> AssignStorage(const Dataflow& flow, const Partition& partition, Plan& plan) {
  const Program& program = flow.program();
  plan.launches.resize(partition.tasks.size());
  std::vector<StorageId> storage_of(program.size(), kNoStorage);
  const auto new_storage = [&](StepId like, uint32_t task) {
    const auto storage = static_cast<StorageId>(plan.storages.size());
    plan.storages.push_back(like);
    if (task != kNoTask) plan.launches[task].allocations.push_back(storage);
    return storage;
  };
  for (const StepId id : flow.members(kNoStep)) {
    if (!partition.in_memory[id] || program[id].is_array()) continue;
    const uint32_t task = partition.owners[id];
    storage_of[id] = new_storage(id, task);
    if (task != kNoTask) plan.launches[task].finished.push_back({id, storage_of[id]});
  }

  std::vector<LastRead> reads(program.size());
  for (uint32_t task = 0; task < partition.tasks.size(); ++task) {
    for (const StepId id : partition.tasks[task].members) {
      for (const Input& input : flow.inputs(id)) {
        if (input.use != Use::kWrite) reads[input.value].Add(task);
      }
    }
  }
  std::vector<std::pair<uint32_t, uint32_t>> spans;  // The first and last task of each chain.
  for (const WriteChain& chain : partition.chains) {
    auto& [first, last] = spans.emplace_back(kNoTask, 0);
    for (const Write& write : chain) {
      first = std::min(first, partition.owners[write.owner]);
      last = std::max(last, partition.owners[write.owner]);
    }
    reads[chain.front().target].Add(first);
  }

  std::vector<uint32_t> last_uses(plan.storages.size() + partition.chains.size());
  for (size_t c = 0; c < partition.chains.size(); ++c) {
    const WriteChain& chain = partition.chains[c];
    const auto [first, last] = spans[c];
    const StepId start = chain.front().target;
    const Step& step = program[start];
    const bool is_spare =
        step.op == Op::kData ? (step.flags & Step::kDonated) != 0 : !step.is_stored();
    StorageId storage = storage_of[start];
    if (IsFill(step)) {
      storage = new_storage(start, first);
      plan.launches[first].setups.push_back({storage, kNoStorage, step.index});
    } else if (is_spare && reads[start].task == first && reads[start].count == 1 &&
               !Has(program[chain.front().owner].op, kRunsCode)) {
      plan.launches[first].overwritten.push_back(storage);
    } else {
      storage = new_storage(start, first);
      plan.launches[first].setups.push_back({storage, storage_of[start], 0});
    }
    for (const Write& write : chain) {
      storage_of[write.name] = storage;
      if (write.result != kNoStep) storage_of[write.result] = storage;
    }
    if (chain.back().result != kNoStep) {
      plan.launches[last].finished.push_back({chain.back().result, storage});
    }
    last_uses[storage] = std::max(last_uses[storage], last);
  }

  for (const StepId id : flow.members(kNoStep)) {
    const StorageId storage = storage_of[id];
    if (storage == kNoStorage) continue;
    const uint32_t owner = partition.owners[id] == kNoTask ? 0 : partition.owners[id];
    last_uses[storage] = std::max({last_uses[storage], reads[id].task, owner});
    if (program[id].is_stored()) {
      plan.outputs.push_back({id, storage});
      last_uses[storage] = kNoTask;
    }
  }
  for (StorageId storage = 0; storage < plan.storages.size(); ++storage) {
    if (last_uses[storage] != kNoTask)
      plan.launches[last_uses[storage]].releases.push_back(storage);
  }
  return storage_of;
}

}  // namespace tracejit::schedule
