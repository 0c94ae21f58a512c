#include "ad/rules/custom_jvp.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ad/sweep/sweep.h"
#include "ad/tape/ops.h"
#include "ad/tape/record.h"
#include "ad/tape/rule.h"
#include "ad/tape/slice.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::ad {
namespace {

constexpr int kCountBits = 16;
constexpr int kMostDepth = 64;

// One formula while it is traced on new variables for its tangents, and swept backwards.
class Transposition {
 public:
  explicit Transposition(std::string name)
      : name_(std::move(name)),
        outer_(innermost_),
        depth_(outer_ == nullptr ? 0 : outer_->depth_ + 1) {
    if (depth_ > kMostDepth) {
      Fail(ErrorKind::kRuntime, "tracejit.custom_jvp(): the rule of ", name_,
           " leads back to itself without end. Write its tangent in other operations.");
    }
    innermost_ = this;
  }
  Transposition(const Transposition&) = delete;
  Transposition& operator=(const Transposition&) = delete;
  ~Transposition() { innermost_ = outer_; }

  static const Transposition* Innermost() { return innermost_; }

  bool IsWithin(absl::string_view name) const {
    return name_ == name || (outer_ != nullptr && outer_->IsWithin(name));
  }

  // The part of the tape that leads to `values`, since the tangents were made.
  Slice SliceTo(absl::Span<const Value> values) const {
    return {NodesOf(values), {}, [&](const TapeNode& node) { return node.id() < first_; }};
  }

  std::vector<Value> tangents;

 private:
  static inline thread_local constinit const Transposition* innermost_ = nullptr;

  std::string name_;
  const Transposition* outer_;
  int depth_;
  uint64_t first_ = TapeNode::NextId();
};

// Inputs: those of the formula, its outputs, and the mask of the lanes that ran it.
class JvpRule : public Rule, public ReferenceHolder {
 public:
  JvpRule(Ref<JvpFormula> formula, size_t input_count)
      : formula_(std::move(formula)), input_count_(input_count) {}

  std::string name() const override { return formula_->name(); }
  std::optional<uint64_t> variant() const override {
    const std::optional<uint64_t> own = formula_->variant();
    return own ? std::optional(*own << kCountBits | input_count_) : std::nullopt;
  }

  void VisitReferences(ReferenceVisitor& visitor) const override {
    if (formula_->use_count() == 1) formula_->VisitReferences(visitor);
  }

  std::vector<Value> Forward(const RuleCall& call) override {
    const SweepContext context;
    std::vector<Value> results = Apply(call, call.seeds.first(input_count_));
    for (Value& result : results) {
      if (!call.differentiable) result = result.var();
    }
    return results;
  }

  // The formula is linear, so its derivative by the tangents, anywhere, is the one that is wanted.
  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    const SweepContext context;
    Transposition transposition(name());
    std::vector<Value>& tangents = transposition.tangents;
    tangents.resize(input_count_);
    for (size_t i = 0; i < input_count_; ++i) {
      if (!adjoints.Wants(i)) continue;
      // Not at zero, where a rule may take a short way.
      const Value zeros = trace::ZerosLike(call.inputs[i].var());
      tangents[i] =
          NewVariable(zeros.var().length() == 0 ? (zeros + 1).var() : zeros.var(), nullptr);
    }
    const std::vector<Value> results = Apply(call, tangents);

    const Slice slice = transposition.SliceTo(results);
    std::vector<EntryId> entries;
    std::vector<bool> wanted(slice.size());
    for (const Value& tangent : tangents) {
      entries.push_back(slice.Find(tangent.tape()));
      if (entries.back() != kNoEntry) wanted[entries.back()] = true;
    }
    slice.SpreadForward(wanted);
    CheckLinear(slice, wanted);
    bool varies_all = true;
    for (size_t i = 0; i < input_count_; ++i)
      varies_all &= tangents[i] || !IsFloat(call.inputs[i].type());
    const auto new_accumulator = [&](EntryId id) {
      const size_t input = std::ranges::find(entries, id) - entries.begin();
      if (input < input_count_) return adjoints.Borrow(input);
      if (call.per_lane) {
        Fail(ErrorKind::kRuntime, "tracejit.custom_jvp(): in a symbolic loop, the rule of ", name(),
             " can gather from a tangent, but not from an array that it has computed from one.");
      }
      return BackwardSweep::Zeros(slice[id].node());
    };
    BackwardSweep sweep(slice, {call.differentiable, call.per_lane}, wanted, new_accumulator);
    for (size_t i = 0; i < results.size(); ++i) {
      const EntryId id = slice.Find(results[i].tape());
      if (!call.seeds[i] || !results[i]) continue;
      if (id != kNoEntry && wanted[id]) {
        sweep.Seed(id, call.seeds[i]);
      } else if (varies_all && !results[i].var().Is(0)) {
        FailNotLinear("gives a result that was not traced from a tangent");
      }
    }
    sweep.Run();

    for (size_t i = 0; i < input_count_; ++i) {
      if (entries[i] == kNoEntry) continue;
      for (Accumulator& accumulator : std::exchange(sweep.adjoint(entries[i]).accumulators, {}))
        adjoints.Return(i, std::move(accumulator));
      adjoints.Add(i, sweep.Take(entries[i]));
    }
  }

 private:
  [[noreturn]] void FailNotLinear(absl::string_view fault) const {
    Fail(ErrorKind::kRuntime, "tracejit.custom_jvp(): the rule of ", name(), " ", fault,
         ". Reverse mode needs one that is linear in the tangents. Otherwise use a CustomOp.");
  }

  // `varies` marks what depends on a tangent.
  void CheckLinear(const Slice& slice, const std::vector<bool>& varies) const {
    for (EntryId id = 0; id < slice.size(); ++id) {
      const Entry& entry = slice[id];
      if (!varies[id] || entry.kind != Operation::Kind::kElementwise) continue;
      const auto at = [&](size_t i) {
        return entry.sources[i] != kNoEntry && varies[entry.sources[i]];
      };
      const Op op = entry.operation->op;
      const bool is_product = op == Op::kMul || op == Op::kFma;
      if ((is_product && at(0) && at(1)) || (op == Op::kDiv && at(1)) ||
          (Info(op).kind == OpKind::kComposite && Info(op).arity == 1) || op == Op::kAbs ||
          op == Op::kSqrt || op == Op::kMin || op == Op::kMax || op == Op::kFMin ||
          op == Op::kFMax) {
        FailNotLinear(absl::StrCat("applies ", Name(op), " to a tangent"));
      }
    }
  }

  std::vector<Value> Apply(const RuleCall& call, absl::Span<const Value> seeds) const {
    const Var& mask = call.inputs.back().var();
    const ScopedContext lanes(trace_state.scope, mask.Is(1) ? Var() : mask, /*strict=*/false);
    const absl::Span<const Value> inputs = call.inputs.first(input_count_);
    std::vector<Value> tangents;
    tangents.reserve(input_count_);
    for (size_t i = 0; i < input_count_; ++i)
      tangents.push_back(seeds[i] ? seeds[i] : trace::ZerosLike(inputs[i].var()));
    std::vector<Var> contents;
    for (size_t i = input_count_; i + 1 < call.inputs.size(); ++i)
      contents.push_back(call.inputs[i].var());

    std::vector<Value> results =
        formula_->Tangents({inputs, AttachJvp(formula_, inputs, contents), tangents});
    results.resize(contents.size());
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i]) continue;
      const uint32_t width = contents[i].free_width();
      if (results[i].backend() != contents[i].backend() ||
          (!call.per_lane && results[i].free_width() != width && results[i].free_width() != 1)) {
        Fail(ErrorKind::kRuntime, "tracejit.custom_jvp(): the rule of ", name(),
             " gives a tangent of size ", results[i].free_width(), " on ",
             Name(results[i].backend()), " for a value of size ", width, " on ",
             Name(contents[i].backend()), ".");
      }
    }
    return results;
  }

  Ref<JvpFormula> formula_;
  size_t input_count_;
};

}  // namespace

bool IsTransposing(absl::string_view name, absl::Span<const Value> inputs) {
  const Transposition* transposition = Transposition::Innermost();
  if (transposition == nullptr || !transposition->IsWithin(name)) return false;
  const Slice slice = transposition->SliceTo(inputs);
  return std::ranges::any_of(transposition->tangents, [&](const Value& tangent) {
    return slice.Find(tangent.tape()) != kNoEntry;
  });
}

std::vector<Value> AttachJvp(Ref<JvpFormula> formula, absl::Span<const Value> inputs,
                             absl::Span<const Var> outputs) {
  if (outputs.empty() || !NeedsRecording(inputs)) return {outputs.begin(), outputs.end()};
  if (Transposition::Innermost() != nullptr && IsTransposing(formula->name(), inputs))
    FailInternal("the formula of ", formula->name(), " applies it to a tangent");
  std::vector<Value> operands(inputs.begin(), inputs.end());
  operands.insert(operands.end(), outputs.begin(), outputs.end());
  // A formula of one lane addresses no memory, and so needs no mask.
  const Var all = trace::True(outputs[0].backend());
  operands.emplace_back(formula->variant() ? all : trace::RunningLanes(all));
  return Attach(MakeRef<JvpRule>(std::move(formula), inputs.size()), operands, outputs);
}

}  // namespace tracejit::ad
