#include "python/ext/autodiff/custom.h"

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "ad/rules/custom.h"
#include "array/core/array.h"
#include "array/core/gradient.h"
#include "ir/base/origin.h"
#include "ir/base/ref.h"
#include "python/ext/array_object.h"
#include "python/ext/autodiff/cycles.h"
#include "python/ext/gil.h"
#include "python/ext/pytree.h"

namespace tracejit::python {
namespace {

using array::Array;
using Values = std::vector<ad::Value>;

// The values of a list of flat arrays, in which None is an empty one.
Values ValuesOf(PyObject* list) {
  Values values;
  for (const Object& item : Items(list)) {
    const Array* array = UnwrapOrNull(item.get());
    values.push_back(array != nullptr ? array->value : ad::Value());
  }
  return values;
}

Object WrapValues(absl::Span<const ad::Value> values) {
  std::vector<Object> arrays;
  arrays.reserve(values.size());
  for (const ad::Value& value : values) {
    arrays.push_back(
        WrapLeaf(array::ArrayType::Flat(value.backend(), true, value.type()), ad::Value(value)));
  }
  return NewList(arrays);
}

// Calls the methods `forward` and `backward` of an object, with lists of flat arrays.
class PythonCallbacks : public ad::CustomCallbacks {
 public:
  explicit PythonCallbacks(PyObject* object) : object_(Borrow(object)) {}

  std::string name() const override {
    const HoldGil gil;
    return std::string(AsString(Call(GetAttr(object_.get(), "name").get()).get()));
  }
  Values Forward(absl::Span<const ad::Value> tangents) override { return Run("forward", tangents); }
  Values Backward(absl::Span<const ad::Value> cotangents) override {
    return Run("backward", cotangents);
  }
  void VisitReferences(ad::ReferenceVisitor& visitor) const override {
    visitor.VisitHostObject(object_.get());
  }

 private:
  Values Run(const char* method, absl::Span<const ad::Value> seeds) const {
    const HoldGil gil;
    const ScopedOrigin own_lines(0);
    return ValuesOf(Call(GetAttr(object_.get(), method).get(), {WrapValues(seeds).get()}).get());
  }

  RuleObject object_;
};

}  // namespace

void AttachCustom(PyObject* callbacks, PyObject* inputs, PyObject* implicit_inputs,
                  PyObject* outputs) {
  std::vector<Var> contents;
  for (const ad::Value& value : ValuesOf(outputs)) contents.push_back(value.var());
  Values attached = ad::AttachCustom(MakeRef<PythonCallbacks>(callbacks), ValuesOf(inputs),
                                     ValuesOf(implicit_inputs), contents);
  const std::vector<Object> targets = Items(outputs);
  for (size_t i = 0; i < targets.size(); ++i) {
    Unwrap(targets[i].get()).value = std::move(attached.at(i));
  }
}

Object DifferentiableLeaves(PyObject* tree) {
  std::vector<Object> leaves;
  VisitSlots("tracejit.custom()", tree, [&](Array& slot) {
    if (array::HasDerivative(slot.type())) leaves.push_back(Wrap(array::ArrayRef(&slot)));
  });
  return NewList(leaves);
}

}  // namespace tracejit::python
