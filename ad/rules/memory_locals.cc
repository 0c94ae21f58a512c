// Local arrays and their derivatives.

#include <string>
#include <utility>
#include <vector>

#include "ad/rules/memory.h"
#include "ad/tape/ops.h"
#include "ad/tape/rule.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::ad {
namespace {

class FillRule : public Rule {
 public:
  explicit FillRule(uint32_t length) : length_(length) {}

  std::string name() const override { return "alloc_local"; }
  std::optional<uint64_t> variant() const override { return length_; }

  std::vector<Value> Forward(const RuleCall& call) override {
    return {LocalFill(call.seeds[0], length_)};
  }

  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    const BackendId backend = call.seeds[0].backend();
    Value sum;
    for (uint32_t i = 0; i < length_; ++i) {
      const Var index = trace::Literal(backend, Type::kUInt32, i);
      sum = AddTerms(sum, LocalReadUnchecked(call.seeds[0], index, trace::True(backend)));
    }
    adjoints.Add(0, std::move(sum));
  }

 private:
  uint32_t length_;
};

// Inputs: local, index, mask.
class ReadRule : public Rule {
 public:
  std::string name() const override { return "Local.read"; }
  std::optional<uint64_t> variant() const override { return 0; }

  std::vector<Value> Forward(const RuleCall& call) override {
    return {LocalReadUnchecked(call.seeds[0], call.inputs[1].var(), call.inputs[2].var())};
  }

  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    const Var& index = call.inputs[1].var();
    const Var& mask = call.inputs[2].var();
    Accumulator accumulator = adjoints.Borrow(0);
    const Value sum = LocalReadUnchecked(accumulator.sum, index, mask) + call.seeds[0];
    accumulator.sum = LocalWriteUnchecked(accumulator.sum, sum, index, mask);
    adjoints.Return(0, std::move(accumulator));
  }
};

// Inputs: local, value, index, mask.
class WriteRule : public Rule {
 public:
  std::string name() const override { return "Local.write"; }
  std::optional<uint64_t> variant() const override { return 0; }

  std::vector<Value> Forward(const RuleCall& call) override {
    const auto seed = [&](size_t i) {
      return call.seeds[i] ? call.seeds[i] : call.inputs[i].var();
    };
    return {LocalWriteUnchecked(seed(0), seed(1), call.inputs[2].var(), call.inputs[3].var())};
  }

  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    const Value& seed = call.seeds[0];
    const Var& index = call.inputs[2].var();
    const Var& mask = call.inputs[3].var();
    if (adjoints.Wants(1)) adjoints.Add(1, LocalReadUnchecked(seed, index, mask));
    if (adjoints.Wants(0)) adjoints.Add(0, LocalWriteUnchecked(seed, Like(seed, 0), index, mask));
  }
};

}  // namespace

Value LocalFill(const Value& value, uint32_t length) {
  return AttachOne(MakeRef<FillRule>(length), {value}, trace::LocalFill(value.var(), length), 0);
}

Value LocalReadUnchecked(const Value& local, const Var& index, const Var& mask) {
  return AttachOne(MakeRef<ReadRule>(), {local, index, mask},
                   trace::LocalRead(local.var(), index, mask), ~uint64_t{1});
}

Value LocalWriteUnchecked(const Value& local, const Value& value, const Var& index,
                          const Var& mask) {
  return AttachOne(MakeRef<WriteRule>(), {local, value, index, mask},
                   trace::LocalWrite(local.var(), value.var(), index, mask), ~uint64_t{3});
}

Value AddTerms(const Value& a, const Value& b) {
  if (!a || !b) return a ? a : b;
  if (a.var().length() == 0) return a + b;
  return RecordElementwise(Op::kAdd, trace::LocalAdd(a.var(), b.var()), {&a, &b});
}

}  // namespace tracejit::ad
