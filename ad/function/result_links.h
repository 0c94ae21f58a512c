// Derivatives of one result of a function by another.
//
// The problem: on the tape a call leads from its inputs to its results. But a user may seed one
// result, or ask for its gradient, when the function has computed another from it.
//
// The method: results are sorted into levels by how many others lie before them. Each level but the
// first gets a node of its own, whose function has the tape that lies after the earlier results,
// and takes those as inputs. Going through the levels computes the primal once for each, so these
// nodes also have a Shortcut to the outputs of the whole call, which a sweep takes when it can.

#ifndef AD_FUNCTION_RESULT_LINKS_H_
#define AD_FUNCTION_RESULT_LINKS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "ad/function/taped_function.h"
#include "ad/tape/value.h"

namespace tracejit::ad {

class ResultLinks {
 public:
  // Nothing if an array or a local array would have to be linked.
  static std::optional<ResultLinks> Of(const TapedFunction& function);

  // Takes the operands and the results of ad::Call, and puts the links on the tape.
  void Attach(const Var& guard, absl::Span<const Var> arguments, absl::Span<const Value> inputs,
              std::vector<Value>& results) const;

 private:
  struct Level {
    std::shared_ptr<const TapedFunction> function;
    std::vector<uint32_t> earlier;  // The results that follow its other inputs.
    std::vector<uint32_t> results;
  };

  std::vector<Level> levels_;
  // A result, and an earlier one with the same node.
  std::vector<std::pair<uint32_t, uint32_t>> twins_;
};

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_RESULT_LINKS_H_
