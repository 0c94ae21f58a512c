#include "backends/runtime/pieces.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "backends/runtime/eval.h"
#include "ir/base/per_thread.h"
#include "ir/base/prefetch.h"
#include "ir/base/sort_by_id.h"
#include "ir/registry/graph.h"
#include "ir/registry/hints.h"
#include "ir/registry/node_list.h"
#include "ir/registry/scope.h"
#include "ir/schedule/cuts.h"

namespace tracejit::runtime {
namespace {

// A result is small if it has at most this share of the widest one's lanes.
constexpr uint32_t kSmallShare = 8;
constexpr uint32_t kDeepestPiece = 1 << 14;
constexpr size_t kMostNoted = size_t{1} << 14;

struct ThreadState {
  bool is_off = false;
  uint32_t widest = 0;
  // With their ids. They hold nothing, and the memory of a node is never returned.
  std::vector<std::pair<Node*, uint64_t>> noted;
};

bool IsPending(const Node& node) { return !Has(node.op, kIsConstant); }

bool IsStorable(const Node& node) { return node.scope == nullptr && !HasSeveralResults(node.op); }

int64_t BytesOf(const Node& node) {
  return static_cast<int64_t>(size_t{node.width} * std::max(node.length, 1U) * SizeOf(node.type));
}

// An earlier piece has computed it from stored values: see Capture::Begin.
bool IsResidual(const Node& node) {
  return IsPending(node) && node.depth.load(std::memory_order_relaxed) == 0;
}

// Works under the graph's lock.
class Cutter {
 public:
  Cutter(Graph& graph, PieceOptions options) : graph_(graph), options_(options) {}

  // Appends the values to store for each piece.
  void Run(absl::Span<const Var> vars, std::vector<std::vector<Var>>& pieces) {
    for (const Var& var : vars) {
      if (!var.is_abstract() && Scope::BodyOf(var.scope()) == nullptr) Reach(var.node());
    }
    const std::vector<Node*> ends(nodes_.begin(), nodes_.end());
    Collect(0);
    const std::vector<Node*> small = SmallResults();
    SortById(ids_);
    nodes_.clear();
    for (const auto& [id, node] : ids_) nodes_.NumberOf(node);
    const std::vector<uint32_t> cuts = ChooseCuts(ends);
    for (const Node* node : small) facts_[node->visit_index].is_small = true;

    uint32_t begin = 0;
    for (const uint32_t end : cuts) Store(std::exchange(begin, end), end, pieces.emplace_back());
    CountStages(begin);
  }

 private:
  struct Facts {
    int64_t bytes = 0;  // Negative if it cannot be stored.
    uint32_t last = 0;  // The node until which it is live.
    bool is_pending = false;
    bool is_small = false;
  };

  bool IsOld(const Node& node) const { return node.id < options_.first_of_sweep; }

  void Reach(Node* node) {
    if (IsShortFormula(*node) || node->op == Op::kArgument || nodes_.Contains(node)) return;
    nodes_.NumberOf(node);
    ids_.emplace_back(node->id, node);
  }

  void Collect(size_t first) {
    for (size_t i = first; i < nodes_.size(); ++i) {
      if (i + kLookAhead < nodes_.size()) {
        for (const Node* operand : nodes_[i + kLookAhead]->operands()) Prefetch(operand);
      }
      for (Node* operand : nodes_[i]->operands()) {
        const bool is_done = !IsPending(*operand) || IsResidual(*operand);
        if (!is_done || !IsOld(*operand) || IsOld(*nodes_[i])) Reach(operand);
      }
    }
  }

  std::vector<Node*> SmallResults() {
    if (PerThread<ThreadState>::Get().noted.empty()) return {};
    uint64_t oldest = ~uint64_t{0};
    for (const Node* node : nodes_) {
      if (IsPending(*node) && !IsResidual(*node)) oldest = std::min(oldest, node->id);
    }
    std::erase_if(PerThread<ThreadState>::Get().noted, [&](const auto& entry) {
      const auto [node, id] = entry;
      return node->id != id || id < oldest || !IsPending(*node) || node->handles.load() == 0;
    });
    std::vector<Node*> small;
    const size_t first = nodes_.size();
    for (const auto& [node, id] : PerThread<ThreadState>::Get().noted) {
      Reach(node);
      if (nodes_.Contains(node)) small.push_back(node);
    }
    Collect(first);
    return small;
  }

  std::vector<uint32_t> ChooseCuts(const std::vector<Node*>& ends) {
    facts_.resize(nodes_.size());
    schedule::CutFinder finder(nodes_.size());
    for (uint32_t i = 0; i < nodes_.size(); ++i) {
      if (i + kLookAhead < nodes_.size()) Prefetch(nodes_[i + kLookAhead]);
      const Node& node = *nodes_[i];
      std::optional<uint32_t> awaited;
      facts_[i].bytes = IsStorable(node) ? BytesOf(node) : -1;
      facts_[i].is_pending = IsPending(node);
      const absl::Span<Node* const> operands = node.operands();
      for (size_t k = 0; k < operands.size(); ++k) {
        const Node* operand = operands[k];
        if (!nodes_.Contains(operand) || IsOld(*operand) != IsOld(node)) continue;
        if (Waits(node, k)) awaited = std::max(awaited.value_or(0), operand->visit_index);
        // A broadcast is not worth storing.
        while (operand->op == Op::kCopy && operand->mode == 0 &&
               nodes_.Contains(operand->inline_operands[0]))
          operand = operand->inline_operands[0];
        facts_[operand->visit_index].last = i;
      }
      finder.Add(i, awaited);
    }
    for (const Node* end : ends) facts_[end->visit_index].last = nodes_.size();
    for (uint32_t i = 0; i < nodes_.size(); ++i) {
      const int64_t bytes = facts_[i].bytes;
      finder.AddLifetime(i, facts_[i].last, bytes < 0 ? std::nullopt : std::optional(bytes));
    }
    return std::move(finder).Find(options_.is_complete);
  }

  // Whether it needs a launch after that of operand `k`.
  static bool Waits(const Node& node, size_t k) {
    const Node& operand = *node.operands()[k];
    if (!IsPending(operand)) return false;
    if (k == 0 && Has(node.op, kReadsArray)) return true;
    const bool adds_on = k == 0 && IsScatter(node.op) && node.mode != 0;
    return Has(operand.op, kNeedsAllLanes) ||
           (operand.is_version && operand.length == 0 && !adds_on);
  }

  void Store(uint32_t begin, uint32_t end, std::vector<Var>& values) {
    int64_t spare_bytes = 0;
    for (uint32_t i = begin; i < end; ++i) {
      const int64_t bytes = facts_[i].is_pending ? facts_[i].bytes : 0;
      spare_bytes += facts_[i].last >= end ? bytes : facts_[i].is_small ? -bytes : 0;
    }
    for (uint32_t i = begin; i < end; ++i) {
      const bool is_wanted = facts_[i].last >= end || (facts_[i].is_small && spare_bytes >= 0);
      if (is_wanted && facts_[i].is_pending) values.emplace_back() = graph_.Share(nodes_[i]);
    }
  }

  // For the time when the nodes before `first` will have been evaluated.
  void CountStages(uint32_t first) {
    for (uint32_t i = 0; i < first; ++i) {
      if (facts_[i].last >= first) nodes_[i]->stages.store(0, std::memory_order_relaxed);
    }
    for (uint32_t i = first; i < nodes_.size(); ++i) graph_.CountStages(*nodes_[i]);
    // Below the next limit, even if nothing could be cut off.
    const uint8_t base = options_.is_complete ? 0 : kContinued;
    for (uint32_t i = first; i < nodes_.size(); ++i) {
      if (!IsPending(*nodes_[i])) continue;
      const int stages = nodes_[i]->stages.load(std::memory_order_relaxed) % kContinued;
      nodes_[i]->stages.store(base + std::min(stages, kMostStages / 4), std::memory_order_relaxed);
    }
  }

  Graph& graph_;
  PieceOptions options_;
  NodeList nodes_;
  std::vector<std::pair<uint64_t, Node*>> ids_;
  std::vector<Facts> facts_;
};

}  // namespace

void EvalInPieces(absl::Span<const Var> vars, PieceOptions options) {
  if (PerThread<ThreadState>::Get().is_off) return;
  std::vector<std::vector<Var>> pieces;
  {
    Graph graph;
    Cutter(graph, options).Run(vars, pieces);
  }
  PerThread<ThreadState>::Get().widest = 0;
  // Each is dropped as soon as it is stored, so that the next may write over it.
  for (std::vector<Var>& piece : pieces) EvalPiece(std::exchange(piece, {}));
}

void EvalNextPiece(std::vector<Var> live, uint64_t first_of_sweep) {
  if (PerThread<ThreadState>::Get().is_off) return;
  std::erase_if(live, [](const Var& var) {
    return var.is_abstract() || Scope::BodyOf(var.scope()) != nullptr;
  });
  // What the piece reads of the primal may not have been evaluated in pieces yet.
  const auto is_far = [](const Var& var) {
    return StagesOf(var) >= kMostStages / 4 ||
           var.node()->depth.load(std::memory_order_relaxed) >= kDeepestPiece;
  };
  if (std::ranges::any_of(live, is_far))
    EvalInPieces(live, {.is_complete = true, .first_of_sweep = first_of_sweep});
  EvalPiece(live);
}

void NoteResult(const Var& var) {
  ThreadState& state = PerThread<ThreadState>::Get();
  state.widest = std::max(state.widest, var.free_width());
  // A recording must not meet the pending values of other code.
  if (var.free_width() > state.widest / kSmallShare || var.scope() != nullptr ||
      var.is_abstract() || trace_state.observer != nullptr) {
    return;
  }
  if (state.noted.size() == kMostNoted) state.noted.clear();
  state.noted.emplace_back(var.node(), var.id());
}

WholeGraphs::WholeGraphs() : saved_(std::exchange(PerThread<ThreadState>::Get().is_off, true)) {}
WholeGraphs::~WholeGraphs() { PerThread<ThreadState>::Get().is_off = saved_; }

}  // namespace tracejit::runtime
