#include "ad/function/taped_function.h"

#include <mutex>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "ad/function/body.h"
#include "ad/tape/recording.h"
#include "ir/base/error.h"
#include "ir/base/flags.h"
#include "ir/base/origin.h"
#include "ir/base/short_lock.h"
#include "ir/function/interner.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"
#include "ir/transform/inline.h"

namespace tracejit::ad {
namespace {

constinit ShortLock derivatives_lock;
const bool kForkSafe = HoldAcrossFork<derivatives_lock>();

// A function, recorded into a body that has nothing to do with where the thread is.
class Instance {
 public:
  explicit Instance(const TapedFunction& function)
      : traced_(TracedCode::Begin()), body_(NewBody(function.primal()->body().backend)) {
    const Function& primal = *function.primal();
    const ScopedContext inside(body_.scope.get(), body_.mask, /*strict=*/false);
    const auto zero = [&](Type type) { return trace::Literal(primal.body().backend, type, 0); };
    std::vector<Var> arguments;
    for (const Function::Parameter& parameter : primal.parameters()) {
      arguments.push_back(
          body_.AddParameter(zero(primal.body()[parameter.step].type), false).var());
    }
    for (const TapeCode::Node& node : function.tape().nodes) {
      if (node.kind == Operation::Kind::kParameter) body_.AddParameter(zero(node.type), true);
    }
    const std::vector<Var> steps = transform::InlineSteps(primal, body_.mask, arguments);
    body_.results = RecordAgain(function.tape(), body_.scope.get(), steps,
                                absl::MakeConstSpan(body_.parameters).subspan(arguments.size()));
    for (size_t i = 0; i < body_.results.size(); ++i)
      body_.results[i].var = steps[primal.results()[i]];
    argument_count_ = arguments.size();
  }

  const TapedBody& body() const { return body_; }

  // A choice of inputs as one of the body's parameters.
  std::vector<bool> Parameters(const std::vector<bool>& inputs) const {
    std::vector<bool> parameters(argument_count_);
    parameters.insert(parameters.end(), inputs.begin(), inputs.end());
    return parameters;
  }

  // The function from the parameters of `swept`, a derivative of the body, to `outputs`.
  TapedFunction::Derivative Finish(const TapedBody& swept, absl::Span<const Edge> outputs) {
    const ScopedContext inside(body_.scope.get(), body_.mask, /*strict=*/false);
    absl::flat_hash_map<uint64_t, uint32_t> by_var;
    absl::flat_hash_map<const TapeNode*, uint32_t> by_node;
    traced_.primal.mask = body_.mask;
    for (uint32_t i = 0; i < swept.parameters.size(); ++i) {
      const Edge& parameter = swept.parameters[i];
      traced_.primal.entrances.push_back({parameter.var, parameter.var});
      by_var[parameter.var.id()] = by_node[parameter.node()] = i;
    }

    TapedFunction::Derivative derivative;
    std::vector<Value> results;
    for (const Edge& output : outputs) {
      TapedFunction::Derivative::Output& place = derivative.outputs.emplace_back();
      if (!output.var) continue;
      if (const auto same = by_var.find(output.var.id());
          same != by_var.end() && swept.parameters[same->second] == output) {
        place.value = same->second;
        continue;
      }
      place.result = static_cast<uint32_t>(results.size());
      results.push_back(output.value());
    }
    if (results.empty()) return derivative;

    std::optional<Outline> outline = MakeOutline(traced_, results, Outputs::kAll);
    if (!outline) FailInternal("the derivative of a function is no function");
    for (const Var& argument : outline->primal.arguments) {
      // A loop that is replayed has zeros for the arrays that it wrote, and nothing needs what its
      // inner loops and calls write there.
      derivative.arguments.push_back(argument.is_literal() ? kNoSource : by_var.at(argument.id()));
    }
    for (const Value& input : outline->inputs) {
      const auto found = by_node.find(input.tape());
      derivative.inputs.push_back(found != by_node.end() && input.tape() != nullptr ? found->second
                                                                                    : kNoSource);
    }
    // It is not interned: a linear function would own itself.
    derivative.function = std::make_shared<TapedFunction>(TapedFunction::Content{
        Function::Get(std::move(outline->primal.code)), std::move(outline->tape)});
    for (size_t i = 0; i < derivative.arguments.size(); ++i) {
      const Use use = derivative.function->primal()->parameters()[i].use;
      if (derivative.arguments[i] == kNoSource && use == Use::kRead)
        FailInternal("the derivative of a function reads an array that it did not get");
    }
    for (size_t i = 0; i < results.size(); ++i) {
      const uint32_t array = derivative.function->primal()->written(i);
      if (array != kNoParameter && derivative.arguments[array] == kNoSource)
        FailInternal("the derivative of a function gives an array that it did not get");
    }
    return derivative;
  }

 private:
  ScopedContext outside_{nullptr, Var(), /*strict=*/false};
  RecordingScope recording_{RecordingScope::Kind::kResume};
  TracedCode traced_;
  TapedBody body_;
  size_t argument_count_ = 0;
};

}  // namespace

std::shared_ptr<const TapedFunction> TapedFunction::Get(Content content) {
  return Interner<TapedFunction>::Get(
      absl::HashOf(content.primal, HashOf(content.tape)), content,
      [&] { return std::make_shared<const TapedFunction>(std::move(content)); });
}

const TapedFunction::Derivative& TapedFunction::Cached(std::vector<bool> choice, bool backward,
                                                       bool differentiable,
                                                       absl::FunctionRef<Derivative()> make) const {
  choice.insert(choice.end(), {backward, differentiable, HasFlag(Flag::kFastMath),
                               HasFlag(Flag::kDeterministic), NotesOrigins()});
  {
    const std::lock_guard lock(derivatives_lock);
    if (const auto known = derivatives_.find(choice); known != derivatives_.end())
      return known->second;
  }
  const std::vector<uint32_t>& origins = primal()->body().origins;
  const ScopedOrigin origin((origins.empty() ? 0 : origins.back()) | kDerivative);
  Derivative derivative = make();
  const std::lock_guard lock(derivatives_lock);
  return derivatives_.try_emplace(std::move(choice), std::move(derivative)).first->second;
}

const TapedFunction::Derivative& TapedFunction::Forward(const std::vector<bool>& inputs,
                                                        bool differentiable) const {
  return Cached(inputs, /*backward=*/false, differentiable, [&] {
    Instance instance(*this);
    const BodyFlow::Linearized linear =
        BodyFlow(instance.body()).Linearize(instance.Parameters(inputs), differentiable);
    return instance.Finish(linear.function, linear.tangents);
  });
}

const TapedFunction::Derivative& TapedFunction::Backward(const std::vector<bool>& results,
                                                         const std::vector<bool>& inputs,
                                                         bool differentiable) const {
  std::vector<bool> choice = results;
  choice.insert(choice.end(), inputs.begin(), inputs.end());
  return Cached(std::move(choice), /*backward=*/true, differentiable, [&] {
    Instance instance(*this);
    const BodyFlow::Transposed transposed =
        BodyFlow(instance.body()).Transpose(results, instance.Parameters(inputs), differentiable);
    const size_t first_input = primal()->parameters().size();
    std::vector<Edge> outputs(transposed.terms.begin() + first_input, transposed.terms.end());
    for (const auto& array : transposed.arrays) outputs.push_back(array.sum);
    Derivative derivative = instance.Finish(transposed.function, outputs);
    for (const auto& array : transposed.arrays)
      derivative.arrays.push_back(array.input - first_input);
    return derivative;
  });
}

}  // namespace tracejit::ad
