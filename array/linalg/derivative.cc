#include "array/linalg/derivative.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include "absl/types/span.h"
#include "ad/tape/ops.h"
#include "ad/tape/rule.h"
#include "ir/base/op.h"
#include "ir/base/ref.h"
#include "ir/trace/builder.h"

namespace tracejit::array::linalg {
namespace {

using ad::Value;
using Layouts = std::vector<Layout>;

Layouts LayoutsOf(const List& list) {
  Layouts layouts;
  for (const Matrices& each : list) layouts.push_back(each.layout());
  return layouts;
}

std::vector<Value> Flatten(const List& list, bool filled) {
  std::vector<Value> values;
  for (const Matrices& each : list) {
    for (int64_t i = 0; i < each.layout().value_count(); ++i) {
      values.push_back(filled ? each.Filled(i) : each.values()[i]);
    }
  }
  return values;
}

// Takes matrices with the elements of `like` from the front of `values`.
List Unflatten(const Layouts& layouts, const Value& like, absl::Span<const Value>& values) {
  List list;
  for (const Layout& layout : layouts) {
    const absl::Span<const Value> own = values.first(layout.value_count());
    values.remove_prefix(own.size());
    if (std::ranges::any_of(own, &Value::operator bool)) {
      list.emplace_back(layout, std::vector<Value>(own.begin(), own.end()));
    } else {
      list.emplace_back(layout, like.backend(), like.type());
    }
  }
  return list;
}

// A product of zero and infinity in a formula is NaN. Where all seeds are zero, as they are in the
// lanes that a branch leaves out, this makes it zero.
List Silenced(List terms, const List& seeds) {
  std::optional<Matrices> is_silent;
  for (const Matrices& seed : seeds) {
    if (seed.is_zero()) continue;
    const Matrices own =
        Combine(ReduceOp::kAnd, Map(Detach(seed), [](const Value& x) { return ad::Equal(x, 0); }));
    is_silent = is_silent
                    ? Zip(*is_silent, own, [](const Value& a, const Value& b) { return a & b; })
                    : own;
  }
  if (!is_silent) return terms;
  for (Matrices& term : terms) {
    const Matrices is_lost = Zip(Detach(term), *is_silent, [](const Value& x, const Value& silent) {
      return silent & ~ad::Equal(x, x);
    });
    term = Select(is_lost, term.Zeros(1, 1), term);
  }
  return terms;
}

// Its inputs are those of the point, and then the contents of the outputs.
class IdentityRule : public ad::Rule {
 public:
  IdentityRule(const Derivative& derivative, const Point& point)
      : derivative_(derivative),
        inputs_(LayoutsOf(point.inputs)),
        outputs_(LayoutsOf(point.outputs)),
        options_(point.options) {}

  std::string name() const override { return derivative_.name; }

  std::optional<uint64_t> variant() const override {
    if (inputs_[0].batch) return std::nullopt;
    // The sizes of the inputs decide those of the outputs.
    uint64_t code = 0;
    for (const Layout& layout : inputs_) {
      code = (code * (kLargestInLanes + 1) + layout.rows) * (kLargestInLanes + 1) + layout.columns;
    }
    return code << 8 | options_;
  }

  std::vector<Value> Forward(const ad::RuleCall& call) override {
    return Run(derivative_.forward, inputs_, call);
  }

  void Backward(const ad::RuleCall& call, ad::Adjoints& adjoints) override {
    std::vector<Value> terms = Run(derivative_.backward, outputs_, call);
    for (size_t i = 0; i < terms.size(); ++i) adjoints.Add(i, std::move(terms[i]));
  }

 private:
  std::vector<Value> Run(Derivative::Mode mode, const Layouts& seeded,
                         const ad::RuleCall& call) const {
    const Value& like = call.inputs[0];
    absl::Span<const Value> values = call.inputs;
    Point at = {Unflatten(inputs_, like, values), Unflatten(outputs_, like, values), options_};
    if (call.differentiable) at.outputs = WithDerivative(derivative_, at);
    values = call.seeds;
    const List seeds = Unflatten(seeded, like, values);
    return Flatten(Silenced(mode(at, seeds), seeds), /*filled=*/false);
  }

  Derivative derivative_;
  Layouts inputs_;
  Layouts outputs_;
  uint8_t options_;
};

}  // namespace

List WithDerivative(const Derivative& derivative, Point point) {
  if (std::ranges::none_of(point.inputs, IsRecorded)) return std::move(point.outputs);
  std::vector<Value> values = Flatten(point.inputs, /*filled=*/true);
  const auto widest =
      std::ranges::find_if(values, [](const Value& x) { return x.free_width() != 1; });
  const uint32_t lanes = widest != values.end() ? widest->free_width() : 1;
  std::vector<Var> outputs;
  for (const Value& output : Flatten(point.outputs, /*filled=*/true)) {
    // An entry that is the same in all lanes need not have the same derivative in all.
    outputs.push_back(point.inputs[0].is_packed() || output.free_width() != 1
                          ? output.var()
                          : trace::Broadcast(output.var(), Extent::Free(lanes)));
  }
  values.insert(values.end(), outputs.begin(), outputs.end());
  const std::vector<Value> results =
      ad::Attach(MakeRef<IdentityRule>(derivative, point), values, outputs);
  absl::Span<const Value> rest = results;
  return Unflatten(LayoutsOf(point.outputs), values[0], rest);
}

}  // namespace tracejit::array::linalg
