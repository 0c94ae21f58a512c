// Functions that take their arguments by value, and that can be called again without being traced.
//
// What a function scatters stays, and its other changes to its arguments do not. It may do whatever
// straight code may. If it has worked lane by lane, its trace becomes a call.

#ifndef ARRAY_CONTROL_FUNC_H_
#define ARRAY_CONTROL_FUNC_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "ad/function/region.h"
#include "ad/function/result_links.h"
#include "ad/function/taped_function.h"
#include "array/control/branches.h"
#include "array/control/state.h"
#include "ir/registry/scope.h"

namespace tracejit::array {

// Runs `function` for all running lanes, in place, and gives its results in new slots.
Arrays CallByValue(const Arm& function, const Arrays& arguments);

// All that a trace may depend on, of the arguments and of the thread: types, sizes, flags and the
// like.
std::vector<uint64_t> SignatureOf(const Arrays& arguments);

class TracedFunc {
 public:
  struct Outcome;

  // `captures` are all arrays that `function` can reach other than through its arguments.
  static Outcome Trace(const Arm& function, const Arrays& arguments, const Arrays& captures);

  // The results for other arguments with the same signature. The caller knows that all else which
  // the function can reach is as it was. Nothing if it must be traced again even so.
  std::optional<Arrays> Call(const Arrays& arguments) const;

  // Arrays with the types and shapes of the results.
  const Arrays& layouts() const { return layouts_; }

 private:
  class Tracer;

  // Where a call gets a value from.
  struct Source {
    enum class Kind : uint8_t { kCaptured, kArgument, kMask, kResult };

    Kind kind = Kind::kCaptured;
    uint32_t number = 0;  // Among the leaves of the arguments, or among the results.
    ad::Value captured = {};
  };

  std::vector<ad::Value> CallFunction(absl::Span<const ad::Value> leaves) const;

  std::shared_ptr<const ad::TapedFunction> function_;
  ad::ResultLinks links_;
  Var guard_;
  std::vector<Source> arguments_;
  std::vector<Source> inputs_;
  std::vector<Source> outputs_;
  Arrays layouts_;
  // The leaves of the arguments that must be the very same again.
  std::vector<std::pair<uint32_t, ad::ValueId>> fixed_;
  // A loop must hear of each array that its body addresses, so such a trace serves one loop only.
  bool addresses_arrays_ = false;
  Ref<Scope> body_;
};

struct TracedFunc::Outcome {
  Arrays results;
  bool is_function = false;  // If not, CallByValue would have done as well.
  // Empty if the call had effects, or depended on more than its signature and what it captured.
  std::optional<TracedFunc> trace;
};

}  // namespace tracejit::array

#endif  // ARRAY_CONTROL_FUNC_H_
