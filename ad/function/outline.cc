// The tape's nodes are inside the function as far back from the results as they are new and work
// lane by lane. Where that ends, a node is an input. It would always be right to end sooner, since
// the traced nodes are still there; the code's own values would only be computed twice.

#include "ad/function/outline.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "ad/function/closable_rule.h"
#include "ad/tape/recording.h"
#include "ad/tape/slice.h"
#include "ir/registry/graph.h"
#include "ir/registry/scope.h"

namespace tracejit::ad {
namespace {

using Kind = Operation::Kind;

Use UseBy(const Entry& entry, size_t operand) {
  return entry.operation->rule ? RuleOf(*entry.operation)->use_of(operand) : Use::kLane;
}

bool IsArray(const Var& var) { return var.node()->is_version && var.length() == 0; }

// The code's part of the tape, with each rule closed that can be.
Slice ClosedSlice(const TracedCode& traced, absl::Span<const Value> outputs) {
  Slice slice(NodesOf(outputs), {}, [&](const TapeNode& node) {
    return node.kind() == Kind::kParameter ||
           (traced.body != nullptr ? node.body() != traced.body
                                   : node.id() < traced.first_tape_node);
  });
  for (EntryId id = 0; id < slice.size(); ++id) CloseRule(slice[id]);
  return slice;
}

std::vector<Var> Roots(absl::Span<const Value> outputs, const Slice& slice) {
  std::vector<Var> roots;
  for (const Value& output : outputs) roots.push_back(output.var());
  for (EntryId id = 0; id < slice.size(); ++id) {
    const Operation& operation = *slice[id].operation;
    if (operation.result) roots.push_back(operation.result);
    for (const Edge& operand : operation.operands) {
      if (operand.var) roots.push_back(operand.var);
    }
  }
  return roots;
}

class TapeOutliner {
 public:
  TapeOutliner(const TracedCode& traced, absl::Span<const Value> outputs)
      : traced_(traced),
        outputs_(outputs),
        slice_(ClosedSlice(traced, outputs)),
        primal_(traced.primal, Roots(outputs, slice_)),
        is_inside_(slice_.size()),
        numbers_(slice_.size(), {kNoSource, kNoSource, kNoSource, kNoSource}) {}

  std::optional<Outline> Run(Outputs which) && {
    std::vector<Var> results;
    std::vector<std::pair<EntryId, Use>> ends;
    for (const Value& output : outputs_) {
      const bool is_result = which == Outputs::kAll || primal_.Computes(output.var()) ||
                             (which == Outputs::kAllLanes && IsOfLanes(output.var()));
      outline_.positions.push_back(is_result ? static_cast<uint32_t>(results.size()) : kNoResult);
      if (!is_result) continue;
      results.push_back(output.var());
      auto& [id, use] = ends.emplace_back(slice_.Find(output.tape()),
                                          IsArray(output.var()) ? Use::kWrite : Use::kLane);
      if (id != kNoEntry && !BelongsInside(id, use) && !RecordingScope::Records(output.tape()))
        id = kNoEntry;
      Reach(id, use);
    }
    for (EntryId id = slice_.size(); id-- > 0;) {
      const Entry& entry = slice_[id];
      for (size_t i = 0; i < entry.sources.size() && is_inside_[id]; ++i)
        Reach(entry.sources[i], UseBy(entry, i));
    }
    if (!fits_ || (traced_.may_escape && HasEscaped())) return std::nullopt;

    for (EntryId id = 0; id < slice_.size(); ++id) {
      if (is_inside_[id]) AddNode(id);
    }
    for (const auto& [id, use] : ends)
      outline_.tape.results.push_back(id == kNoEntry ? kNoSource : SourceOf(id, use));
    std::optional<transform::Outline> primal = primal_.Finish(results, kept_);
    if (!primal || !KeepsWidths(results, primal->width)) return std::nullopt;
    outline_.primal = *std::move(primal);
    NumberKeptSteps();
    return std::move(outline_);
  }

 private:
  bool IsOfLanes(const Var& var) const {
    return !var.node()->is_version && var.backend() == traced_.primal.mask.backend() &&
           (var.free_width() == 1 || var.free_width() == traced_.primal.mask.free_width());
  }

  // All results of a call have its width. In a loop that is so anyway, and after a branch too.
  bool KeepsWidths(absl::Span<const Var> results, uint32_t width) const {
    const Var& mask = traced_.primal.mask;
    if (mask && (mask.free_width() == width || Scope::BodyOf(mask.scope()) != nullptr)) return true;
    return std::ranges::all_of(results, [&](const Var& result) {
      return result.free_width() == width || IsArray(result) ||
             Scope::BodyOf(result.scope()) != nullptr;
    });
  }

  // The entry with the rule: an output stands for its hub.
  const Entry& OwnerOf(EntryId id) const {
    const Entry& entry = slice_[id];
    return entry.kind == Kind::kOutput && entry.has_sources() ? slice_[entry.sources[0]] : entry;
  }

  bool KeepsInnerValue(const Entry& entry) const {
    return std::ranges::any_of(entry.operation->operands, [&](const Edge& operand) {
      return operand.var && (operand.var == traced_.primal.mask || primal_.Computes(operand.var));
    });
  }

  bool BelongsInside(EntryId id, Use use) const {
    const Entry& owner = OwnerOf(id);
    if (!owner.has_sources() || slice_[id].has_gradient) return false;
    const Rule* rule = RuleOf(*owner.operation);
    if (rule == nullptr) return use == Use::kLane;
    if (!rule->variant()) return false;
    if (owner.kind == Kind::kHub && &owner == &slice_[id]) return true;
    return rule->writes(slice_[id].operation->number) ? use == Use::kWrite : use == Use::kLane;
  }

  void Reach(EntryId id, Use use) {
    if (id == kNoEntry) return;
    if (BelongsInside(id, use)) {
      is_inside_[id] = true;
    } else {
      fits_ &= !KeepsInnerValue(OwnerOf(id)) && slice_[id].node().length() == 0;
      // A write from outside would reach the derivative by two ways, or by none.
      fits_ &= use != Use::kWrite || slice_[id].is_boundary;
    }
  }

  // Whether the user holds a value, other than an output, that is inside or follows from there. It
  // would stay on the traced nodes, cut off from the results.
  bool HasEscaped() const {
    absl::flat_hash_set<const TapeNode*> outputs;
    for (const Value& output : outputs_) outputs.insert(output.tape());
    std::vector<TapeNode*> inside;
    for (EntryId id = 0; id < slice_.size(); ++id) {
      if (is_inside_[id]) inside.push_back(&slice_[id].node());
    }
    const Slice followers({}, inside, [](const TapeNode&) { return true; });
    for (EntryId id = 0; id < followers.size(); ++id) {
      const TapeNode& node = followers[id].node();
      if (node.has_values() && !outputs.contains(&node)) return true;
    }
    return false;
  }

  uint32_t AddInput(Value input, Use use) {
    TapeCode& tape = outline_.tape;
    tape.nodes.push_back(
        {.type = input.type(), .number = static_cast<uint32_t>(tape.inputs.size())});
    tape.inputs.push_back(use);
    outline_.inputs.push_back(std::move(input));
    return static_cast<uint32_t>(tape.nodes.size() - 1);
  }

  uint32_t SourceOf(EntryId id, Use use) {
    if (BelongsInside(id, use)) return numbers_[id][kInside];
    uint32_t& number = numbers_[id][static_cast<size_t>(use)];
    if (number == kNoSource)
      number = AddInput({slice_[id].node().Zeros(), &slice_[id].node()}, use);
    return number;
  }

  // A place in `kept_`, until the steps are known.
  StepId Keep(const Var& var) {
    if (!var) return kNoStep;
    kept_.push_back(var);
    return static_cast<StepId>(kept_.size() - 1);
  }

  void AddNode(EntryId id) {
    const Entry& entry = slice_[id];
    const Operation& operation = *entry.operation;
    TapeCode::Node node = {operation.kind,
                           operation.op,
                           entry.node().type(),
                           entry.node().length(),
                           operation.number,
                           Keep(operation.result),
                           Ref<Rule>(RuleOf(*entry.operation))};
    node.origin = entry.node().origin;
    for (size_t i = 0; i < entry.sources.size(); ++i) {
      const Var& kept = operation.operands[i].var;
      const Use use = UseBy(entry, i);
      // The tangent of a written array needs an array to start from, even if that is all zeros.
      const uint32_t source = entry.sources[i] != kNoEntry ? SourceOf(entry.sources[i], use)
                              : use == Use::kWrite         ? AddInput(kept, use)
                                                           : kNoSource;
      node.operands.push_back({Keep(kept), source});
    }
    numbers_[id][kInside] = static_cast<uint32_t>(outline_.tape.nodes.size());
    outline_.tape.nodes.push_back(std::move(node));
  }

  void NumberKeptSteps() {
    const auto number = [&](StepId& id) { id = id == kNoStep ? id : outline_.primal.kept[id]; };
    for (TapeCode::Node& node : outline_.tape.nodes) {
      number(node.result);
      for (TapeCode::Operand& operand : node.operands) number(operand.kept);
    }
  }

  static constexpr size_t kInside = static_cast<size_t>(Use::kNone);

  const TracedCode& traced_;
  absl::Span<const Value> outputs_;
  Slice slice_;
  transform::Outliner primal_;
  std::vector<bool> is_inside_;
  // For each entry, its number as an input for each Use, and as a node inside.
  std::vector<std::array<uint32_t, 4>> numbers_;
  std::vector<Var> kept_;
  bool fits_ = true;
  Outline outline_;
};

}  // namespace

TracedCode TracedCode::Begin() {
  TracedCode traced;
  traced.primal.first_node = Graph().next_id();
  traced.first_tape_node = TapeNode::NextId();
  traced.gradient_accesses = TapeNode::GradientAccesses();
  return traced;
}

uint64_t TracedCode::NodesSince() const { return Graph().next_id() - primal.first_node; }

std::optional<Outline> MakeOutline(const TracedCode& traced, absl::Span<const Value> outputs,
                                   Outputs which) {
  if (which != Outputs::kAll && traced.gradient_accesses != TapeNode::GradientAccesses())
    return std::nullopt;
  return TapeOutliner(traced, outputs).Run(which);
}

}  // namespace tracejit::ad
