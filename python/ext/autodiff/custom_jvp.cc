#include "python/ext/autodiff/custom_jvp.h"

#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ad/rules/custom_jvp.h"
#include "ad/tape/ops.h"
#include "ad/tape/rule.h"
#include "array/core/array.h"
#include "array/core/gradient.h"
#include "ir/base/origin.h"
#include "ir/trace/builder.h"
#include "python/ext/autodiff/cycles.h"
#include "python/ext/autodiff/seeds.h"
#include "python/ext/frames.h"
#include "python/ext/gil.h"
#include "python/ext/pytree.h"

namespace tracejit::python {
namespace {

using array::Array;
using Values = std::vector<ad::Value>;

constexpr absl::string_view kCall = "tracejit.custom_jvp()";

// The tree with zeros in its traced arrays, which is all of it that the tape may hold.
Object Emptied(PyObject* tree) {
  return MapSlots(kCall, tree, [](Array& slot) -> ad::Value {
    return slot.type().is_jit() ? trace::ZerosLike(slot.value.var()) : slot.value.var();
  });
}

Values TracedValues(PyObject* tree) {
  Values values;
  VisitSlots(kCall, tree, [&](Array& slot) {
    if (slot.type().is_jit()) values.push_back(slot.value);
  });
  return values;
}

Object Filled(PyObject* tree, absl::Span<const ad::Value> values) {
  size_t next = 0;
  return MapSlots(kCall, tree, [&](Array& slot) {
    return slot.type().is_jit() ? values.at(next++) : slot.value;
  });
}

class PythonFormula : public ad::JvpFormula {
 public:
  PythonFormula(absl::string_view name, PyObject* rule, PyObject* arguments, PyObject* result)
      : name_(name), parts_(NewTuple({Borrow(rule), Emptied(arguments), Emptied(result)})) {
    VisitSlots(kCall, arguments, [&](Array& slot) {
      if (slot.type().is_jit()) has_derivative_.push_back(array::HasDerivative(slot.type()));
    });
  }

  std::string name() const override { return name_; }

  Values Tangents(const ad::JvpCall& call) override {
    const HoldGil gil;
    const FrameBarrier barrier;
    const ScopedOrigin own_lines(0);
    const std::vector<Object> parts = Items(parts_.get());
    PyObject* arguments = parts[1].get();
    Values seeds;
    for (size_t i = 0; i < has_derivative_.size(); ++i) {
      if (has_derivative_[i]) seeds.push_back(call.tangents[i]);
    }
    const Object tangents = Call(
        parts[0].get(),
        {Filled(arguments, call.inputs).get(), ArrangeDerivatives(kCall, arguments, seeds).get()});
    return SeedsFor(kCall, parts[2].get(), tangents.get());
  }

  void VisitReferences(ad::ReferenceVisitor& visitor) const override {
    visitor.VisitHostObject(parts_.get());
  }

 private:
  std::string name_;
  RuleObject parts_;                  // The rule, the arguments and the result.
  std::vector<bool> has_derivative_;  // For each input.
};

}  // namespace

bool IsTransposing(absl::string_view name, PyObject* arguments) {
  return ad::IsTransposing(name, TracedValues(arguments));
}

Object AttachJvp(absl::string_view name, PyObject* rule, PyObject* arguments, PyObject* result) {
  const Values traced = DifferentiableValues(kCall, result);
  std::vector<Var> contents;
  for (const ad::Value& value : traced) contents.push_back(value.var());
  Values outputs = ad::AttachJvp(MakeRef<PythonFormula>(name, rule, arguments, result),
                                 TracedValues(arguments), contents);
  size_t next = 0;
  return MapSlots(kCall, result, [&](Array& slot) {
    if (!array::HasDerivative(slot.type())) return slot.value;
    const size_t i = next++;
    if (!ad::NeedsRecording({traced[i]})) return outputs[i];
    // The function saw no derivative of its arguments, so this one is of something that it
    // captured.
    const ad::Value refused = ad::AttachOne(
        ad::Refusal(absl::StrCat(kCall, ": ", name,
                                 " captures an array that is being differentiated by, which its "
                                 "rule does not cover. Pass it as an argument, or detach() it.")),
        {traced[i]}, contents[i], 0);
    return ad::ReplaceGrad(contents[i], outputs[i] + refused);
  });
}

}  // namespace tracejit::python
