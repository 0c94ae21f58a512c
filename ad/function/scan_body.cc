#include "ad/function/scan_body.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "ad/function/varying_slice.h"
#include "ad/tape/recording.h"
#include "ir/schedule/iterate.h"
#include "ir/trace/placeholder.h"

namespace tracejit::ad {
namespace {

Value PlaceholderFor(const Value& like, uint32_t width, bool may_get_one) {
  Var placeholder = trace::Placeholder(like.backend(), like.type(), width);
  const bool is_recorded = RecordingScope::Records(like.tape());
  may_get_one &= IsFloat(like.type()) && !RecordingScope::AllSuspended();
  if (!is_recorded && !may_get_one) return placeholder;
  Value value = TapeNode::Make(std::move(placeholder), nullptr, {},
                               /*is_tentative=*/!is_recorded || like.tape()->is_tentative());
  RecordingScope::Admit(value.tape());
  return value;
}

Slice SliceOf(const ScanBody& body) {
  std::vector<TapeNode*> ends;
  for (const std::vector<Edge>* results : {&body.next, &body.outputs}) {
    for (const Edge& result : *results) ends.push_back(result.node());
  }
  return VaryingSlice(ends, [&](const TapeNode& node) { return node.id() >= body.first_node; });
}

// Spreads `from` through the entries into `to`, and the first `carries` of `to` back into `from`.
std::vector<bool> Spread(size_t size, size_t carries, const std::vector<EntryId>& from_ids,
                         std::vector<bool>& from, const std::vector<EntryId>& to_ids,
                         std::vector<bool>& to,
                         absl::FunctionRef<void(std::vector<bool>&)> spread) {
  std::vector<bool> entries(size);
  to.assign(to_ids.size(), false);
  for (bool changed = true; std::exchange(changed, false);) {
    for (size_t i = 0; i < from.size(); ++i) {
      if (from[i] && from_ids[i] != kNoEntry) entries[from_ids[i]] = true;
    }
    spread(entries);
    for (size_t i = 0; i < to.size(); ++i) {
      to[i] = to_ids[i] != kNoEntry && entries[to_ids[i]];
      if (i >= carries) continue;
      changed |= to[i] && !from[i];
      to[i] = from[i] = to[i] || from[i];
    }
  }
  return entries;
}

}  // namespace

Value ScanBody::AddCarry(const Value& initial, bool may_get_one) {
  Value carry = PlaceholderFor(initial, initial.width(), may_get_one);
  carries.emplace_back(carry);
  return carry;
}

Value ScanBody::AddRow(const Value& array, uint32_t width) {
  Value row = PlaceholderFor(array, width, /*may_get_one=*/false);
  rows.emplace_back(row);
  return row;
}

ScanFlow::ScanFlow(const ScanBody& body)
    : slice_(SliceOf(body)),
      carry_count_(body.carries.size()),
      parameter_count_(carry_count_ + body.rows.size()) {
  for (const std::vector<Edge>* parameters : {&body.carries, &body.rows}) {
    for (const Edge& parameter : *parameters) inputs_.push_back(slice_.Find(parameter.node()));
  }
  for (const std::vector<Edge>* results : {&body.next, &body.outputs}) {
    for (const Edge& result : *results) results_.push_back(slice_.Find(result.node()));
  }
  for (EntryId id = 0; id < slice_.size(); ++id) {
    if (slice_[id].is_boundary) inputs_.push_back(id);
  }
}

std::vector<Value> ScanFlow::Captures() const {
  std::vector<Value> captures;
  for (size_t i = parameter_count_; i < inputs_.size(); ++i) {
    TapeNode& node = slice_[inputs_[i]].node();
    captures.emplace_back(node.Zeros(), &node);
  }
  return captures;
}

void ScanFlow::VisitReferences(ReferenceVisitor& visitor) const {
  for (EntryId id = 0; id < slice_.size(); ++id) {
    visitor.VisitNode(slice_[id].self.node());
    visitor.VisitOperation(*slice_[id].operation);
  }
}

ScanFlow::Reach ScanFlow::From(std::vector<bool> inputs) const {
  Reach reach = {std::move(inputs), {}, {}};
  reach.entries =
      Spread(slice_.size(), carry_count_, inputs_, reach.inputs, results_, reach.results,
             [&](std::vector<bool>& entries) { slice_.SpreadForward(entries); });
  return reach;
}

ScanFlow::Reach ScanFlow::To(std::vector<bool> results) const {
  Reach reach = {{}, {}, std::move(results)};
  reach.entries =
      Spread(slice_.size(), carry_count_, results_, reach.results, inputs_, reach.inputs,
             [&](std::vector<bool>& entries) { slice_.SpreadBackward(entries); });
  return reach;
}

std::vector<bool> ScanFlow::Residuals(const ScanBody& body) const {
  std::vector<Var> kept;
  bool has_hidden = false;
  for (EntryId id = 0; id < slice_.size(); ++id) {
    const Operation& operation = *slice_[id].operation;
    if (operation.result) kept.push_back(operation.result);
    for (const Edge& operand : operation.operands) {
      if (operand.var) kept.push_back(operand.var);
    }
    has_hidden |= dynamic_cast<const ReferenceHolder*>(operation.rule.get()) != nullptr;
  }
  std::vector<Var> carries;
  carries.reserve(body.carries.size());
  for (const Edge& carry : body.carries) carries.push_back(carry.var);
  std::vector<bool> residuals = schedule::UsedBy(kept, carries);
  for (size_t i = 0; i < residuals.size(); ++i) {
    residuals[i] = (residuals[i] || has_hidden) && !body.IsConstant(i);
  }
  return residuals;
}

}  // namespace tracejit::ad
