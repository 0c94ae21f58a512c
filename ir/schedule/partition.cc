#include "ir/schedule/partition.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "ir/registry/hints.h"
#include "ir/schedule/worklist.h"

namespace tracejit::schedule {
namespace {

// A value that more kernels than this need is stored, so that total work stays linear.
constexpr size_t kMostRepeats = 2;
constexpr uint32_t kCheap = 6;
constexpr uint32_t kNoFormula = kDeepestShortFormula + 1;

// The stage in the upper half, and in the lower one the width class or a routine's step. Kernels of
// width 1 thus come first in their stage, and the others can load their results.
using Place = uint64_t;
constexpr Place kNowhere = ~Place{0};
constexpr uint32_t kRoutineBit = 1U << 31;

Place MakePlace(uint32_t stage, uint32_t width_class) { return Place{stage} << 32 | width_class; }

bool IsLeaf(Op op) { return Has(op, kIsConstant) || op == Op::kLane; }

// It is a launch of its own, and no part of a kernel.
bool RunsApart(Op op) { return op == Op::kRoutine || op == Op::kIterate; }

bool IsBarrier(const Step& step) { return Has(step.op, kNeedsAllLanes) || step.is_array(); }

class Partitioner {
 public:
  explicit Partitioner(const Dataflow& flow)
      : flow_(flow), program_(flow.program()), facts_(program_.size()) {}

  Partition Run() && {
    FindCombiningLoops();
    const absl::Span<const StepId> steps = flow_.members(kNoStep);
    for (const StepId id : steps) {
      for (const Input& input : flow_.inputs(id)) ++facts_[input.value].uses;
    }
    FindEarlyReads(steps);
    for (const StepId id : steps) AssignStage(id);
    partition_.in_memory.resize(program_.size());
    for (size_t i = steps.size(); i-- > 0;) AssignPlace(steps[i]);
    MakeTasks();
    return std::move(partition_);
  }

 private:
  struct Facts {
    uint32_t stage = 0;
    uint32_t uses = 0;
    uint32_t cost = 0;
    uint32_t formula_depth = kNoFormula;  // If it is made of literals and the lane's index alone.
    uint32_t chain = 0;                   // Of an array version.
    bool is_addressed = false;
    bool is_early_read = false;
    bool has_early_reads = false;
    Place place = kNowhere;
    absl::InlinedVector<Place, kMostRepeats + 1> users;  // The earliest few.
  };

  // What all writes of a chain have in common.
  struct ChainTraits {
    ReduceOp op = ReduceOp::kNone;
    bool single_lane = false;
    bool overwrites = false;
  };

  // Whether a step runs in exactly one launch. A short call without effects is like any formula.
  bool IsUnit(StepId id) const {
    const Op op = program_[id].op;
    if (op == Op::kExternal) return true;
    if (op == Op::kCall) return CalleeOf(program_, id).has_loops() || flow_.writes(id);
    if (op == Op::kGather) return facts_[id].is_early_read;
    if (op == Op::kResult) return IsUnit(program_.operands(id)[0]);
    return Has(op, kWritesArray | kNeedsAllLanes | kRunsCode);
  }

  // An array that one kernel both reads and writes has to be copied. So a row of it is read by a
  // launch before the write, which can then be in place.
  void FindEarlyReads(absl::Span<const StepId> steps) {
    std::vector<bool> is_written(program_.size());
    for (const StepId id : steps) {
      if (program_[id].op == Op::kScatter) is_written[program_.operands(id)[0]] = true;
    }
    for (const StepId id : steps) {
      if (program_[id].op != Op::kGather || program_[id].index != kNarrow) continue;
      const StepId array = program_.operands(id)[0];
      facts_[array].has_early_reads |= facts_[id].is_early_read = is_written[array];
    }
  }

  // Finds the array states of outermost loops that are only ever combined into, by one operation.
  void FindCombiningLoops() {
    absl::flat_hash_map<StepId, StepId> roots;
    const auto note = [&](StepId array, ReduceOp op) {
      const auto root = roots.find(array);
      if (root == roots.end()) return;
      const auto [entry, is_first] = loop_ops_.try_emplace(root->second, op);
      if (entry->second != op) entry->second = ReduceOp::kNone;
    };
    const auto visit = [&](StepId loop, const auto& recurse) -> void {
      for (const StepId id : flow_.members(loop)) {
        const Step& step = program_[id];
        if (step.is_array()) {
          const auto previous = roots.find(flow_.previous_version(id));
          const StepId root = previous == roots.end() ? id : previous->second;
          roots[id] = root;
        }
        if (step.op == Op::kLoop) recurse(id, recurse);
        if (IsScatter(step.op)) note(id, static_cast<ReduceOp>(step.mode & ~kDisjoint));
        if (Has(step.op, kReadsArray) || step.op == Op::kAtomic) {
          note(program_.operands(id)[0], ReduceOp::kNone);
        }
        if (step.op != Op::kCall) continue;
        const absl::Span<const Function::Parameter> parameters =
            CalleeOf(program_, id).parameters();
        for (size_t i = 0; i < parameters.size(); ++i) {
          note(program_.operands(id)[1 + i], parameters[i].op);
        }
      }
    };
    for (const StepId id : flow_.members(kNoStep)) {
      if (program_[id].op == Op::kLoop) visit(id, visit);
    }
  }

  // The width at which a step runs, which for a scatter or a reduction is not that of its result.
  uint32_t LaneClass(StepId id) const {
    const Step& step = program_[id];
    if (RunsApart(step.op)) return kRoutineBit | id;
    if (!IsScatter(step.op) && step.op != Op::kReduce) return step.width_class;
    uint32_t width_class = kUnitWidth;
    for (const Input& input : flow_.inputs(id)) {
      if (input.use == Use::kLane) {
        width_class = std::max(width_class, program_[input.value].width_class);
      }
    }
    return width_class;
  }

  // The first stage in which `input` is there.
  uint32_t Ready(const Input& input) {
    const Step& step = program_[input.value];
    Facts& facts = facts_[input.value];
    if (IsBarrier(step)) return facts.stage + 1;
    const bool is_filled = step.op == Op::kLiteral || step.op == Op::kArgument;
    if (input.use == Use::kLane || step.op == Op::kData ||
        (input.use == Use::kWrite && is_filled)) {
      return facts.stage;
    }
    facts.is_addressed = true;
    return facts.stage + 1;
  }

  // Appends `write` to the chain of its target if it can, and gives the stage at which it can
  // start.
  uint32_t AddWrite(const Write& write, ReduceOp op) {
    const Step& owner = program_[write.owner];
    const Step& target = program_[write.target];
    const ChainTraits own = {op, LaneClass(write.owner) == kUnitWidth,
                             owner.op == Op::kScatter && op == ReduceOp::kNone};
    // A loop may be interrupted, so code joins no chain that could be writing to the user's memory.
    const auto is_safe = [&](uint32_t chain) {
      const Write& first = partition_.chains[chain][0];
      return !Has(owner.op, kRunsCode) || program_[first.target].op == Op::kLiteral ||
             Has(program_[first.owner].op, kRunsCode);
    };
    std::optional<uint32_t> joined;
    if (target.is_array() && !target.is_stored() && facts_[write.target].uses == 1 &&
        is_safe(facts_[write.target].chain)) {
      const uint32_t chain = facts_[write.target].chain;
      const ChainTraits common = {
          traits_[chain].op == op ? op : ReduceOp::kNone,
          traits_[chain].single_lane && own.single_lane,
          traits_[chain].overwrites && own.overwrites && (owner.mode & kDisjoint) != 0};
      if (common.op != ReduceOp::kNone || common.single_lane || common.overwrites) {
        traits_[chain] = common;
        joined = chain;
      }
    }
    if (!joined) {
      partition_.chains.emplace_back();
      traits_.push_back(own);
    }
    const auto chain = joined.value_or(static_cast<uint32_t>(traits_.size() - 1));
    partition_.chains[chain].push_back(write);
    if (write.result != kNoStep) facts_[write.result].chain = chain;
    if (facts_[write.target].has_early_reads) return Ready({write.target, Use::kRead}) + 1;
    return joined ? facts_[write.target].stage : Ready({write.target, Use::kWrite});
  }

  uint32_t AddWrites(StepId id) {
    const Step& step = program_[id];
    const StepId first = program_.operands(id)[0];
    if (IsScatter(step.op)) {
      return AddWrite({id, id, first, id}, static_cast<ReduceOp>(step.mode & ~kDisjoint));
    }
    if (step.op == Op::kAtomic)
      return AddWrite({id, id, first, flow_.result(id, 0)}, ReduceOp::kNone);
    uint32_t stage = 0;
    if (step.op == Op::kCall) {
      const Function& callee = CalleeOf(program_, id);
      for (uint32_t i = 0; i < callee.results().size(); ++i) {
        const StepId result = flow_.result(id, i);
        if (result == kNoStep || !program_[result].is_array()) continue;
        const Write write = {id, result, flow_.previous_version(result), result};
        stage = std::max(stage, AddWrite(write, callee.parameters()[callee.written(i)].op));
      }
      return stage;
    }
    const LoopView loop(program_, id);
    for (uint32_t i = 0; i < loop.states(); ++i) {
      const StepId parameter = loop.parameter(i);
      if (!flow_.is_needed(parameter) || !program_[parameter].is_array()) continue;
      const Write write = {id, parameter, loop.initial(i), flow_.result(id, i)};
      stage = std::max(stage, AddWrite(write, loop_ops_[parameter]));
    }
    return stage;
  }

  bool IsShortFormula(StepId id) const {
    return tracejit::IsShortFormula(program_[id].type, facts_[id].formula_depth);
  }

  void AssignStage(StepId id) {
    const Step& step = program_[id];
    const bool may_be_formula =
        IsElementwise(step.op) || step.op == Op::kLiteral || step.op == Op::kLane;
    uint32_t formula_depth = may_be_formula ? 0 : kNoFormula;
    uint32_t stage = 0;
    uint32_t cost = CostOf(step);
    for (const Input& input : flow_.inputs(id)) {
      if (input.use != Use::kWrite) stage = std::max(stage, Ready(input));
      if (input.use == Use::kLane) cost += facts_[input.value].cost;
      formula_depth = std::max(formula_depth, facts_[input.value].formula_depth + 1);
    }
    if (Has(step.op, kWritesArray | kRunsCode)) {
      stage = std::max(stage, AddWrites(id));
    }
    Facts& facts = facts_[id];
    facts.stage = stage;
    facts.formula_depth = std::min(formula_depth, kNoFormula);
    facts.cost = IsUnit(id) ? 0 : std::min(cost, kCheap + 1);
    if (!IsUnit(id)) return;
    facts.place = step.op == Op::kResult ? facts_[program_.operands(id)[0]].place
                                         : MakePlace(stage, LaneClass(id));
  }

  void AddUser(StepId id, Place place) {
    auto& users = facts_[id].users;
    const auto position = std::lower_bound(users.begin(), users.end(), place);
    if (position != users.end() && *position == place) return;
    users.insert(position, place);
    if (users.size() > kMostRepeats + 1) users.pop_back();
  }

  // Runs on users before their operands.
  void AssignPlace(StepId id) {
    const Step& step = program_[id];
    Facts& facts = facts_[id];
    bool in_memory =
        step.is_stored() || facts.is_addressed || IsBarrier(step) || step.op == Op::kData;
    if ((step.op == Op::kResult || step.op == Op::kGather) && IsUnit(id)) {
      for (const Place user : facts.users) in_memory |= user != facts.place;
    } else if (!IsUnit(id) && step.op != Op::kData && !HasSeveralResults(step.op)) {
      in_memory |= facts.users.size() > kMostRepeats && facts.cost > kCheap && !IsShortFormula(id);
      if (in_memory) {
        const bool joins_user = !facts.is_addressed && !facts.users.empty() &&
                                static_cast<uint32_t>(facts.users[0]) == step.width_class;
        facts.place = joins_user ? facts.users[0] : MakePlace(facts.stage, step.width_class);
      }
    }
    partition_.in_memory[id] = in_memory && step.op != Op::kIterate;
    for (const Input& input : flow_.inputs(id)) {
      if (input.use != Use::kLane) continue;
      if (facts.place != kNowhere) {
        AddUser(input.value, facts.place);
      } else {
        for (const Place user : facts.users) AddUser(input.value, user);
      }
    }
  }

  void MakeTasks() {
    std::vector<std::pair<Place, StepId>> placed;
    for (const StepId id : flow_.members(kNoStep)) {
      if (facts_[id].place != kNowhere) placed.emplace_back(facts_[id].place, id);
    }
    std::sort(placed.begin(), placed.end());
    partition_.owners.assign(program_.size(), kNoTask);
    for (size_t i = 0; i < placed.size(); ++i) {
      const auto [place, id] = placed[i];
      if (i == 0 || place != placed[i - 1].first) {
        Task& task = partition_.tasks.emplace_back();
        if (RunsApart(program_[id].op)) task.routine = id;
        task.width_class = task.routine == kNoStep ? static_cast<uint32_t>(place) : kUnitWidth;
      }
      partition_.owners[id] = static_cast<uint32_t>(partition_.tasks.size() - 1);
      partition_.tasks.back().members.push_back(id);
    }

    Worklist work(program_.size());
    for (Task& task : partition_.tasks) {
      for (const StepId id : std::exchange(task.members, {})) work.Add(id);
      while (!work.empty()) {
        for (const Input& input : flow_.inputs(task.members.emplace_back(work.TakeLargest()))) {
          if (input.use == Use::kLane && partition_.owners[input.value] == kNoTask &&
              !IsLeaf(program_[input.value].op)) {
            work.Add(input.value);
          }
        }
      }
      std::ranges::reverse(task.members);
    }
  }

  const Dataflow& flow_;
  const Program& program_;
  std::vector<Facts> facts_;
  std::vector<ChainTraits> traits_;
  absl::flat_hash_map<StepId, ReduceOp> loop_ops_;
  Partition partition_;
};

}  // namespace

Partition PartitionProgram(const Dataflow& flow) { return Partitioner(flow).Run(); }

}  // namespace tracejit::schedule
