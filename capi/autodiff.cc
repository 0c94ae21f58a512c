// Derivatives. Lists hold flat arrays and tensors, of which some may have no derivative.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "ad/rules/custom_jvp.h"
#include "ad/sweep/gradient.h"
#include "ad/sweep/gradient_flags.h"
#include "ad/sweep/transform.h"
#include "ad/tape/recording.h"
#include "array/core/gradient.h"
#include "capi/callbacks.h"
#include "capi/subjects.h"
#include "capi/table.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"

namespace tracejit::capi {
namespace {

using Values = std::vector<ad::Value>;
using Recording = ad::RecordingScope;

// Arrays like `like`, with one of `values` in each.
Arrays Arrange(const Arrays& like, absl::Span<const ad::Value> values) {
  Arrays arrays;
  for (size_t i = 0; i < like.size(); ++i) {
    arrays.push_back(
        MapLeaves(*like[i], like[i]->type(), [&](array::Array&) { return values[i]; }));
  }
  return arrays;
}

// Arrays like `arrays`, with what `map` gives for the value of each.
template <typename Map>
Arrays MapValues(const Arrays& arrays, Map map) {
  Values values = ValuesOf(arrays);
  for (ad::Value& value : values) value = map(value);
  return Arrange(arrays, values);
}

Arrays Zeros(const Arrays& like) {
  return MapValues(like, [](const ad::Value& value) { return trace::ZerosLike(value.var()); });
}

void CheckPaired(Call call, const Arrays& a, const Arrays& b) {
  if (a.size() != b.size()) {
    Fail(ErrorKind::kValue, call, ": one tree has ", a.size(), " arrays, and the other ", b.size(),
         ".");
  }
  for (size_t i = 0; i < a.size(); ++i) {
    const array::Shape& shape = a[i]->shape;
    if (shape == b[i]->shape || array::ElementCount(b[i]->shape) == 1 ||
        array::ElementCount(shape) == 1)
      continue;
    Fail(ErrorKind::kValue, call, ": the shape ", array::ShapeText(b[i]->shape),
         " does not fit a tensor of shape ", array::ShapeText(shape), ".");
  }
}

// The values of `seeds` for those of `arrays` that can have a derivative, and empty ones for the
// rest.
Values SeedsFor(Call call, const Arrays& arrays, const Arrays& seeds) {
  CheckPaired(call, arrays, seeds);
  Values values = ValuesOf(seeds);
  for (size_t i = 0; i < arrays.size(); ++i) {
    std::vector<array::LeafGradient> checked;
    if (HasDerivative(arrays[i]->type())) PairWithGradient(call, *arrays[i], *seeds[i], checked);
    if (checked.empty()) values[i] = {};
  }
  return values;
}

void SetGradEnabled(Call, const Arrays& arrays, bool enabled) {
  if (enabled && Recording::AllSuspended()) return;
  for (const ArrayRef& array : arrays) {
    ForEachLeaf(*array, [&](array::Array& slot) {
      if (slot.differentiable) slot.value = enabled ? ad::EnableGrad(slot.value) : slot.value.var();
    });
  }
}

Arrays ReplaceGrad(Call call, const Arrays& primals, const Arrays& sources) {
  if (primals.size() != sources.size()) CheckPaired(call, primals, sources);
  Arrays results;
  for (size_t i = 0; i < primals.size(); ++i)
    results.push_back(array::ReplaceGrad(call, *primals[i], *sources[i]));
  return results;
}

void DefineStore(const char* name, bool adds) {
  Define(name, [adds](Call call, const Arrays& targets, const Arrays& gradients) {
    const Values seeds = SeedsFor(call, targets, gradients);
    const Values values = ValuesOf(targets);
    // A variable that occurs twice gets the sum of its gradients.
    absl::flat_hash_set<const ad::TapeNode*> stored;
    for (size_t i = 0; i < values.size(); ++i) {
      if (!seeds[i]) continue;
      (stored.insert(values[i].tape()).second && !adds ? ad::SetGrad : ad::AccumGrad)(
          values[i], seeds[i].var());
    }
  });
}

Values Endpoints(Call call, const Arrays& arrays, uint32_t flags) {
  Values values = ValuesOf(arrays);
  if ((flags & ad::kAllowNoGrad) == 0 && std::ranges::none_of(values, ad::GradEnabled)) {
    Fail(ErrorKind::kRuntime, call,
         ": the argument does not depend on any variable that is being differentiated. Call "
         "enable_grad() on the "
         "inputs before computing it, outside any SuspendGrad. ADFlag::kAllowNoGrad accepts such "
         "an argument.");
  }
  return values;
}

void DefineTraversals(const std::string& name, ad::Mode mode) {
  for (const bool keep_seeds : {false, true}) {
    Define(keep_seeds ? name + "_from" : name,
           [=](Call call, const Arrays& arrays, uint32_t flags) {
             array::Propagate(mode, Endpoints(call, arrays, flags), flags, keep_seeds);
           });
  }
  Define(name + "_to", [mode](Call call, const Arrays& arrays, uint32_t flags) {
    return Arrange(arrays, ad::PropagateTo(mode, Endpoints(call, arrays, flags), flags));
  });
}

Values Tracked(Values values) {
  std::erase_if(values, [](const ad::Value& value) { return value.tape() == nullptr; });
  return values;
}

// To a RecordingScope no values means all, but a user who lists arrays means only those.
struct OpenRecording : Object {
  OpenRecording(Recording::Kind kind, const Arrays& arrays, bool is_for_all) {
    const Values values = Tracked(ValuesOf(arrays));
    if (is_for_all || !values.empty()) scope.emplace(kind, values);
  }

  std::optional<Recording> scope;
};

struct Trace : Object {
  Arrays inputs;
  Arrays outputs;
};

// Gives the function's value, and a Trace.
Owned MakeTrace(Call, const Arrays& primals, const Callback& function) {
  auto trace = std::make_unique<Trace>();
  trace->inputs = MapValues(primals, ad::Watch);
  const OpenRecording resumed(Recording::Kind::kResume, trace->inputs, false);
  const auto same = [](const ad::Value& value) { return value; };
  trace->outputs =
      MapValues(Invoke(function, Owned::List(MapValues(trace->inputs, same))).first, same);
  const bool is_nested = ad::HasOuterDerivative(ValuesOf(trace->outputs), ValuesOf(trace->inputs));
  Arrays value =
      MapValues(trace->outputs, [&](const ad::Value& x) { return is_nested ? x : x.var(); });
  return Owned::List(std::move(value), std::unique_ptr<Object>(std::move(trace)));
}

class Formula : public ad::JvpFormula {
 public:
  Formula(absl::string_view name, const KeptCallback& rule, const Arrays& inputs,
          const Arrays& outputs)
      : name_(name), rule_(rule.callback), inputs_(Zeros(inputs)), outputs_(Zeros(outputs)) {}

  std::string name() const override { return name_; }

  Values Tangents(const ad::JvpCall& call) override {
    const Reply reply =
        Invoke(*rule_, Owned::List(Arrange(inputs_, call.inputs), Arrange(outputs_, call.outputs),
                                   Arrange(inputs_, call.tangents)));
    return SeedsFor(absl::StrCat("tracejit::custom_jvp(): the rule of ", name_), outputs_,
                    reply.first);
  }

 private:
  std::string name_;
  std::shared_ptr<const Callback> rule_;
  Arrays inputs_;  // These two only give types and shapes.
  Arrays outputs_;
};

Arrays CustomJvp(Call call, absl::string_view name, const KeptCallback& rule, const Arrays& inputs,
                 const Arrays& outputs) {
  std::vector<Var> contents;
  for (const ad::Value& value : ValuesOf(outputs)) {
    if (ad::GradEnabled(value)) {
      Fail(ErrorKind::kRuntime, call, ": ", name,
           " captures an array that is being differentiated by, which its rule does not cover. "
           "Make it a part of the "
           "input, or detach() it.");
    }
    contents.push_back(value.var());
  }
  return Arrange(outputs, ad::AttachJvp(MakeRef<Formula>(name, rule, inputs, outputs),
                                        ValuesOf(inputs), contents));
}

}  // namespace

void DefineAutodiff() {
  Define<SetGradEnabled>("set_grad_enabled");
  Define("grad_enabled", [](Call, const Arrays& arrays) {
    return std::ranges::any_of(ValuesOf(arrays), ad::GradEnabled);
  });
  Define<ReplaceGrad>("replace_grad");
  Define("open_recording",
         [](Call, bool resume, const Arrays& arrays, bool is_for_all) -> std::unique_ptr<Object> {
           return std::make_unique<OpenRecording>(
               resume ? Recording::Kind::kResume : Recording::Kind::kSuspend, arrays, is_for_all);
         });

  Define("grad", [](Call, const Arrays& arrays) { return MapValues(arrays, ad::Grad); });
  DefineStore("set_grad", false);
  DefineStore("accum_grad", true);
  Define("clear_grad", [](Call, const Arrays& arrays) {
    std::ranges::for_each(ValuesOf(arrays), ad::ClearGrad);
  });
  DefineTraversals("forward", ad::Mode::kForward);
  DefineTraversals("backward", ad::Mode::kBackward);

  Define<MakeTrace>("trace");
  Define("pushforward", [](Call, const Trace& trace, const Arrays& tangents) {
    const Values seeds = SeedsFor("tracejit::jvp()", trace.inputs, tangents);
    return Arrange(trace.outputs,
                   ad::Pushforward(ValuesOf(trace.inputs), ValuesOf(trace.outputs), seeds));
  });
  Define("pullback", [](Call, const Trace& trace, const Arrays& cotangents) {
    const Values seeds = SeedsFor("tracejit::vjp()", trace.outputs, cotangents);
    return Arrange(trace.inputs,
                   ad::Pullback(ValuesOf(trace.inputs), ValuesOf(trace.outputs), seeds));
  });
  Define<CustomJvp>("custom_jvp");
}

}  // namespace tracejit::capi
