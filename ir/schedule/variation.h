// How values differ across the lanes of a packet.

#ifndef IR_SCHEDULE_VARIATION_H_
#define IR_SCHEDULE_VARIATION_H_

#include <cstdint>
#include <vector>

#include "ir/function/program.h"
#include "ir/schedule/dataflow.h"

namespace tracejit::schedule {

// Each includes the one before it. Inside a loop, only running lanes count.
enum class Variation : uint8_t {
  kUniform,
  kStructured,  // Integer arithmetic on the lane index.
  kVarying,
};

class Variations {
 public:
  explicit Variations(const Dataflow& flow)
      : flow_(flow), program_(flow.program()), variations_(program_.size()) {}

  Variation operator[](StepId id) const { return variations_[id]; }
  void Set(StepId id, Variation variation) { variations_[id] = variation; }

  // The variation that follows from those of a step's operands.
  Variation Infer(StepId id) const;

  // Gives the steps in `loop` the least variations that hold in all iterations. Those of its inputs
  // must be known. With `varying_state`, no state is uniform.
  void Solve(StepId loop, bool varying_state);

  // Whether some lanes may run more iterations than others.
  bool Diverges(StepId loop) const;

 private:
  void Reset(StepId loop);
  bool Raise(StepId loop);

  const Dataflow& flow_;
  const Program& program_;
  std::vector<Variation> variations_;
};

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_VARIATION_H_
