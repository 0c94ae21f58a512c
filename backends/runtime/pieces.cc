#include "backends/runtime/pieces.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "backends/runtime/eval.h"
#include "ir/base/sort_by_id.h"
#include "ir/registry/graph.h"
#include "ir/registry/hints.h"
#include "ir/registry/scope.h"

namespace tracejit::runtime {
namespace {

// A unit of work is a stage, or so many nodes.
constexpr size_t kUnitNodes = 4096;
// A piece has at most so many units.
constexpr size_t kMostUnits = 6;
// What cannot be stored counts as so many bytes, so that no cut passes through it.
constexpr int64_t kUnstorableBytes = int64_t{1} << 40;
// A result is small if it has at most this share of the widest one's lanes.
constexpr uint32_t kSmallShare = 8;
constexpr size_t kMostNoted = size_t{1} << 14;

struct ThreadState {
  bool is_off = false;
  uint32_t widest = 0;
  // With their ids. They hold nothing, and the memory of a node is never returned.
  std::vector<std::pair<Node*, uint64_t>> noted;
};
thread_local ThreadState thread_state;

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
    const std::vector<Node*> ends = nodes_;
    Collect(0);
    const std::vector<Node*> small = SmallResults();
    SortById(ids_);
    for (uint32_t i = 0; i < nodes_.size(); ++i) (nodes_[i] = ids_[i].second)->visit_index = i;
    FindLifetimes(ends);
    for (const Node* node : small) facts_[node->visit_index].is_small = true;

    const std::vector<uint32_t> cuts = ChooseCuts();
    uint32_t begin = 0;
    for (const uint32_t end : cuts) Store(std::exchange(begin, end), end, pieces.emplace_back());
    CountStages(begin);
  }

 private:
  struct Facts {
    uint32_t last = 0;  // The node until which it is live.
    bool is_small = false;
  };

  // Node::visit is not free for use, so the list itself confirms the index.
  bool Contains(const Node* node) const {
    return node->visit_index < nodes_.size() && nodes_[node->visit_index] == node;
  }

  bool IsOld(const Node& node) const { return node.id < options_.first_of_sweep; }

  void Reach(Node* node) {
    if (IsShortFormula(*node) || node->op == Op::kArgument || Contains(node)) return;
    node->visit_index = static_cast<uint32_t>(nodes_.size());
    nodes_.push_back(node);
    ids_.emplace_back(node->id, node);
  }

  void Collect(size_t first) {
    for (size_t i = first; i < nodes_.size(); ++i) {
      for (Node* operand : nodes_[i]->operands()) {
        const bool is_done = !IsPending(*operand) || IsResidual(*operand);
        if (!is_done || !IsOld(*operand) || IsOld(*nodes_[i])) Reach(operand);
      }
    }
  }

  std::vector<Node*> SmallResults() {
    if (thread_state.noted.empty()) return {};
    uint64_t oldest = ~uint64_t{0};
    for (const Node* node : nodes_) {
      if (IsPending(*node) && !IsResidual(*node)) oldest = std::min(oldest, node->id);
    }
    std::erase_if(thread_state.noted, [&](const auto& entry) {
      const auto [node, id] = entry;
      return node->id != id || id < oldest || !IsPending(*node) || node->handles.load() == 0;
    });
    std::vector<Node*> small;
    const size_t first = nodes_.size();
    for (const auto& [node, id] : thread_state.noted) {
      Reach(node);
      if (Contains(node)) small.push_back(node);
    }
    Collect(first);
    return small;
  }

  void FindLifetimes(const std::vector<Node*>& ends) {
    facts_.resize(nodes_.size());
    uint32_t unit = 0;
    for (uint32_t i = 0; i < nodes_.size(); ++i) {
      const Node& node = *nodes_[i];
      bool starts_unit = i - unit >= kUnitNodes;
      const absl::Span<Node* const> operands = node.operands();
      for (size_t k = 0; k < operands.size(); ++k) {
        const Node* operand = operands[k];
        if (!Contains(operand) || IsOld(*operand) != IsOld(node)) continue;
        starts_unit |= operand->visit_index >= unit && Waits(node, k);
        // A broadcast is not worth storing.
        while (operand->op == Op::kCopy && operand->mode == 0 &&
               Contains(operand->inline_operands[0]))
          operand = operand->inline_operands[0];
        facts_[operand->visit_index].last = i;
      }
      if (starts_unit) units_.push_back(unit = i);
    }
    for (const Node* end : ends) facts_[end->visit_index].last = nodes_.size();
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

  // Each piece ends before such a node.
  std::vector<uint32_t> ChooseCuts() {
    std::vector<int64_t> live(nodes_.size() + 2);
    for (uint32_t i = 0; i < nodes_.size(); ++i) {
      if (facts_[i].last <= i) continue;
      const int64_t bytes = IsStorable(*nodes_[i]) ? BytesOf(*nodes_[i]) : kUnstorableBytes;
      live[i + 1] += bytes;
      live[facts_[i].last + 1] -= bytes;
    }
    for (size_t i = 1; i < live.size(); ++i) live[i] += live[i - 1];

    std::vector<uint32_t> cuts;
    // Near the end, what is live is not known, or there is nothing left to cut off.
    const size_t margin = options_.is_complete ? 1 : kMostUnits + 2;
    for (size_t unit = 0; unit + margin < units_.size();) {
      const uint32_t end = units_[std::min(unit + kMostUnits, units_.size() - 1)];
      const auto least = std::min_element(live.begin() + units_[unit] + 1, live.begin() + end + 1);
      const auto cut = static_cast<uint32_t>(least - live.begin());
      if (*least < kUnstorableBytes) cuts.push_back(cut);
      while (unit < units_.size() && units_[unit] < cut) ++unit;
    }
    return cuts;
  }

  void Store(uint32_t begin, uint32_t end, std::vector<Var>& values) {
    int64_t spare_bytes = 0;
    for (uint32_t i = begin; i < end; ++i) {
      const int64_t bytes = IsPending(*nodes_[i]) ? BytesOf(*nodes_[i]) : 0;
      spare_bytes += facts_[i].last >= end ? bytes : facts_[i].is_small ? -bytes : 0;
    }
    for (uint32_t i = begin; i < end; ++i) {
      const bool is_wanted = facts_[i].last >= end || (facts_[i].is_small && spare_bytes >= 0);
      if (is_wanted && IsPending(*nodes_[i])) values.emplace_back() = graph_.Share(nodes_[i]);
    }
  }

  // For the time when the nodes before `first` will have been evaluated.
  void CountStages(uint32_t first) {
    for (uint32_t i = 0; i < nodes_.size(); ++i) {
      Node& node = *nodes_[i];
      if (i < first || !IsPending(node)) {
        node.stages.store(0, std::memory_order_relaxed);
        continue;
      }
      graph_.CountStages(node);
    }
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
  std::vector<Node*> nodes_;
  std::vector<std::pair<uint64_t, Node*>> ids_;
  std::vector<Facts> facts_;
  std::vector<uint32_t> units_;  // The first node of each unit but the first.
};

}  // namespace

void EvalInPieces(absl::Span<const Var> vars, PieceOptions options) {
  if (thread_state.is_off) return;
  std::vector<std::vector<Var>> pieces;
  {
    Graph graph;
    Cutter(graph, options).Run(vars, pieces);
  }
  thread_state.widest = 0;
  // Each is dropped as soon as it is stored, so that the next may write over it.
  for (std::vector<Var>& piece : pieces) EvalPiece(std::exchange(piece, {}));
}

void NoteResult(const Var& var) {
  ThreadState& state = thread_state;
  state.widest = std::max(state.widest, var.free_width());
  // A recording must not meet the pending values of other code.
  if (var.free_width() > state.widest / kSmallShare || var.scope() != nullptr ||
      var.is_abstract() || trace_state.observer != nullptr) {
    return;
  }
  if (state.noted.size() == kMostNoted) state.noted.clear();
  state.noted.emplace_back(var.node(), var.id());
}

WholeGraphs::WholeGraphs() : saved_(std::exchange(thread_state.is_off, true)) {}
WholeGraphs::~WholeGraphs() { thread_state.is_off = saved_; }

}  // namespace tracejit::runtime
