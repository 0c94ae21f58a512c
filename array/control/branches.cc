#include "array/control/branches.h"

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ad/function/region.h"
#include "ad/sweep/isolation.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"
#include "ir/trace/range_check.h"

namespace tracejit::array {
namespace {

constexpr absl::string_view kIf = "tracejit.if_stmt()";
constexpr absl::string_view kSwitch = "tracejit.switch()";

struct Case {
  const Arm* target;
  Var lanes;
  std::vector<uint32_t> indices;
};

// The running lanes of `active` whose `index` selects one of `count` targets. The others of them
// fail a range check. If `arguments` have one width besides 1, so does the result.
Var SwitchLanes(const Array& index, uint32_t count, const Array& active, const Arrays& arguments) {
  if (!index.type().is_flat() || !IsInteger(index.type().element())) {
    Fail(ErrorKind::kRuntime, kSwitch, ": the index is a ", index.type().FullName(),
         ", but must be an int or a flat array of integers.");
  }
  const Var mask = trace::RunningLanes(Condition(kSwitch, active).mask());
  Var lanes = trace::CheckRange(Access::kSwitch, trace::ToIndex(index.value.var()), count, mask);

  uint32_t width = trace::CommonWidth(kSwitch, lanes.free_width(), index.value.free_width());
  if (width == 1) {
    bool agree = true;
    for (const ArrayRef& argument : arguments) {
      for (const Array* leaf : LeavesOf(*argument)) {
        if (leaf->value.free_width() <= 1 || leaf->type().backend() != lanes.backend()) continue;
        agree &= width == 1 || width == leaf->value.free_width();
        width = leaf->value.free_width();
      }
    }
    if (!agree) width = 1;
  }
  return trace::Broadcast(lanes, Extent::Free(width));
}

std::vector<Case> DistinctCases(const Var& index, const Var& lanes,
                                absl::Span<const Arm* const> targets) {
  std::vector<Case> cases;
  absl::flat_hash_map<const Arm*, size_t> positions;
  for (size_t i = 0; i < targets.size(); ++i) {
    Var chosen = trace::Apply(Op::kEq, index, trace::Literal(index.backend(), Type::kUInt32, i));
    const auto [position, is_new] = positions.try_emplace(targets[i], cases.size());
    if (is_new) {
      cases.push_back({targets[i], std::move(chosen), {}});
    } else {
      Var& earlier = cases[position->second].lanes;
      earlier = trace::Apply(Op::kOr, earlier, chosen);
    }
    cases[position->second].indices.push_back(static_cast<uint32_t>(i));
  }
  for (Case& each : cases) each.lanes = trace::Apply(Op::kAnd, lanes, each.lanes);
  return cases;
}

// The cases that some lane takes, or else the first, which gives the types of the results.
std::vector<Case> CasesWithLanes(std::vector<Case> cases) {
  if (Scope::BodyOf(trace_state.scope) != nullptr) {
    Fail(ErrorKind::kRuntime, kSwitch,
         ": a switch in evaluated mode cannot run inside a symbolic loop, whose values are not "
         "known yet. Give both the same mode.");
  }
  if (trace_state.scope != nullptr) return cases;
  std::vector<Var> any;
  any.reserve(cases.size());
  for (const Case& each : cases) any.push_back(trace::Reduce(ReduceOp::kOr, each.lanes));
  runtime::Flush(any);
  std::vector<Case> taken;
  for (size_t k = 0; k < cases.size(); ++k) {
    const bool has_lane =
        any[k].is_literal() ? !any[k].Is(0) : runtime::ReadElement(any[k], 0) != 0;
    if (has_lane) taken.push_back(cases[k]);
  }
  if (taken.empty()) taken.push_back(cases[0]);
  return taken;
}

}  // namespace

Arrays IfStmt(const Arrays& arguments, const Array& condition, const Arm& on_true,
              const Arm& on_false, const BranchOptions& options) {
  const Condition taken(kIf, condition);
  const Condition others = taken.WithMask(trace::Apply(Op::kNot, taken.mask()));
  Arms arms(kIf, arguments, options,
            {.is_symbolic = IsSymbolic(options.mode, ControlFlag::kSymbolicConditionals),
             .is_exhaustive = true});
  arms.Trace(taken, on_true);
  arms.Trace(others, on_false);
  return arms.Finish();
}

Arrays Switch(const Array& index, const Array& active, absl::Span<const Arm* const> targets,
              const Arrays& arguments, const BranchOptions& options) {
  if (targets.empty()) Fail(ErrorKind::kIndex, kSwitch, ": there are no targets.");
  const Var lanes = SwitchLanes(index, static_cast<uint32_t>(targets.size()), active, arguments);
  const Var position = trace::ToIndex(index.value.var());
  std::vector<Case> cases = DistinctCases(position, lanes, targets);
  const bool is_symbolic = IsSymbolic(options.mode, ControlFlag::kSymbolicCalls);
  if (!is_symbolic) cases = CasesWithLanes(std::move(cases));
  Arms arms(kSwitch, arguments, options, {.is_symbolic = is_symbolic, .is_exhaustive = false});
  for (const Case& each : cases) arms.Trace(Condition(each.lanes), *each.target, each.indices);
  return arms.Finish(Arms::Choice{position, static_cast<uint32_t>(targets.size()), lanes});
}

}  // namespace tracejit::array
