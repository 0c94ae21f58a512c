// Functions of whole arrays, and the op that repeats one.
//
// Unlike a Function, a procedure has widths, and may hold anything that a graph may: reductions,
// scatters, routines, loops and further iterations. It is scheduled once, like a graph.

#ifndef IR_FUNCTION_PROCEDURE_H_
#define IR_FUNCTION_PROCEDURE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/function/program.h"

namespace tracejit {

struct Procedure {
  // A kData step is the parameter with number Step::index, and the states are the first steps. No
  // step is marked as stored.
  Program body;
  Bindings bindings;  // Without buffers.
  uint32_t parameter_count = 0;
  // The kArgument that holds the number of the iteration, or kNoStep.
  StepId number = kNoStep;
  std::vector<StepId> results;
  std::vector<uint64_t> trace_order;  // For each step.
};

struct Trips {
  uint32_t most = 0;
  // Iterations are numbered from 0 up, or else down to 0.
  bool is_reversed = false;
  // A state that is one Bool. Once it is false, no further iteration starts.
  std::optional<uint32_t> condition = std::nullopt;
  std::string progress = {};  // The label of a progress bar, if there is to be one.
};

// What a kIterate does. The first parameters of the procedure are its states: result i is the next
// value of state i, and its last value is result i of the op. The operands of the op are:
//
//   - the first value of each state, but for the last `blank` ones, which start out arbitrary;
//   - the other parameters;
//   - if it `has_count`, one UInt32 that takes the place of `trips.most` if it is less.
struct Iteration {
  uint32_t states() const { return static_cast<uint32_t>(procedure.results.size()); }

  Procedure procedure;
  Trips trips;
  uint32_t blank = 0;
  bool has_count = false;
};

}  // namespace tracejit

#endif  // IR_FUNCTION_PROCEDURE_H_
