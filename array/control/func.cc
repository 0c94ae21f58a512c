// The problem: a trace must hold for other arguments, but tracing folds literals, numbers equal
// values alike, and looks into pending arrays.
//
// The method: while the function runs, each argument holds an opaque copy, so that all which
// depends on it can be told from what was captured. An argument that is needed as a whole array, as
// by a gather, counts as captured too, and must be the same in later calls.

#include "array/control/func.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ad/function/call.h"
#include "ad/function/outline.h"
#include "ad/function/region.h"
#include "ad/sweep/gradient.h"
#include "ad/sweep/isolation.h"
#include "ad/tape/recording.h"
#include "array/control/arms.h"
#include "array/control/outlining.h"
#include "backends/runtime/observer.h"
#include "ir/base/origin.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::array {
namespace {

std::vector<Array*> AllLeaves(const Arrays& arrays) {
  std::vector<Array*> leaves;
  for (const ArrayRef& array : arrays)
    ForEachLeaf(*array, [&](Array& leaf) { leaves.push_back(&leaf); });
  return leaves;
}

// Whether a leaf has a value for each lane. The others are known by their identity.
bool IsOfLanes(const Array& leaf) {
  const Var& var = leaf.value.var();
  return leaf.type().is_jit() && var.free_width() != 0 && var.length() == 0 &&
         (!var.node()->is_version || var.scope() == nullptr);
}

const Var* RunningMask() {
  return trace_state.mask == nullptr || trace_state.mask->Is(1) ? nullptr : trace_state.mask;
}

// What the scope of a value decides: whether it can be evaluated, and which loop it belongs to.
uint64_t KindOfScope(const Scope* scope) {
  if (Scope::BodyOf(scope) == nullptr) return scope == nullptr ? 0 : 1;
  return Scope::BodyOf(scope) == Scope::BodyOf(trace_state.scope) ? 2 : 3;
}

void AppendLayout(const Array& array, std::vector<uint64_t>& signature) {
  signature.insert(signature.end(),
                   {std::bit_cast<uintptr_t>(&array.type()), array.size(), array.shape.size()});
  signature.insert(signature.end(), array.shape.begin(), array.shape.end());
  for (const ArrayRef& entry : array.entries) AppendLayout(*entry, signature);
}

// A frozen function must see each width that is read, and a selective scope each node that is made.
bool CanRepeatHere() {
  return trace_state.observer == nullptr && !ad::RecordingScope::IsSelective() &&
         !ad::HasEnqueued();
}

// Notes whether the thread evaluates or reads anything.
struct Evaluations : runtime::Observer {
  void OnRun(const runtime::PlanRun& /*run*/) override { any = true; }
  void OnRead(const Var& /*var*/) override { any = true; }

  bool any = false;
};

// The region of a call, in which changes to the arguments other than writes are taken back.
class ByValue {
 public:
  explicit ByValue(const Arrays& arguments) : arguments_(arguments) {
    for (Array* leaf : AllLeaves(arguments)) region_.Track(*leaf);
    argument_slots_ = region_.changes().size();
  }

  ad::Region& region() { return region_; }

  Arrays Run(const Arm& function) {
    Arrays results = CopyAll(function(arguments_));
    RevertArguments(region_, arguments_, region_.changes().first(argument_slots_));
    return results;
  }

  void Finish(const Arrays& results) {
    isolation_.Finish();
    region_.Commit();
    for (const Array* leaf : AllLeaves(results))
      ad::NoteVersion(leaf->value, region_.SourceOf(leaf->value));
  }

 private:
  const Arrays& arguments_;
  ad::Region region_;
  ad::Isolation isolation_;
  size_t argument_slots_ = 0;
};

}  // namespace

Arrays CallByValue(const Arm& function, const Arrays& arguments) {
  ByValue call(arguments);
  Arrays results = call.Run(function);
  call.Finish(results);
  return results;
}

std::vector<uint64_t> SignatureOf(const Arrays& arguments) {
  const Var* mask = RunningMask();
  std::vector<uint64_t> signature = {trace_state.flags, KindOfScope(trace_state.scope),
                                     ad::RecordingScope::AllSuspended(), NotesOrigins()};
  if (mask != nullptr) {
    signature.insert(signature.end(), {mask->free_width(), static_cast<uint64_t>(mask->backend()),
                                       KindOfScope(mask->scope())});
  }
  for (const ArrayRef& argument : arguments) AppendLayout(*argument, signature);
  absl::flat_hash_map<const void*, uint64_t> numbers;
  const auto number_of = [&](const void* object) {
    return numbers.try_emplace(object, numbers.size()).first->second;
  };
  for (const Array* leaf : AllLeaves(arguments)) {
    const Var& var = leaf->value.var();
    const ad::TapeNode* node = leaf->value.tape();
    const uint64_t identity = IsOfLanes(*leaf) ? 0 : var.is_literal() ? var.literal() : var.id();
    signature.insert(signature.end(),
                     {var.free_width(), identity, !IsOfLanes(*leaf) && var.is_literal(),
                      KindOfScope(var.scope()), number_of(leaf),
                      node == nullptr ? 0 : 2 * number_of(node) + node->is_tentative()});
  }
  return signature;
}

class TracedFunc::Tracer {
 public:
  explicit Tracer(const Arrays& arguments)
      : call_(arguments), leaves_(AllLeaves(arguments)), traced_(ad::TracedCode::Begin()) {
    traced_.may_escape = true;
    for (const Array* leaf : leaves_) values_.push_back(leaf->value);
    for (uint32_t i = 0; i < leaves_.size(); ++i) {
      // A slot may be among the arguments twice.
      if (!IsOfLanes(*leaves_[i]) || leaves_[i]->value != values_[i]) continue;
      ad::Value& value = leaves_[i]->value;
      value = {Enter(value.var(), {Source::Kind::kArgument, i}), value.tape()};
      ad::NoteVersion(value, ad::IdOf(values_[i]));
    }
  }

  Outcome Run(const Arm& function, const Arrays& captures) && {
    Outcome outcome;
    bool has_evaluated = false;
    {
      const Var* running = trace_state.mask;
      const Var mask = RunningMask() != nullptr ? Enter(*running, {Source::Kind::kMask})
                       : running != nullptr     ? *running
                                                : Var();
      const ScopedContext context(trace_state.scope, mask, trace_state.strict);
      Evaluations evaluations;  // NOLINT(misc-const-correctness): the runtime changes it.
      outcome.results = call_.Run(function);
      has_evaluated = evaluations.any;
    }
    ForgetCopiesAsWrites();
    for (Array* leaf : AllLeaves(outcome.results)) {
      ad::CheckUsable(leaf->value);
      const Source source = SourceOf(leaf->value.var().id(), leaf->value);
      const bool is_argument = source.kind == Source::Kind::kArgument;
      if (is_argument) leaf->value = {values_[source.number].var(), leaf->value.tape()};
      trace_.outputs_.push_back(is_argument && leaf->value == values_[source.number]
                                    ? source
                                    : Source{.captured = leaf->value});
      is_repeatable_ &= !is_argument || leaf->value == values_[source.number];
    }
    outcome.is_function = !has_evaluated && Outline(outcome.results);
    if (outcome.is_function && is_repeatable_ && IsApartFrom(captures)) {
      for (const ArrayRef& result : outcome.results) {
        trace_.layouts_.push_back(MapLeaves(*result, result->type(), [](Array& leaf) {
          return trace::LiteralLike(leaf.value.var(), 0);
        }));
      }
      outcome.trace = std::move(trace_);
    }
    call_.Finish(outcome.results);
    return outcome;
  }

 private:
  Var Enter(const Var& outside, Source source) {
    Var inside = trace::ArgumentCopy(outside);
    sources_[inside.id()] = std::move(source);
    traced_.primal.entrances.push_back({inside, outside});
    return inside;
  }

  // An argument's copy counts as a version of it, so a slot that had the one and was given the
  // other looks written. The copy may belong to a branch, which a write would carry it out of.
  void ForgetCopiesAsWrites() {
    for (ad::Region::Change& change : call_.region().changes()) {
      if (!change.is_written) continue;
      const Source source = SourceOf(change.written.var().id(), change.written);
      if (source.kind != Source::Kind::kArgument) continue;
      const ad::Value original(values_[source.number].var(), change.written.tape());
      change.is_written = ad::IdOf(original) != ad::IdOf(change.before);
      change.written = change.is_written ? original : change.before;
      if (!change.is_rebound) change.slot->value = change.written;
      is_repeatable_ = false;
    }
  }

  Source SourceOf(uint64_t id, const ad::Value& value) const {
    const auto found = sources_.find(id);
    return found != sources_.end() ? found->second : Source{.captured = value};
  }

  // A traversal may clear the edges of a node that the call made, which a later call would make
  // anew.
  Source SourceOfInput(const ad::Value& input) {
    const ad::TapeNode* node = input.tape();
    if (node == nullptr) return {.captured = input};
    const auto same = std::ranges::find(values_, node, &ad::Value::tape);
    if (same != values_.end())
      return {Source::Kind::kArgument, static_cast<uint32_t>(same - values_.begin()), input.var()};
    is_repeatable_ &=
        node->id() < traced_.first_tape_node || node->kind() == ad::Operation::Kind::kParameter;
    return {.captured = input};
  }

  // All results of a call are in its scope, which must not take from the user what they could do
  // before.
  static bool KeepsScopes(const ad::Outline& outline, absl::Span<const ad::Value> outputs) {
    Scope* scope = nullptr;
    for (const Step& step : outline.primal.code.body.steps) {
      if (step.op != Op::kParameter || step.home != kNoStep ||
          static_cast<Use>(step.mode) == Use::kNone)
        continue;
      scope = Scope::Deeper(scope, outline.primal.arguments[step.index].scope());
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Var& var = outputs[i].var();
      if (outline.positions[i] == ad::kNoResult || var.node()->is_version) continue;
      if (KindOfScope(var.scope()) != KindOfScope(scope)) return false;
    }
    return true;
  }

  // Replaces the trace by a call, if it can.
  bool Outline(const Arrays& results) {
    RegionOutputs outputs(call_.region(), results);
    std::optional<ad::Outline> outline =
        ad::MakeOutline(traced_, outputs.values(), ad::Outputs::kComputed);
    if (!outline || !KeepsScopes(*outline, outputs.values())) return false;

    trace_.guard_ = ad::GuardFor(*outline, trace::True(outline->primal.code.body.backend));
    trace_.function_ = ad::TakeFunction(*outline);
    std::optional<ad::ResultLinks> links = ad::ResultLinks::Of(*trace_.function_);
    if (!links) return false;
    trace_.links_ = *std::move(links);
    const transform::Outline& primal = outline->primal;
    for (size_t i = 0; i < primal.arguments.size(); ++i) {
      trace_.arguments_.push_back(
          SourceOf(i < primal.sources.size() ? primal.sources[i] : 0, primal.arguments[i]));
    }
    for (const ad::Value& input : outline->inputs) trace_.inputs_.push_back(SourceOfInput(input));
    outputs.Replace(outline->positions, trace_.CallFunction(values_));

    is_repeatable_ &= !outputs.has_changes() && CanRepeatHere();
    for (size_t i = 0; i < trace_.outputs_.size() && is_repeatable_; ++i) {
      Source& output = trace_.outputs_[i];
      if (outline->positions[i] != ad::kNoResult)
        output = {Source::Kind::kResult, outline->positions[i]};
      const ad::TapeNode* node = output.captured.tape();
      is_repeatable_ &=
          node == nullptr || (node->id() < traced_.first_tape_node &&
                              std::ranges::count(values_, node, &ad::Value::tape) == 0);
    }
    for (const transform::Entrance& entrance : traced_.primal.entrances) {
      const Source& source = sources_.at(entrance.inside.id());
      if (!trace::IsExposed(entrance.inside)) continue;
      is_repeatable_ &= source.kind == Source::Kind::kArgument;
      if (is_repeatable_)
        trace_.fixed_.emplace_back(source.number, ad::IdOf(values_[source.number]));
    }
    trace_.addresses_arrays_ = std::ranges::count(trace_.function_->primal()->parameters(),
                                                  Use::kRead, &Function::Parameter::use) != 0;
    trace_.body_ = Ref<Scope>(Scope::BodyOf(trace_state.scope));
    return true;
  }

  // An argument that is also captured could not be told from its other self.
  bool IsApartFrom(const Arrays& captures) const {
    absl::flat_hash_set<const void*> seen(leaves_.begin(), leaves_.end());
    for (const ad::Value& value : values_) {
      if (value.tape() != nullptr) seen.insert(value.tape());
    }
    return std::ranges::none_of(AllLeaves(captures), [&](const Array* leaf) {
      return seen.contains(leaf) || seen.contains(leaf->value.tape());
    });
  }

  ByValue call_;
  std::vector<Array*> leaves_;
  std::vector<ad::Value> values_;  // Of `leaves_`, before the call.
  ad::TracedCode traced_;
  absl::flat_hash_map<uint64_t, Source> sources_;  // By the id of an opaque copy.
  TracedFunc trace_;
  bool is_repeatable_ = true;
};

TracedFunc::Outcome TracedFunc::Trace(const Arm& function, const Arrays& arguments,
                                      const Arrays& captures) {
  return Tracer(arguments).Run(function, captures);
}

std::vector<ad::Value> TracedFunc::CallFunction(absl::Span<const ad::Value> leaves) const {
  std::vector<Var> arguments;
  arguments.reserve(arguments_.size());
  for (const Source& source : arguments_) {
    arguments.push_back(source.kind == Source::Kind::kArgument ? leaves[source.number].var()
                        : source.kind == Source::Kind::kMask   ? *trace_state.mask
                                                               : source.captured.var());
  }
  std::vector<ad::Value> inputs;
  inputs.reserve(inputs_.size());
  for (const Source& source : inputs_) {
    inputs.emplace_back(
        source.captured.var(),
        (source.kind == Source::Kind::kArgument ? leaves[source.number] : source.captured).tape());
  }
  std::vector<ad::Value> results = ad::Call(function_, guard_, arguments, inputs);
  if (!inputs.empty()) links_.Attach(guard_, arguments, inputs, results);
  return results;
}

std::optional<Arrays> TracedFunc::Call(const Arrays& arguments) const {
  std::vector<ad::Value> leaves;
  for (const Array* leaf : AllLeaves(arguments)) ad::CheckUsable(leaves.emplace_back(leaf->value));
  const auto is_usable = [](const Source& source) {
    return !source.captured || ad::IsUsable(source.captured);
  };
  const auto is_same = [&](const auto& fixed) {
    return ad::IdOf(leaves[fixed.first]) == fixed.second;
  };
  if (!CanRepeatHere() || (addresses_arrays_ && body_.get() != Scope::BodyOf(trace_state.scope)) ||
      !std::ranges::all_of(fixed_, is_same) || !std::ranges::all_of(arguments_, is_usable) ||
      !std::ranges::all_of(inputs_, is_usable) || !std::ranges::all_of(outputs_, is_usable)) {
    return std::nullopt;
  }

  const std::vector<ad::Value> computed = CallFunction(leaves);
  auto next = outputs_.begin();
  Arrays results;
  results.reserve(layouts_.size());
  for (const ArrayRef& layout : layouts_) {
    results.push_back(MapLeaves(*layout, layout->type(), [&](Array&) {
      const Source& source = *next++;
      return source.kind == Source::Kind::kResult     ? computed[source.number]
             : source.kind == Source::Kind::kArgument ? leaves[source.number]
                                                      : source.captured;
    }));
  }
  return results;
}

}  // namespace tracejit::array
