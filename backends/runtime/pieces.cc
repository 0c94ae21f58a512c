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

// With their ids. They hold nothing, and the memory of a node is never returned.
using Noted = std::vector<std::pair<Node*, uint64_t>>;

struct ThreadState {
  bool is_off = false;
  uint32_t widest = 0;
  Noted small;
  Noted nearly_due;
};

void Note(Noted& noted, const Var& var) {
  if (noted.size() == kMostNoted) noted.clear();
  noted.emplace_back(var.node(), var.id());
}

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
    if (begin < nodes_.size()) CountStagesBeside(nodes_[begin]->id);
  }

 private:
  struct Facts {
    int64_t bytes = 0;    // Negative if it cannot be stored.
    uint32_t last = 0;    // The node until which it is live.
    uint32_t source = 0;  // The node that is stored in its place, which is mostly itself.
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
    if (PerThread<ThreadState>::Get().small.empty()) return {};
    uint64_t oldest = ~uint64_t{0};
    for (const Node* node : nodes_) {
      if (IsPending(*node) && !IsResidual(*node)) oldest = std::min(oldest, node->id);
    }
    std::erase_if(PerThread<ThreadState>::Get().small, [&](const auto& entry) {
      const auto [node, id] = entry;
      return node->id != id || id < oldest || !IsPending(*node) || node->handles.load() == 0;
    });
    std::vector<Node*> small;
    const size_t first = nodes_.size();
    for (const auto& [node, id] : PerThread<ThreadState>::Get().small) {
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
      finder.Add(i);
      facts_[i].bytes = IsStorable(node) ? BytesOf(node) : -1;
      facts_[i].is_pending = IsPending(node);
      const absl::Span<Node* const> operands = node.operands();
      for (size_t k = 0; k < operands.size(); ++k) {
        const Node* operand = operands[k];
        if (!nodes_.Contains(operand) || IsOld(*operand) != IsOld(node)) continue;
        finder.AddOperand(i, operand->visit_index, Waits(node, k));
        facts_[facts_[operand->visit_index].source].last = i;
      }
      facts_[i].source = SourceOf(node);
    }
    for (const Node* end : ends) facts_[facts_[end->visit_index].source].last = nodes_.size();
    for (uint32_t i = 0; i < nodes_.size(); ++i) {
      const int64_t bytes = facts_[i].bytes;
      finder.AddLifetime(i, facts_[i].last, bytes < 0 ? std::nullopt : std::optional(bytes));
    }
    return std::move(finder).Find(options_.is_complete);
  }

  // A broadcast is not worth storing, nor is an array that is only shifted (ir/trace/stencil.h).
  uint32_t SourceOf(const Node& node) const {
    const uint32_t self = node.visit_index;
    const absl::Span<Node* const> operands = node.operands();
    const auto source = [&](size_t k) {
      const bool is_known = nodes_.Contains(operands[k]) && IsOld(*operands[k]) == IsOld(node);
      return is_known ? facts_[operands[k]->visit_index].source : self;
    };
    switch (node.op) {
      case Op::kCopy: return node.mode == 0 ? source(0) : self;
      case Op::kBitcast: return source(0);
      case Op::kOr: return source(0) == source(1) ? source(0) : self;
      case Op::kGather:
        // A shift of a shift is stored, so that no chain of them stays pending.
        return operands[0]->width == node.width && IsShortFormula(*operands[1]) &&
                       IsShortFormula(*operands[2]) && source(0) == operands[0]->visit_index
                   ? source(0)
                   : self;
      default: return self;
    }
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
      if (facts_[i].last >= first || facts_[i].source != i)
        nodes_[i]->stages.store(0, std::memory_order_relaxed);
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

  // Other results of the newest steps still count the stages that have been cut off. They would
  // pass that count on to each later step, and so make every step look for cuts.
  void CountStagesBeside(uint64_t first_id) {
    const auto reach = [&](Node* node) {
      if (node->id >= first_id && node->stages.load(std::memory_order_relaxed) != 0) Reach(node);
    };
    ids_.clear();
    Noted& noted = PerThread<ThreadState>::Get().nearly_due;
    for (const auto& [node, id] : noted) {
      if (node->id == id && node->handles.load() != 0) reach(node);
    }
    noted.clear();
    for (size_t i = 0; i < ids_.size(); ++i)
      std::ranges::for_each(ids_[i].second->operands(), reach);
    SortById(ids_);
    for (const auto& [id, node] : ids_) graph_.CountStages(*node);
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
  if (StagesOf(var) % kContinued >= kMostStages * 3 / 4) Note(state.nearly_due, var);
  state.widest = std::max(state.widest, var.free_width());
  // A recording must not meet the pending values of other code.
  if (var.free_width() > state.widest / kSmallShare || var.scope() != nullptr ||
      var.is_abstract() || trace_state.observer != nullptr) {
    return;
  }
  Note(state.small, var);
}

WholeGraphs::WholeGraphs() : saved_(std::exchange(PerThread<ThreadState>::Get().is_off, true)) {}
WholeGraphs::~WholeGraphs() { PerThread<ThreadState>::Get().is_off = saved_; }

}  // namespace tracejit::runtime
