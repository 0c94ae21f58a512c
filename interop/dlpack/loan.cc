#include "interop/dlpack/loan.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ad/tape/tape.h"
#include "backends/runtime/transfer.h"
#include "ir/registry/graph.h"

namespace tracejit::interop {
namespace {

// Appends a copy of each Var on the tape behind `holders`. Returns false if anything else refers to
// that part of the tape.
bool CopyTapeVars(absl::Span<const ad::Value* const> holders, uint64_t first_id,
                  std::vector<Var>& vars) {
  absl::flat_hash_map<const ad::TapeNode*, uint32_t> references;
  std::vector<const ad::TapeNode*> unvisited;
  const auto reach = [&](const ad::TapeNode* node) {
    if (node != nullptr && node->id() >= first_id && references[node]++ == 0) {
      unvisited.push_back(node);
    }
  };
  const ad::TapeLock lock;
  for (const ad::Value* holder : holders) reach(holder->tape());
  while (!unvisited.empty()) {
    const ad::Operation& operation = unvisited.back()->operation(lock);
    unvisited.pop_back();
    if (operation.result) vars.push_back(operation.result);
    for (const ad::Edge& edge : operation.operands) {
      if (edge.var) vars.push_back(edge.var);
      reach(edge.node());
    }
  }
  return std::all_of(references.begin(), references.end(),
                     [](const auto& entry) { return entry.first->use_count() == entry.second; });
}

// Finds the nodes that something reaches other than through the handles that it is told of.
class Census {
 public:
  // Older nodes than `first_id` are ignored.
  explicit Census(uint64_t first_id) : first_id_(first_id) {}

  void Count(const Node* node, uint32_t references) {
    if (node->id < first_id_) return;
    const auto [entry, is_new] = entries_.try_emplace(node);
    entry->second.references += references;
    if (is_new) unvisited_.push_back(node);
  }

  void Finish(const Graph& /*lock*/) {
    ForEachOperandOfUnvisited([this](const Node* operand) { Count(operand, 1); });
    for (const auto& [node, entry] : entries_) {
      if (node->handles.load() + node->uses > entry.references) Expose(node);
    }
    ForEachOperandOfUnvisited([this](const Node* operand) { Expose(operand); });
  }

  bool IsExposed(const Node* node) const { return entries_.at(node).exposed; }

 private:
  struct Entry {
    uint32_t references = 0;
    bool exposed = false;
  };

  void Expose(const Node* node) {
    const auto entry = entries_.find(node);
    if (entry != entries_.end() && !std::exchange(entry->second.exposed, true)) {
      unvisited_.push_back(node);
    }
  }

  template <typename Visit>
  void ForEachOperandOfUnvisited(Visit visit) {
    while (!unvisited_.empty()) {
      const Node* node = unvisited_.back();
      unvisited_.pop_back();
      for (const Node* operand : node->operands()) visit(operand);
    }
  }

  uint64_t first_id_;
  absl::flat_hash_map<const Node*, Entry> entries_;
  std::vector<const Node*> unvisited_;
};

BorrowedBuffer* AsTemporary(Buffer& buffer) {
  auto* borrowed = dynamic_cast<BorrowedBuffer*>(&buffer);
  return borrowed != nullptr && borrowed->is_temporary ? borrowed : nullptr;
}

class CountedView final : public Buffer {
 public:
  explicit CountedView(BorrowedBuffer* shown)
      : Buffer(shown->data(), shown->size(), Origin::kBorrowed), shown_(shown) {
    ++shown_->views;
  }
  ~CountedView() override { --shown_->views; }

 private:
  Ref<BorrowedBuffer> shown_;
};

}  // namespace

Ref<BorrowedBuffer> MakeTemporary(const Var& loan) {
  const Graph lock;
  Ref<BorrowedBuffer> buffer(static_cast<BorrowedBuffer*>(loan.node()->buffer));
  buffer->is_temporary = true;
  return buffer;
}

Ref<Buffer> ViewOf(const Var& var) {
  Ref<Buffer> buffer = runtime::BufferOf(var);
  if (BorrowedBuffer* borrowed = AsTemporary(*buffer)) return MakeRef<CountedView>(borrowed);
  return buffer;
}

Ref<Buffer> LastingBufferOf(const Var& var) {
  Ref<Buffer> buffer = runtime::BufferOf(var);
  if (AsTemporary(*buffer) == nullptr) return buffer;
  // The argument of a branch only stands for the loan.
  if (var.scope() != nullptr) return runtime::CopyOf(var);
  EndLoan(var);
  return runtime::BufferOf(var);
}

void EndLoan(const Var& loan) {
  Ref<Buffer> buffer = runtime::CopyOf(loan);
  const Graph lock;  // Released first, and then the foreign buffer.
  buffer = Ref<Buffer>::Adopt(std::exchange(loan.node()->buffer, buffer.Leak()));
}

void EndEscapedLoans(absl::Span<const Var> loans, absl::Span<const ad::Value* const> holders,
                     uint64_t first_tape_id) {
  if (loans.empty()) return;
  std::vector<Var> tape_vars;
  const bool tape_is_private = CopyTapeVars(holders, first_tape_id, tape_vars);

  uint64_t first_id = loans[0].id();
  for (const Var& loan : loans) first_id = std::min(first_id, loan.id());
  Census census(first_id);
  for (const Var& loan : loans) census.Count(loan.node(), 1);
  for (const ad::Value* holder : holders) census.Count(holder->var().node(), 1);
  // The copy is counted in any case, and the tape's own handle if nobody else can use it.
  for (const Var& var : tape_vars) census.Count(var.node(), tape_is_private ? 2 : 1);
  census.Finish(Graph());

  for (const Var& loan : loans) {
    if (census.IsExposed(loan.node())) EndLoan(loan);
  }
}

}  // namespace tracejit::interop
