// What the two modes of a loop share: the calls of its functions, and what becomes of its state.

#ifndef ARRAY_CONTROL_LOOP_CALLS_H_
#define ARRAY_CONTROL_LOOP_CALLS_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "ad/function/region.h"
#include "array/control/captures.h"
#include "array/control/state.h"

namespace tracejit::array {

// Both may change the arrays of `state` in place, or replace them by others of the same types.
using LoopCondition = std::function<ArrayRef(Arrays& state)>;
using LoopBody = std::function<void(Arrays& state)>;

struct WhileOptions {
  Mode mode = Mode::kDefault;
  // Whether evaluated mode may drop finished lanes. The default follows the thread's flags.
  std::optional<bool> compress = {};
  std::vector<std::string> names = {};  // Of the state, for messages.
  // What the condition gives for the initial state, if the caller has asked it already.
  ArrayRef entry = {};
  // Arrays from outside that the functions are known to rebind, which saves finding that out.
  Arrays captured = {};
  Describe describe = {};
  // Called when the loop has undone its calls of the functions, and is about to start again.
  std::function<void()> on_restart = {};
};

inline constexpr absl::string_view kWhileLoop = "tracejit.while_loop()";

// A mode sees only the *variables*: the entries of the state that are passed as copies. The others
// are passed as themselves, and to the mode they are captured arrays like any other.
class LoopCalls {
 public:
  LoopCalls(const Arrays& state, const LoopCondition& condition, const LoopBody& body,
            const WhileOptions& options);

  size_t size() const { return variables_.size(); }
  Array& original(size_t i) const { return *variables_[i].original; }
  const std::string& name(size_t i) const { return names_[variables_[i].position]; }
  const Describe& describe() const { return options_.describe; }
  void Restart() const {
    if (options_.on_restart) options_.on_restart();
  }

  // `values` has an array for each variable.
  Condition Test(Arrays& values);
  void Step(Arrays& values);

  // After an iteration in `region`: finds the variables that were changed under another name too.
  // If there are any, they are variables no longer, and the loop must start again.
  bool FindAliases(const ad::Region& region);

  // The final state, from the final values of the variables. `initial` are copies from before.
  Arrays Settle(const Arrays& initial, const Arrays& finals) const;

 private:
  struct Variable {
    ArrayRef original;
    size_t position;
    bool is_kept = true;  // No call has replaced its copy.
    bool is_changed = false;
    bool is_written = false;
  };

  void Call(Arrays& values, absl::FunctionRef<void(Arrays&)> function);
  [[noreturn]] void FailReplaced(size_t position) const;

  const Arrays& state_;
  const LoopCondition& condition_;
  const LoopBody& body_;
  const WhileOptions& options_;
  std::vector<std::string> names_;
  std::vector<Variable> variables_;
};

}  // namespace tracejit::array

#endif  // ARRAY_CONTROL_LOOP_CALLS_H_
