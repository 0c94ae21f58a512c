// Runs a loop over whole arrays one iteration at a time, and stores its state after each.

#ifndef ARRAY_CONTROL_EVALUATED_LOOP_H_
#define ARRAY_CONTROL_EVALUATED_LOOP_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ad/function/control_flow.h"
#include "ad/rules/access_log.h"
#include "ad/sweep/isolation.h"
#include "array/control/state.h"
#include "ir/registry/scope.h"

namespace tracejit::array {

class EvaluatedLoop {
 public:
  // `entry` is the condition as it is before the loop. With `compress`, lanes that have finished
  // are dropped from the state after each iteration, unless the first one addresses the state by
  // index or uses a local array: those would no longer line up. Throws inside a symbolic loop.
  EvaluatedLoop(const Arrays& state, std::vector<std::string> names, const Array& entry,
                bool compress);

  // Starts an iteration and gives its state in new slots, or nothing if no lane is left.
  std::optional<Arrays> Begin();
  // Ends it, with the state that it computed and the condition for that state.
  void End(const Arrays& next, const Array& condition);

  Arrays Finish();

 private:
  struct Leaf {
    ad::Value value;
    ad::Value whole;  // If `value` is compressed: all lanes, of which the running ones are stale.
    bool governed = false;
    bool changed = false;
  };
  struct Variable {
    std::string name;
    ArrayRef layout;
    std::vector<Leaf> leaves;
  };

  void Advance(const Variable& variable, Leaf& leaf, const ad::Value& next);
  bool CanCompress() const;
  // Keeps the first `count` of the lanes that `positions` lists.
  void Compress(const Var& positions, uint32_t count);
  // Stores the state, and returns whether any lane is running.
  bool Evaluate();

  Condition entry_;
  bool compress_;
  std::vector<Variable> variables_;
  Var active_;
  Var origins_;         // Once compressed: where each lane was at first.
  uint32_t width_ = 0;  // Once compressed: the number of lanes at first.
  bool started_ = false;

  ScopedContext context_;
  ad::Isolation isolation_;
  std::optional<ad::AccessLog> accesses_;
  std::optional<ad::MaskedRegion> iteration_;
};

}  // namespace tracejit::array

#endif  // ARRAY_CONTROL_EVALUATED_LOOP_H_
