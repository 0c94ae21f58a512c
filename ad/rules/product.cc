// With y = A x, the adjoints are A' y' for x and the outer product of y' and x for A. The outer
// product is bilinear too, and its adjoints are matrix-vector products.

#include "ad/rules/product.h"

#include <algorithm>
#include <string>
#include <utility>

#include "ad/rules/memory.h"
#include "ad/tape/ops.h"
#include "ad/tape/rule.h"
#include "ad/tape/vars_of.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"
#include "ir/trace/product.h"

namespace tracejit::ad {
namespace {

using Values = std::vector<Value>;
using Span = absl::Span<const Value>;

// A rule's inputs are the array, the offset, the mask, and from here on the vectors.
constexpr size_t kFirstElement = 3;

Values InputsOf(const Value& array, const MatrixPlace& place, Span a, Span b = {}) {
  Values inputs = {array, place.offset, place.mask};
  inputs.insert(inputs.end(), a.begin(), a.end());
  inputs.insert(inputs.end(), b.begin(), b.end());
  return inputs;
}

bool IsThere(const Value& seed) { return static_cast<bool>(seed); }
bool HasAny(Span seeds) { return std::ranges::any_of(seeds, IsThere); }

// With zeros for those that are missing. One at least is there.
Values Completed(Span seeds) {
  const Value zero = Like(*std::ranges::find_if(seeds, IsThere), 0);
  Values values(seeds.begin(), seeds.end());
  for (Value& value : values) value = value ? value : zero;
  return values;
}

// The same for tangents, whose zeros keep the widths of the inputs: an outer product runs once for
// each lane of its operands.
Values Completed(Span tangents, Span inputs) {
  Values values(tangents.begin(), tangents.end());
  for (size_t i = 0; i < values.size(); ++i) {
    if (!values[i]) values[i] = trace::ZerosLike(inputs[i].var());
  }
  return values;
}

bool WantsAny(const Adjoints& adjoints, size_t first, size_t count) {
  for (size_t i = first; i < first + count; ++i) {
    if (adjoints.Wants(i)) return true;
  }
  return false;
}

void AddAll(Adjoints& adjoints, size_t first, Span terms) {
  for (size_t i = 0; i < terms.size(); ++i) adjoints.Add(first + i, terms[i]);
}

void AddOuterProduct(Adjoints& adjoints, const MatrixPlace& place, Span a, Span b) {
  if (!adjoints.Wants(0)) return;
  Accumulator accumulator = adjoints.Borrow(0);
  accumulator.sum = OuterAddUnchecked(accumulator.sum, place, a, b);
  adjoints.Return(0, std::move(accumulator));
}

class ProductRule : public Rule {
 public:
  explicit ProductRule(const MatrixShape& shape) : shape_(shape) {}

  std::optional<uint64_t> variant() const override { return shape_.Pack(); }
  Use use_of(size_t input) const override { return input == 0 ? Use::kRead : Use::kLane; }

 protected:
  const MatrixShape& shape() const { return shape_; }
  MatrixPlace PlaceOf(const RuleCall& call) const {
    return {shape_, call.inputs[1].var(), call.inputs[2].var()};
  }
  MatrixPlace TransposeOf(const RuleCall& call) const {
    return {shape_.Transposed(), call.inputs[1].var(), call.inputs[2].var()};
  }

 private:
  MatrixShape shape_;
};

class MatVecRule : public ProductRule {
 public:
  using ProductRule::ProductRule;

  std::string name() const override { return "matvec"; }

  Values Forward(const RuleCall& call) override {
    Values sums(shape().rows);
    const Span tangents = call.seeds.subspan(kFirstElement);
    if (HasAny(tangents))
      sums = MatVecUnchecked(call.inputs[0], PlaceOf(call), Completed(tangents));
    if (!call.seeds[0]) return sums;
    const Values terms =
        MatVecUnchecked(call.seeds[0], PlaceOf(call), call.inputs.subspan(kFirstElement));
    for (size_t i = 0; i < sums.size(); ++i) sums[i] = AddTerms(sums[i], terms[i]);
    return sums;
  }

  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    if (!HasAny(call.seeds)) return;
    const Values seeds = Completed(call.seeds);
    AddOuterProduct(adjoints, PlaceOf(call), seeds, call.inputs.subspan(kFirstElement));
    if (WantsAny(adjoints, kFirstElement, shape().columns)) {
      AddAll(adjoints, kFirstElement, MatVecUnchecked(call.inputs[0], TransposeOf(call), seeds));
    }
  }
};

class OuterAddRule : public ProductRule {
 public:
  using ProductRule::ProductRule;

  std::string name() const override { return "outer_add"; }
  Use use_of(size_t input) const override { return input == 0 ? Use::kWrite : Use::kLane; }
  bool writes(size_t /*output*/) const override { return true; }

  Values Forward(const RuleCall& call) override {
    Value sum = call.seeds[0] ? call.seeds[0] : call.inputs[0].var();
    const Span a = Left(call.inputs);
    const Span b = Right(call.inputs);
    if (HasAny(Left(call.seeds))) {
      sum = OuterAddUnchecked(sum, PlaceOf(call), Completed(Left(call.seeds), a), b);
    }
    if (HasAny(Right(call.seeds))) {
      sum = OuterAddUnchecked(sum, PlaceOf(call), a, Completed(Right(call.seeds), b));
    }
    return {sum};
  }

  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    const Value& seed = call.seeds[0];
    const size_t second = kFirstElement + shape().rows;
    if (WantsAny(adjoints, kFirstElement, shape().rows)) {
      AddAll(adjoints, kFirstElement, ForAllLanes(seed, PlaceOf(call), Right(call.inputs), call));
    }
    if (WantsAny(adjoints, second, shape().columns)) {
      AddAll(adjoints, second, ForAllLanes(seed, TransposeOf(call), Left(call.inputs), call));
    }
    adjoints.Add(0, seed);
  }

 private:
  Span Left(Span all) const { return all.subspan(kFirstElement, shape().rows); }
  Span Right(Span all) const { return all.last(shape().columns); }

  // An element of width 1 gets a term from each lane, even if the other vector is as narrow.
  static Values ForAllLanes(const Value& seed, const MatrixPlace& place, Span x,
                            const RuleCall& call) {
    Values terms = MatVecUnchecked(seed, place, x);
    if (call.per_lane) return terms;
    uint32_t lanes = 1;
    for (const Value& input : call.inputs.subspan(1)) {
      if (input.free_width() != 1) lanes = input.free_width();
    }
    for (Value& term : terms) term = Broadcast(term, Extent::Free(lanes));
    return terms;
  }
};

// Gathers would have the same derivatives, but would sum each element over the lanes by itself.
class AddColumnRule : public ProductRule {
 public:
  using ProductRule::ProductRule;

  std::string name() const override { return "bias"; }

  Values Forward(const RuleCall& call) override {
    const Span tangents = call.seeds.subspan(kFirstElement);
    if (!call.seeds[0]) return {tangents.begin(), tangents.end()};
    return AddColumnUnchecked(call.seeds[0], PlaceOf(call),
                              Completed(tangents, call.inputs.subspan(kFirstElement)));
  }

  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    if (!HasAny(call.seeds)) return;
    const Values seeds = Completed(call.seeds);
    MatrixPlace place = PlaceOf(call);
    // Consecutive elements are one row of the transpose, which takes less work than a column.
    if (place.shape.row_step() == 1) place.shape.transposed = true;
    AddOuterProduct(adjoints, place, seeds, {Like(seeds[0], 1)});
    AddAll(adjoints, kFirstElement, call.seeds);
  }
};

}  // namespace

Values MatVecUnchecked(const Value& array, const MatrixPlace& place, Span x) {
  return Attach(MakeRef<MatVecRule>(place.shape), InputsOf(array, place, x),
                trace::MatVec(array.var(), place.shape, place.offset, place.mask, VarsOf(x)));
}

Value OuterAddUnchecked(const Value& array, const MatrixPlace& place, Span a, Span b) {
  return AttachOne(
      MakeRef<OuterAddRule>(place.shape), InputsOf(array, place, a, b),
      trace::OuterAdd(array.var(), place.shape, place.offset, place.mask, VarsOf(a), VarsOf(b)),
      /*kept=*/~uint64_t{1});
}

Values AddColumnUnchecked(const Value& array, const MatrixPlace& place, Span x) {
  const Var all = trace::True(array.backend());
  std::vector<Var> sums;
  sums.reserve(x.size());
  for (const Value& element : x) {
    const Value index =
        Value(place.offset) + static_cast<double>(sums.size() * place.shape.row_step());
    const Var term = trace::Cast(trace::Gather(array.var(), index.var(), all), element.type());
    sums.push_back(trace::Apply(Op::kAdd, element.var(), term));
  }
  return Attach(MakeRef<AddColumnRule>(place.shape), InputsOf(array, place, x), sums,
                /*kept=*/0b110);
}

}  // namespace tracejit::ad
