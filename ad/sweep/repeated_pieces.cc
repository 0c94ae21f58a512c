#include "ad/sweep/repeated_pieces.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ir/base/origin.h"
#include "ir/base/prefetch.h"
#include "ir/base/trace_state.h"
#include "ir/schedule/iterate.h"
#include "ir/trace/signature.h"

namespace tracejit::ad {
namespace {

using Kind = Operation::Kind;

// Less is traced as quickly as a procedure is called.
constexpr EntryId kFewestEntries = 6;
constexpr size_t kFewestSteps = 48;
constexpr size_t kMostFormulaNodes = 256;
constexpr size_t kMostNodesForEntry = 8;
// A procedure copies an array before it scatters into it. So much takes far less than tracing.
constexpr size_t kMostCopiedBytesForStep = 512;
constexpr size_t kMostKeys = 256;
constexpr int kMostPatience = 256;
constexpr int kPatienceForReplay = 4;
constexpr uint32_t kNone = ~uint32_t{0};

// Frozen functions and profiles need to see each operation.
bool IsPlainTracing() {
  return trace_state.scope == nullptr && trace_state.mask == nullptr &&
         trace_state.observer == nullptr && trace_state.run_observer == nullptr && !NotesOrigins();
}

template <typename AnyAdjoint>
auto& SumOf(AnyAdjoint& adjoint, size_t k) {
  return k == 0 ? adjoint.dense : adjoint.unreduced[k - 1];
}

size_t CopiedBytes(const Procedure& procedure) {
  const Program& body = procedure.body;
  size_t bytes = 0;
  for (StepId id = 0; id < body.size(); ++id) {
    if (!Has(body[id].op, kWritesArray)) continue;
    const Step& target = body[body.operands(id)[0]];
    if (target.op == Op::kData)
      bytes += procedure.bindings.widths[target.width_class] * SizeOf(target.type);
  }
  return bytes;
}

}  // namespace

bool RepeatedPieces::DescribeArray(EntryId id) {
  const TapeNode& node = slice_[id].node();
  key_.push_back(static_cast<uint32_t>(node.type()) << 8 | static_cast<uint32_t>(node.backend()));
  key_.push_back(node.free_width());
  return node.scope() == nullptr && node.length() == 0 && slice_[id].kind != Kind::kParameter;
}

bool RepeatedPieces::DescribeOperation(const Entry& entry) {
  const Operation& operation = *entry.operation;
  key_.push_back(entry.sources.size() << 16 | static_cast<uint32_t>(entry.kind) << 8 |
                 static_cast<uint32_t>(operation.op));
  if (entry.kind == Kind::kRule) {
    const std::optional<uint32_t> rule = rules_.Of(*RuleOf(operation));
    if (!rule) return false;
    key_.push_back(*rule);
  } else if (entry.kind != Kind::kElementwise) {
    return false;
  }
  roots_.push_back(operation.result.node());
  for (size_t i = 0; i < entry.sources.size(); ++i) {
    roots_.push_back(operation.operands[i].var.node());
    const EntryId source = entry.sources[i];
    if (source == kNoEntry || !wanted_[source]) {
      key_.push_back(kNone);
    } else if (source >= begin_) {
      key_.push_back(source - begin_);
    } else {
      const auto [position, is_new] = earlier_.try_emplace(source, touched_.size());
      key_.push_back(end_ - begin_ + position->second);
      if (is_new && !(DescribeArray(source) && DescribeAdjoint(source))) return false;
    }
  }
  return true;
}

bool RepeatedPieces::DescribeAdjoint(EntryId id) {
  Adjoint& adjoint = adjoints_[id];
  touched_.push_back(id);
  key_.push_back(adjoint.unreduced.size());
  key_.push_back(adjoint.accumulators.size());
  auto& counts = counts_.emplace_back();
  if (id < begin_ || !slice_[id].has_source_in(wanted_)) {
    for (size_t k = 0; k <= adjoint.unreduced.size(); ++k)
      counts.push_back(SumOf(adjoint, k).count());
  } else {
    // The piece takes this adjoint, so only the key can tell where its blocks end.
    for (size_t k = 0; k <= adjoint.unreduced.size(); ++k)
      key_.push_back(SumOf(adjoint, k).count());
  }
  bool is_plain = true;
  adjoint.ForEachPart([&](const Value& part) {
    roots_.push_back(part.var().node());
    is_plain &= part.tape() == nullptr;
  });
  return is_plain;
}

bool RepeatedPieces::Describe(EntryId begin, EntryId end,
                              absl::FunctionRef<bool(EntryId)> is_kept) {
  begin_ = begin;
  end_ = end;
  key_.assign(1, end - begin);
  roots_.clear();
  touched_.clear();
  earlier_.clear();
  counts_.clear();
  for (EntryId id = begin; id < end; ++id) {
    if (id + kLookAhead < end) Prefetch(&slice_[id + kLookAhead].node());
    const bool passes_on = slice_[id].has_source_in(wanted_);
    const bool is_touched = !passes_on || !adjoints_.is_empty(id);
    key_.push_back((passes_on ? 2 : 0) | (is_touched ? 1 : 0));
    if (!DescribeArray(id) || (is_touched && !DescribeAdjoint(id)) ||
        (passes_on && (is_kept(id) || !DescribeOperation(slice_[id])))) {
      return false;
    }
  }
  return trace::AppendSignature(roots_, kMostFormulaNodes + kMostNodesForEntry * (end - begin),
                                key_, leaves_);
}

uint32_t RepeatedPieces::CountBefore(size_t i, size_t k) const {
  return k < counts_[i].size() ? counts_[i][k] : 0;
}

std::unique_ptr<RepeatedPieces::Effect> RepeatedPieces::CaptureEffect() const {
  auto effect = std::make_unique<Effect>();
  absl::flat_hash_map<const Node*, uint32_t> numbers;
  for (uint32_t i = 0; i < leaves_.size(); ++i) numbers[leaves_[i].node()] = i;
  std::vector<Var> pending;
  for (const bool literals : {true, false}) {
    for (const EntryId id : touched_) {
      adjoints_[id].ForEachPart([&](const Value& part) {
        if (part && part.var().is_literal() == literals &&
            numbers.try_emplace(part.var().node(), numbers.size()).second) {
          (literals ? effect->literals : pending).push_back(part.var());
        }
      });
    }
  }
  for (size_t i = 0; i < touched_.size(); ++i) {
    Adjoint& adjoint = effect->adjoints.emplace_back(adjoints_[touched_[i]]);
    adjoint.ForEachPart([&](Value& part) {
      effect->parts.push_back(part ? numbers.at(part.var().node()) : kNone);
      part = {};
    });
    for (size_t k = 0; k <= adjoint.unreduced.size(); ++k) {
      TermSum& sum = SumOf(adjoint, k);
      // A step may also have taken a sum, to scatter into it.
      if (sum.count() < CountBefore(i, k)) return nullptr;
      sum.set_count(sum.count() - CountBefore(i, k));
    }
  }
  if (pending.empty()) return nullptr;

  std::vector<Var> operands;
  effect->code = std::make_shared<Iteration>(schedule::CaptureOnce(pending, operands));
  for (const Var& operand : operands) {
    const auto leaf = numbers.find(operand.node());
    if (leaf == numbers.end() || leaf->second >= leaves_.size()) return nullptr;
    effect->operands.push_back(leaf->second);
  }
  const Procedure& procedure = effect->code->procedure;
  const size_t steps = procedure.body.size();
  if (steps < kFewestSteps || CopiedBytes(procedure) > kMostCopiedBytesForStep * steps)
    return nullptr;
  return effect;
}

bool RepeatedPieces::Apply(const Effect& effect) {
  std::vector<Adjoint> adjoints = effect.adjoints;
  for (size_t i = 0; i < adjoints.size(); ++i) {
    for (size_t k = 0; k <= adjoints[i].unreduced.size(); ++k) {
      TermSum& sum = SumOf(adjoints[i], k);
      sum.set_count(CountBefore(i, k) + sum.count());
      if (!TermSum::IsOneBlock(CountBefore(i, k), sum.count())) return false;
    }
  }
  std::vector<Var> operands;
  operands.reserve(effect.operands.size());
  for (const uint32_t leaf : effect.operands) operands.push_back(leaves_[leaf]);
  std::vector<Var> values = std::exchange(leaves_, {});
  values.insert(values.end(), effect.literals.begin(), effect.literals.end());
  for (Var& result : schedule::RecordIteration(effect.code, operands))
    values.push_back(std::move(result));

  auto number = effect.parts.begin();
  for (size_t i = 0; i < adjoints.size(); ++i) {
    adjoints[i].ForEachPart([&](Value& part) {
      if (*number != kNone) part = values[*number];
      ++number;
    });
    adjoints[i].has_changed = adjoints_[touched_[i]].has_changed;
    adjoints_[touched_[i]] = std::move(adjoints[i]);
  }
  return true;
}

bool RepeatedPieces::Replay(EntryId begin, EntryId end, absl::FunctionRef<bool(EntryId)> is_kept) {
  if (patience_ == 0 || end - begin < kFewestEntries || !IsPlainTracing()) return false;
  --patience_;
  if (known_.size() == kMostKeys) known_.clear();
  if (Describe(begin, end, is_kept)) {
    const auto [entry, is_new] = known_.try_emplace(key_);
    Known& known = entry->second;
    if (known.effect != nullptr && Apply(*known.effect)) {
      patience_ = std::min(patience_ + 1 + kPatienceForReplay, kMostPatience);
      return true;
    }
    if (!is_new && known.effect == nullptr && !known.is_refused) {
      learning_ = &known;
      return false;
    }
  }
  leaves_.clear();
  return false;
}

void RepeatedPieces::Learn() {
  Known* known = std::exchange(learning_, nullptr);
  if (known == nullptr) return;
  std::unique_ptr<Effect> effect = CaptureEffect();
  known->is_refused = effect == nullptr;
  // What was traced at the end of a block does not fit other steps, and Apply says so.
  if (effect != nullptr && Apply(*effect)) known->effect = std::move(effect);
  leaves_.clear();
}

}  // namespace tracejit::ad
