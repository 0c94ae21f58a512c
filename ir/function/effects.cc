#include "ir/function/effects.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/function/function.h"

namespace tracejit {
namespace {

// The versions of one array.
struct Chain {
  ArrayWrite write;
  bool is_written = false;
};

// The operation of the scatter or the call that makes `version`.
ReduceOp OpOf(const Program& body, StepId version) {
  if (IsScatter(body[version].op)) return static_cast<ReduceOp>(body[version].mode);
  const Function& callee = CalleeOf(body, body.operands(version)[0]);
  return callee.parameters()[callee.written(body[version].index)].op;
}

}  // namespace

std::optional<std::vector<ArrayWrite>> FindWrites(const Program& body) {
  absl::flat_hash_map<StepId, StepId> initial;  // Of the parameters of loops.
  // By the newest version, which its one user takes over.
  absl::flat_hash_map<StepId, Chain> chains;
  for (StepId id = 0; id < body.size(); ++id) {
    if (body[id].op == Op::kParameter && body[id].home == kNoStep && body[id].is_array())
      chains[id].write.parameter = body[id].index;
    if (body[id].op != Op::kLoop) continue;
    const LoopView loop(body, id);
    for (uint32_t i = 0; i < loop.states(); ++i) initial[loop.parameter(i)] = loop.initial(i);
  }

  for (StepId id = 0; id < body.size(); ++id) {
    const Step& step = body[id];
    if (!step.is_array() || (step.op == Op::kParameter && step.home == kNoStep)) continue;
    const StepId owner = step.op == Op::kResult ? body.operands(id)[0] : id;
    const bool ends_loop = body[owner].op == Op::kLoop;
    const auto previous = chains.extract(step.op == Op::kParameter ? initial.at(id)
                                         : ends_loop ? LoopView(body, owner).next(step.index)
                                                     : PreviousVersion(body, id));
    if (previous.empty()) return std::nullopt;
    Chain& chain = chains[id] = previous.mapped();
    if (step.op == Op::kParameter || ends_loop) continue;
    const ReduceOp op = OpOf(body, id);
    if (std::exchange(chain.is_written, true) && (op != chain.write.op || op == ReduceOp::kNone)) {
      return std::nullopt;
    }
    chain.write.op = op;
  }

  std::vector<ArrayWrite> writes;
  for (const StepId id : body.operands(body.size() - 1)) {
    ArrayWrite& write = writes.emplace_back();
    if (body[id].is_local()) return std::nullopt;
    if (!body[id].is_array()) continue;
    const auto last = chains.extract(id);
    if (last.empty() || !last.mapped().is_written) return std::nullopt;
    write = last.mapped().write;
  }
  // The arrays that are left over are written by steps that only derivatives need.
  return writes;
}

}  // namespace tracejit
