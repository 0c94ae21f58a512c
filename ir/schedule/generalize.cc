#include "ir/schedule/generalize.h"

#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace tracejit::schedule {
namespace {

// Up to this many kernels are worth what their literals gain by being built in.
constexpr size_t kMostValues = 3;

}  // namespace

void MarkChangingLiterals(const Dataflow& flow, const Partition& partition,
                          absl::Span<const Bits> constants, std::vector<bool>& changing) {
  if (partition.tasks.size() <= kMostValues) return;
  const Program& program = flow.program();
  // By a hash of the shape and the number of literals. A collision would only cost some speed.
  absl::flat_hash_map<std::pair<uint64_t, size_t>, std::vector<std::vector<uint32_t>>> groups;
  for (const Task& task : partition.tasks) {
    uint64_t shape = 0;
    std::vector<uint32_t> literals;
    for (const StepId id : task.members) {
      shape = shape * 0x9e3779b97f4a7c15 + static_cast<uint64_t>(program[id].op) * kTypeCount +
              static_cast<uint64_t>(program[id].type);
      for (const Input& input : flow.inputs(id)) {
        if (program[input.value].op == Op::kLiteral) literals.push_back(program[input.value].index);
      }
    }
    groups[std::pair(shape, literals.size())].push_back(std::move(literals));
  }

  for (const auto& [key, tasks] : groups) {
    for (size_t position = 0; position < key.second && tasks.size() > kMostValues; ++position) {
      absl::flat_hash_set<Bits> values;
      for (const std::vector<uint32_t>& literals : tasks)
        values.insert(constants[literals[position]]);
      if (values.size() <= kMostValues) continue;
      for (const std::vector<uint32_t>& literals : tasks) changing[literals[position]] = true;
    }
  }
}

}  // namespace tracejit::schedule
