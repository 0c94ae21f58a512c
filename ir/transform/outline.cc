// Steps come in the order of tracing, parameters in the order of their first use, and each use of a
// literal has a step of its own. So the same Python code gives the same steps whatever it captured,
// and whichever of its constants happen to be equal.

#include "ir/transform/outline.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/base/origin.h"
#include "ir/function/effects.h"
#include "ir/registry/graph.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"

namespace tracejit::transform {

using trace::NodeCopy;

class Outliner::Writer {
 public:
  Writer(const Outliner& outliner, BackendId backend)
      : outliner_(outliner), steps_(outliner.nodes_.size(), kNoStep) {
    body().backend = backend;
    body().steps.reserve(2 * steps_.size());
    body().operand_lists.reserve(3 * steps_.size());
  }

  std::optional<Outline> Run(absl::Span<const Var> results, absl::Span<const Var> kept) && {
    if (outliner_.traced_.mask) AddWidth(outliner_.traced_.mask);
    const std::vector<bool> needed = Needed(results, kept);
    for (size_t i = 0; i < steps_.size() && fits_; ++i) {
      if (needed[i]) steps_[i] = AddNode(outliner_.nodes_[i]);
    }
    if (!fits_) return std::nullopt;

    std::vector<StepId> returned;
    for (const Var& result : results) {
      const bool is_array = outliner_.Computes(result) && result.node()->is_version;
      returned.push_back(StepOf(result, is_array ? Use::kWrite : Use::kLane));
    }
    for (const Var& var : kept) outline_.kept.push_back(StepOf(var, Use::kNone));
    Append({.op = Op::kReturn}, returned, OriginOfWhole());
    const auto is_read_and_written = [](const auto& entry) {
      return entry.second[static_cast<size_t>(Use::kRead)] != kNoStep &&
             entry.second[static_cast<size_t>(Use::kWrite)] != kNoStep;
    };
    if (!fits_ || (has_narrow_write_ && outline_.width != 1) ||
        std::ranges::any_of(parameters_, is_read_and_written) || !FindWrites(body())) {
      return std::nullopt;
    }
    return std::move(outline_);
  }

 private:
  Program& body() { return outline_.code.body; }

  std::vector<bool> Needed(absl::Span<const Var> results, absl::Span<const Var> kept) const {
    std::vector<bool> needed(steps_.size());
    const auto need = [&](absl::Span<const Var> vars) {
      for (const Var& var : vars) {
        const auto found = outliner_.positions_.find(var.id());
        if (found != outliner_.positions_.end()) needed[found->second] = true;
      }
    };
    need(results);
    need(kept);
    for (size_t i = needed.size(); i-- > 0;) {
      if (needed[i]) need(outliner_.nodes_[i].operands);
    }
    return needed;
  }

  StepId Append(Step step, absl::Span<const StepId> operands, uint32_t origin = 0) {
    std::vector<StepId>& lists = body().operand_lists;
    step.first_operand = static_cast<uint32_t>(lists.size());
    step.operand_count = static_cast<uint32_t>(operands.size());
    lists.insert(lists.end(), operands.begin(), operands.end());
    body().steps.push_back(step);
    if (notes_origins_) body().origins.push_back(origin);
    return static_cast<StepId>(body().size() - 1);
  }

  // It names the function in a profile: the last operation, or that of a derivative's primal.
  uint32_t OriginOfWhole() {
    if (!notes_origins_) return 0;
    if ((trace_state.origin & kDerivative) != 0) return trace_state.origin;
    uint32_t last = 0;
    for (const uint32_t origin : body().origins) last = origin != 0 ? origin : last;
    return last;
  }

  uint32_t AddConstant(Bits bits) {
    outline_.code.constants.push_back(bits);
    return static_cast<uint32_t>(outline_.code.constants.size() - 1);
  }

  void AddWidth(const Var& var) {
    const uint32_t width = var.free_width();
    if (outline_.width == 1) outline_.width = width;
    fits_ &= width != 0 && (width == 1 || width == outline_.width);
  }

  StepId AddParameter(const Var& var, Use use) {
    auto& known = parameters_.try_emplace(var.id(), kUnused).first->second;
    for (const Use other : {Use::kLane, Use::kRead}) {
      const StepId id = known[static_cast<size_t>(other)];
      if (use == Use::kNone && id != kNoStep) return id;
    }
    StepId& id = known[static_cast<size_t>(use)];
    const auto entrance = outliner_.entrances_.find(var.id());
    const bool is_of_body = entrance != outliner_.entrances_.end() && *entrance->second == var;
    // A derivative may replay a loop several times, each with writes that nothing needs. They go to
    // a literal or to a parameter of its body, and each makes a separate array.
    if (id != kNoStep && !(use == Use::kWrite && (var.is_literal() || is_of_body))) return id;
    fits_ &= var.length() == 0 && var.backend() == body().backend;
    id = Append({.op = Op::kParameter,
                 .type = var.type(),
                 .mode = static_cast<uint8_t>(use),
                 .flags = use == Use::kWrite ? Step::kVersion : uint8_t{0},
                 .index = static_cast<uint32_t>(outline_.arguments.size())},
                {});
    // Its derivative could not tell a write that stays outside from those inside.
    fits_ &=
        use != Use::kWrite || !var.node()->is_version || var.id() < outliner_.traced_.first_node;
    outline_.arguments.push_back(entrance == outliner_.entrances_.end() ? var : *entrance->second);
    outline_.sources.push_back(var.id());
    return id;
  }

  StepId StepOf(const Var& var, Use use) {
    if (use == Use::kLane) AddWidth(var);
    if (const auto found = outliner_.positions_.find(var.id());
        found != outliner_.positions_.end()) {
      const StepId id = steps_[found->second];
      // To read an array that is computed here would need all lanes.
      fits_ &=
          use == Use::kNone || (use != Use::kRead && body()[id].is_array() == (use == Use::kWrite));
      return id;
    }
    if (use == Use::kRead || use == Use::kWrite) return AddParameter(var, use);
    if (var == outliner_.traced_.mask) {
      if (guard_ == kNoStep)
        guard_ = Append({.op = Op::kLiteral, .mode = kGuard, .index = AddConstant(1)}, {});
      return guard_;
    }
    if (!var.is_literal()) return AddParameter(var, use);
    // A derivative may repeat a call that reads the literal as an array. A step would lose its
    // size.
    if (const auto known = parameters_.find(var.id());
        use == Use::kNone && known != parameters_.end()) {
      const StepId table = known->second[static_cast<size_t>(Use::kRead)];
      if (table != kNoStep) return table;
    }
    return Append({.op = Op::kLiteral, .type = var.type(), .index = AddConstant(var.literal())},
                  {});
  }

  static Use UseBy(const NodeCopy& node, size_t position) {
    if (node.op == Op::kResult) return Use::kNone;
    if (node.op != Op::kLoop) return UseOf(node.op, position, node.function.get());
    const LoopLayout layout(node.operands.size());
    if (position < 2 || position == layout.condition()) return Use::kLane;
    const size_t state = (position - (position < layout.condition() ? 2 : 3)) % layout.states;
    const Var& parameter = node.operands[layout.parameter(state)];
    return parameter.node()->is_version && parameter.length() == 0 ? Use::kWrite : Use::kLane;
  }

  // Outside of loops an effect runs once for each lane of its own operands, and in a function once
  // for each lane of the call.
  void NoteEffect(const NodeCopy& node, absl::Span<const StepId> operands) {
    if (std::ranges::none_of(operands, [&](StepId id) { return body()[id].is_array(); })) return;
    const auto is_narrow = [](const Var& var) { return var.free_width() == 1; };
    has_narrow_write_ |=
        IsScatter(node.op) ? std::all_of(node.operands.begin() + 1, node.operands.end(), is_narrow)
                           : is_narrow(node.var);
  }

  StepId AddNode(const NodeCopy& node) {
    fits_ &= MayAppear(node.op, kInFunction);
    const Scope* scope = Scope::BodyOf(node.var.scope());
    const bool is_in_loop = !Scope::Within(trace_state.scope, scope);
    absl::InlinedVector<StepId, 4> operands;
    for (size_t i = 0; i < node.operands.size() && fits_; ++i) {
      const Var& operand = node.operands[i];
      const Use use = UseBy(node, i);
      // A loop carries the arrays whose writes count. Only a replay writes one from outside, for
      // nobody, and it must leave that version to its real user.
      const bool is_dead_write =
          use == Use::kWrite && is_in_loop && !Scope::Within(operand.scope(), scope);
      operands.push_back(StepOf(is_dead_write ? trace::ZerosLike(operand) : operand, use));
    }
    if (!fits_) return kNoStep;
    if (node.op == Op::kCopy || Has(node.op, kRunsCode)) AddWidth(node.var);
    if (node.op == Op::kCopy) return operands[0];

    Step step = {
        .op = node.op,
        .type = node.var.type(),
        .mode = node.op == Op::kScatter ? static_cast<uint8_t>(node.mode & ~kDisjoint) : node.mode,
        .flags = node.var.node()->is_version ? Step::kVersion : uint8_t{0},
        .length = node.var.length()};
    // A loop's mask is its oldest node.
    if (is_in_loop) step.home = homes_.try_emplace(scope, body().size()).first->second;
    if (scope == nullptr && Has(node.op, kWritesArray | kRunsCode)) NoteEffect(node, operands);
    if (node.op == Op::kCheck) step.index = AddConstant(node.bits);
    if (node.op == Op::kScatter || node.op == Op::kResult || IsProduct(node.op))
      step.index = static_cast<uint32_t>(node.bits);
    if (node.op == Op::kCall) {
      auto& functions = body().functions;
      step.index = std::ranges::find(functions, node.function) - functions.begin();
      if (step.index == functions.size()) functions.push_back(node.function);
    }
    return Append(step, operands, node.var.node()->origin);
  }

  static constexpr std::array<StepId, 4> kUnused = {kNoStep, kNoStep, kNoStep, kNoStep};

  const Outliner& outliner_;
  const bool notes_origins_ = NotesOrigins();
  Outline outline_;
  bool fits_ = true;
  bool has_narrow_write_ = false;
  std::vector<StepId> steps_;  // Of each node.
  StepId guard_ = kNoStep;
  absl::flat_hash_map<uint64_t, std::array<StepId, 4>> parameters_;  // By id, for each Use.
  absl::flat_hash_map<const Scope*, StepId> homes_;
};

Outliner::Outliner(const TracedCode& traced, absl::Span<const Var> roots) : traced_(traced) {
  for (const Entrance& entrance : traced.entrances)
    entrances_[entrance.inside.id()] = &entrance.outside;
  const Node* mask = traced.mask.node();
  std::vector<NodeCopy> candidates = *trace::CopySubgraph(roots, [&](const Node& node) {
    return node.id >= traced.first_node && &node != mask && !Has(node.op, kIsConstant) &&
           !entrances_.contains(node.id);
  });
  nodes_.reserve(candidates.size());
  positions_.reserve(candidates.size());
  // A call is not folded. One of literals alone stays in a body, since a derivative has no caller
  // that could pass its results.
  const bool is_body =
      !traced.entrances.empty() && traced.entrances[0].inside == traced.entrances[0].outside;
  const auto is_number = [](const Var& var) { return var.is_literal() && var.free_width() == 1; };
  for (NodeCopy& node : candidates) {
    // A local array cannot be a parameter, nor can anything within a loop.
    const bool enters = node.op == Op::kCopy && node.mode == kEntering;
    const bool is_inside =
        enters || node.op == Op::kLocalFill ||
        (is_body && node.op == Op::kCall && std::ranges::all_of(node.operands, is_number)) ||
        !Scope::Within(trace_state.scope, Scope::BodyOf(node.var.scope())) ||
        std::ranges::any_of(node.operands, [&](const Var& operand) {
          return operand.node() == mask || Computes(operand) || entrances_.contains(operand.id());
        });
    if (!is_inside) continue;
    positions_[node.var.id()] = static_cast<uint32_t>(nodes_.size());
    nodes_.push_back(std::move(node));
  }
}

std::optional<Outline> Outliner::Finish(absl::Span<const Var> results,
                                        absl::Span<const Var> kept) const {
  if (results.empty()) return std::nullopt;
  return Writer(*this, results[0].backend()).Run(results, kept);
}

}  // namespace tracejit::transform
