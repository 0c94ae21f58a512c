#include "python/ext/interop/rule.h"

#include <string>
#include <utility>
#include <vector>

#include "ad/tape/ops.h"
#include "ad/tape/references.h"
#include "ad/tape/rule.h"
#include "interop/dlpack/tensor.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/autodiff/cycles.h"
#include "python/ext/gil.h"

namespace tracejit::python {
namespace {

using Shapes = std::vector<array::Shape>;

// A list of tensors, with None for an empty value.
Object WrapValues(absl::Span<const ad::Value> values, const Shapes& shapes) {
  std::vector<Object> objects;
  objects.reserve(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    objects.push_back(
        values[i] ? Wrap(interop::ToArray(
                        {ad::Broadcast(values[i], array::ElementCount(shapes[i])), shapes[i]}))
                  : None());
  }
  return NewList(objects);
}

class ForeignRule final : public ad::Rule, public ad::ReferenceHolder {
 public:
  ForeignRule(Object derive, Shapes input_shapes, Shapes output_shapes)
      : derive_(std::move(derive)),
        input_shapes_(std::move(input_shapes)),
        output_shapes_(std::move(output_shapes)) {}

  void VisitReferences(ad::ReferenceVisitor& visitor) const override {
    visitor.VisitHostObject(derive_.get());
  }

  std::string name() const override { return "wrap"; }

  std::vector<ad::Value> Forward(const ad::RuleCall& call) override { return Derive(call, true); }

  void Backward(const ad::RuleCall& call, ad::Adjoints& adjoints) override {
    std::vector<ad::Value> terms = Derive(call, false);
    for (size_t i = 0; i < terms.size(); ++i) {
      if (terms[i]) adjoints.Add(i, ad::Cast(terms[i], call.inputs[i].type()));
    }
  }

 private:
  std::vector<ad::Value> Derive(const ad::RuleCall& call, bool forward) const {
    const HoldGil gil;
    const Object inputs = call.differentiable ? WrapValues(call.inputs, input_shapes_) : None();
    const Object seeds = WrapValues(call.seeds, forward ? input_shapes_ : output_shapes_);
    const Object results = Call(derive_.get(), {NewBool(forward).get(), seeds.get(), inputs.get()});
    std::vector<ad::Value> values;
    for (const Object& result : Items(results.get())) {
      const array::Array* array = UnwrapOrNull(result.get());
      values.push_back(array != nullptr ? interop::ToTensor(*array).value : ad::Value());
    }
    if (values.size() != (forward ? output_shapes_ : input_shapes_).size()) {
      Fail(ErrorKind::kRuntime,
           "tracejit.wrap(): the function gave another number of results when it was run for its "
           "derivative. It must give the same results on every call.");
    }
    return values;
  }

  RuleObject derive_;
  Shapes input_shapes_;
  Shapes output_shapes_;
};

}  // namespace

Object AttachRule(PyObject* derive, PyObject* input_arrays, PyObject* output_arrays) {
  const auto open = [&](PyObject* arrays, auto& values, Shapes& shapes) {
    for (const Object& array : Items(arrays)) {
      interop::Tensor tensor = interop::ToTensor(RequireArray("wrap", array.get()));
      values.push_back(std::move(tensor.value));
      shapes.push_back(std::move(tensor.shape));
    }
  };
  std::vector<ad::Value> inputs;
  std::vector<ad::Value> outputs;
  Shapes input_shapes;
  Shapes output_shapes;
  open(input_arrays, inputs, input_shapes);
  open(output_arrays, outputs, output_shapes);
  std::vector<Var> contents;
  contents.reserve(outputs.size());
  for (const ad::Value& output : outputs) contents.push_back(output.var());
  auto rule = MakeRef<ForeignRule>(Borrow(derive), std::move(input_shapes), output_shapes);
  // The other library has its own copy of the inputs.
  return WrapValues(ad::Attach(std::move(rule), inputs, contents, /*kept=*/0), output_shapes);
}

}  // namespace tracejit::python
