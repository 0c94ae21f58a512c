// How values differ across the lanes of a packet.

#ifndef IR_SCHEDULE_SHAPES_H_
#define IR_SCHEDULE_SHAPES_H_

#include <cstdint>
#include <vector>

#include "ir/schedule/dataflow.h"
#include "ir/schedule/program.h"

namespace tracejit::schedule {

// Each includes the one before it. Inside a loop, only running lanes count.
enum class Shape : uint8_t {
  kUniform,
  kStructured,  // Integer arithmetic on the lane index.
  kVarying,
};

class Shapes {
 public:
  explicit Shapes(const Dataflow& flow)
      : flow_(flow), program_(flow.program()), shapes_(program_.size()) {}

  Shape operator[](StepId id) const { return shapes_[id]; }
  void Set(StepId id, Shape shape) { shapes_[id] = shape; }

  // The shape that follows from those of a step's operands.
  Shape Infer(StepId id) const;

  // Gives the steps in `loop` the least shapes that hold in all iterations. Those of its inputs
  // must be known. With `varying_state`, no state is uniform.
  void Solve(StepId loop, bool varying_state);

  // Whether some lanes may run more iterations than others.
  bool Diverges(StepId loop) const;

 private:
  void Reset(StepId loop);
  bool Raise(StepId loop);

  const Dataflow& flow_;
  const Program& program_;
  std::vector<Shape> shapes_;
};

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_SHAPES_H_
