// Differentiable functions of one lane.
//
// A derivative is such a function too. It is made once, by recording the function into a body of
// its own, sweeping that body, and outlining what the sweep gave. It computes again what it needs
// of the primal, so a call keeps only its arguments.

#ifndef AD_FUNCTION_TAPED_FUNCTION_H_
#define AD_FUNCTION_TAPED_FUNCTION_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ad/function/outline.h"
#include "ad/function/tape_code.h"
#include "ad/tape/value.h"
#include "ir/function/function.h"

namespace tracejit::ad {

class TapedFunction {
 public:
  // A derivative, and how to call it. Its values are taken from one list: the arguments of the
  // primal call, its inputs, the seeds that were chosen, and an accumulator for each of `arrays`.
  struct Derivative {
    // A result, or a value of the list, or else zero.
    struct Output {
      uint32_t result = kNoResult;
      uint32_t value = kNoSource;
    };

    std::shared_ptr<const TapedFunction> function;  // Null if there are no results.
    std::vector<uint32_t> arguments;  // Or kNoSource for an array that no result depends on.
    std::vector<uint32_t> inputs;     // Or kNoSource for one that no derivative reaches.
    std::vector<size_t> arrays;       // The inputs that it scatters to, in reverse mode.
    // The tangent of each result. Or each input's term, and then each accumulator.
    std::vector<Output> outputs;
  };

  struct Content {
    std::shared_ptr<const Function> primal;
    TapeCode tape;
  };

  // The one function with this code, which brings along the derivatives that it has had.
  static std::shared_ptr<const TapedFunction> Get(Content content);

  explicit TapedFunction(Content content) : content_(std::move(content)) {}

  bool operator==(const Content& other) const {
    return content_.primal == other.primal && content_.tape == other.tape;
  }

  const std::shared_ptr<const Function>& primal() const { return content_.primal; }
  const TapeCode& tape() const { return content_.tape; }
  size_t size() const { return primal()->size() + tape().nodes.size(); }

  // These are cached. `inputs` have tangents or are wanted, and `results` have cotangents.
  const Derivative& Forward(const std::vector<bool>& inputs, bool differentiable) const;
  const Derivative& Backward(const std::vector<bool>& results, const std::vector<bool>& inputs,
                             bool differentiable) const;

 private:
  const Derivative& Cached(std::vector<bool> choice, bool backward, bool differentiable,
                           absl::FunctionRef<Derivative()> make) const;

  Content content_;
  mutable std::map<std::vector<bool>, Derivative> derivatives_;
};

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_TAPED_FUNCTION_H_
