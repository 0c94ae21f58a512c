#include "ir/trace/copy_body.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/base/error.h"
#include "ir/base/origin.h"
#include "ir/registry/graph.h"
#include "ir/trace/builder.h"
#include "ir/trace/call.h"
#include "ir/trace/external.h"
#include "ir/trace/loop_check.h"
#include "ir/trace/memory.h"
#include "ir/trace/product.h"
#include "ir/trace/range_check.h"
#include "ir/trace/subgraph.h"

namespace tracejit::trace {
namespace {

// The nodes of `scope`, and of the loops in it, that `values` depend on.
std::vector<NodeCopy> CopyBody(const Scope* scope, absl::Span<const Var> values) {
  return *CopySubgraph(values, [&](const Node& node) { return Scope::Within(node.scope, scope); });
}

Scope* ScopeOf(const Var& var) {
  return var.scope() == nullptr ? nullptr : UsableScope(var.scope());
}

Var NewParameter(Scope* scope, const Var& like, uint32_t width, bool is_version) {
  const NodeSpec spec = {.op = Op::kParameter,
                         .type = like.type(),
                         .backend = like.backend(),
                         .is_version = is_version || like.length() != 0,
                         .width = width,
                         .length = like.length(),
                         .scope = scope};
  return Graph().Add(spec, {});
}

// Whether the array that is operand number `position` has a next version among the node's results.
// A derivative's function may also write arrays in steps that nothing needs.
bool GivesVersion(const NodeCopy& node, size_t position) {
  if (node.op != Op::kCall) return true;
  for (size_t i = 0; i < node.function->results().size(); ++i) {
    if (node.function->written(i) == position - 1) return true;
  }
  return false;
}

// Records the nodes of a function again, with other values for its parameters.
class Cloner {
 public:
  explicit Cloner(const std::vector<NodeCopy>& nodes) {
    for (const NodeCopy& node : nodes) bodies_[Scope::BodyOf(node.var.scope())].push_back(&node);
  }

  void Bind(const Var& old, Var replacement) { clones_[old.id()] = std::move(replacement); }

  Var Find(const Var& old) const {
    const auto entry = clones_.find(old.id());
    return entry == clones_.end() ? old : entry->second;
  }

  // `outside` is the innermost scope that the replacements come from.
  void CloneBody(const Scope* body, Scope* outside) {
    const auto nodes = bodies_.find(body);
    if (nodes == bodies_.end()) return;
    for (const NodeCopy* node : nodes->second) {
      if (node->op != Op::kParameter) Clone(*node, outside);
    }
  }

  std::vector<Var> CloneLoop(const Body& body, absl::Span<const Var> initial, const Var& entry,
                             LoopHint hint, uint32_t width, Scope* outside) {
    Scope* scope = Scope::Deeper(outside, ScopeOf(entry));
    for (const Var& value : initial) scope = Scope::Deeper(scope, ScopeOf(value));
    const Ref<Scope> inside = Scope::Body(scope);
    const ScopedContext context(inside.get(), Var(), /*strict=*/false);

    std::vector<Var> operands = {entry, NewParameter(inside.get(), entry, 1, false)};
    Bind(body.mask, operands.back());
    std::vector<size_t> carried;
    for (size_t i = 0; i < initial.size(); ++i) {
      const Var& parameter = body.parameters[i];
      if (body.results[i] == parameter) {
        Bind(parameter, initial[i]);
        continue;
      }
      const bool is_array = IsArrayState(body, i);
      carried.push_back(i);
      operands.push_back(
          NewParameter(inside.get(), parameter, is_array ? initial[i].free_width() : 1, is_array));
      Bind(parameter, operands.back());
    }
    CloneBody(body.scope.get(), inside.get());
    for (const size_t i : carried) operands.push_back(Unwrap(initial[i]));
    operands.push_back(Find(body.results.back()));
    for (const size_t i : carried) operands.push_back(Find(body.results[i]));

    std::vector<Var> results(initial.begin(), initial.end());
    if (carried.empty()) return results;
    std::vector<Node*> nodes;
    nodes.reserve(operands.size());
    for (const Var& operand : operands) nodes.push_back(operand.node());
    const NodeSpec spec = {.op = Op::kLoop,
                           .backend = entry.backend(),
                           .mode = static_cast<uint8_t>(hint),
                           .width = width,
                           .result_count = static_cast<uint32_t>(carried.size()),
                           .scope = scope};
    const Var loop = Graph().Add(spec, nodes);
    for (size_t state = 0; state < carried.size(); ++state) {
      results[carried[state]] = Result(loop, state, operands[2 + state]);
    }
    return results;
  }

 private:
  static Var Result(const Var& loop, size_t state, const Var& parameter) {
    const bool is_version = parameter.node()->is_version;
    const NodeSpec spec = {
        .op = Op::kResult,
        .type = parameter.type(),
        .backend = loop.backend(),
        .is_version = is_version,
        .width = is_version && parameter.length() == 0 ? parameter.free_width() : loop.free_width(),
        .length = parameter.length(),
        .scope = is_version ? Scope::BodyOf(loop.scope()) : loop.scope(),
        .bits = state};
    return Graph().Add(spec, {loop.node()});
  }

  void CloneInnerLoop(const NodeCopy& node, Scope* outside) {
    const LoopLayout layout(node.operands.size());
    const Var& mask = node.operands[LoopLayout::kMask];
    Body body = {Ref<Scope>(mask.scope()), mask, {}, {}};
    std::vector<Var> initial;
    for (uint32_t i = 0; i < layout.states; ++i) {
      body.parameters.push_back(node.operands[layout.parameter(i)]);
      body.results.push_back(node.operands[layout.next(i)]);
      initial.push_back(Find(node.operands[layout.initial(i)]));
    }
    body.results.push_back(node.operands[layout.condition()]);
    std::vector<Var> results =
        CloneLoop(body, initial, Find(node.operands[LoopLayout::kEntry]),
                  static_cast<LoopHint>(node.mode), node.var.free_width(), outside);
    results_[node.var.id()] = std::move(results);
  }

  void Clone(const NodeCopy& node, Scope* outside) {
    const ScopedOrigin origin(node.var.node()->origin);
    if (node.op == Op::kLoop) return CloneInnerLoop(node, outside);
    if (node.op == Op::kResult) {
      return Bind(node.var, results_.at(node.operands[0].id())[node.bits]);
    }
    VarList x;
    for (const Var& operand : node.operands) x.push_back(Find(operand));
    if (node.op == Op::kCall) {
      results_[node.var.id()] = RecordCall(node.function, x[0], absl::MakeConstSpan(x).subspan(1));
      return;
    }
    if (HasSeveralResults(node.op)) {
      results_[node.var.id()] = RecordSeveralAgain(FormulaOf(node), x);
      return;
    }
    Bind(node.var, RecordAnyAgain(FormulaOf(node), x));
  }

  absl::flat_hash_map<const Scope*, std::vector<const NodeCopy*>> bodies_;
  absl::flat_hash_map<uint64_t, Var> clones_;
  absl::flat_hash_map<uint64_t, std::vector<Var>> results_;
};

}  // namespace

Var RecordAnyAgain(const Formula& node, absl::Span<const Var> x) {
  switch (node.op) {
    case Op::kCheck:
      return RecordCheck(static_cast<Access>(node.mode), x[0], x[1], x[2], node.bits);
    case Op::kGather: return Gather(x[0], x[1], x[2]);
    case Op::kScatter:
      return Scatter(static_cast<ReduceOp>(node.mode & ~kDisjoint), x[0], x[1], x[2], x[3]);
    case Op::kOuterAdd: return RecordProductAgain(node.op, node.bits, x)[0];
    case Op::kLocalFill: return LocalFill(x[0], node.length);
    case Op::kLocalRead: return LocalRead(x[0], x[1], x[2]);
    case Op::kLocalWrite: return LocalWrite(x[0], x[1], x[2], x[3]);
    case Op::kLocalAdd: return LocalAdd(x[0], x[1]);
    default: return RecordAgain(node, x);
  }
}

std::vector<Var> RecordSeveralAgain(const Formula& node, absl::Span<const Var> x) {
  if (node.op == Op::kExternal) return RecordExternalAgain(x, node.mode);
  if (node.op == Op::kMatVec) return RecordProductAgain(node.op, node.bits, x);
  if (node.op != Op::kAtomic) FailInternal("'", Name(node.op), "' cannot be recorded again");
  AtomicResult result =
      Atomic(static_cast<AtomicOp>(node.mode), x[0], x[1], x[2], x[3], x.size() > 4 ? x[4] : Var());
  return {std::move(result.array), std::move(result.old)};
}

Var Parameter(Scope* scope, const Var& like) {
  return NewParameter(scope, like, like.free_width(), /*is_version=*/false);
}

std::vector<Var> ApplyBody(const Body& function, absl::Span<const Var> arguments, const Var& mask) {
  const auto context = ScopedContext::NotStrict();
  const std::vector<NodeCopy> nodes = CopyBody(function.scope.get(), function.results);
  Cloner cloner(nodes);
  cloner.Bind(function.mask, mask);
  Scope* outside = Scope::Deeper(Scope::BodyOf(function.scope->parent()), ScopeOf(mask));
  for (size_t i = 0; i < arguments.size(); ++i) {
    cloner.Bind(function.parameters[i], arguments[i]);
    outside = Scope::Deeper(outside, ScopeOf(arguments[i]));
  }
  cloner.CloneBody(function.scope.get(), outside);

  std::vector<Var> results;
  results.reserve(function.results.size());
  for (const Var& result : function.results) results.push_back(cloner.Find(result));
  return results;
}

Loop MakeLoop(const Body& body, absl::Span<const Var> initial, const Var& entry_mask,
              const LoopOptions& options) {
  const auto context = ScopedContext::NotStrict();
  std::vector<Var> roots;
  for (size_t i = 0; i < body.results.size(); ++i) {
    if (i == initial.size() || body.results[i] != body.parameters[i])
      roots.push_back(body.results[i]);
  }
  const std::vector<NodeCopy> nodes = CopyBody(body.scope.get(), roots);
  Loop loop;
  loop.width = CheckLoop(body, nodes, initial, entry_mask, options);
  loop.results = Cloner(nodes).CloneLoop(body, initial, entry_mask, options.hint, loop.width,
                                         Scope::BodyOf(body.scope->parent()));
  return loop;
}

bool IsReplayable(const Body& body, absl::Span<const Var> values) {
  absl::flat_hash_set<uint64_t> written;
  for (size_t i = 0; i < body.parameters.size(); ++i) {
    if (IsArrayState(body, i)) written.insert(body.parameters[i].id());
  }
  for (const NodeCopy& node : CopyBody(body.scope.get(), values)) {
    if (node.op == Op::kAtomic) return false;
    for (size_t i = 0; i < node.operands.size() && node.op != Op::kLoop; ++i) {
      const Var& array = node.operands[i];
      const Use use = UseOf(node.op, i, node.function.get());
      if (use == Use::kRead && (written.contains(array.id()) ||
                                (array.scope() != nullptr && array.node()->is_version))) {
        return false;
      }
      if (use == Use::kWrite && WritingOp(node, i) != ReduceOp::kAdd && GivesVersion(node, i))
        return false;
    }
  }
  return true;
}

}  // namespace tracejit::trace
