// Makes a function of code that has been traced into the graph.
//
// The user's code is always traced in place, where it may do anything. Only afterwards is it known
// whether it worked lane by lane. If it did not, the trace simply stays as it is.

#ifndef IR_TRANSFORM_OUTLINE_H_
#define IR_TRANSFORM_OUTLINE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "ir/function/function.h"
#include "ir/registry/var.h"
#include "ir/trace/subgraph.h"

namespace tracejit::transform {

// A value through which code was entered, and the one that it stands for.
struct Entrance {
  Var inside;
  Var outside;
};

struct TracedCode {
  uint64_t first_node = 0;  // Graph::next_id() before it was traced.
  // The mask of its lanes, which becomes the guard. If it is empty, all lanes count.
  Var mask;
  std::vector<Entrance> entrances;
};

// The code of a function, and arguments for which it gives what was traced.
struct Outline {
  FunctionCode code;
  std::vector<Var> arguments;
  std::vector<uint64_t> sources;  // The id of each argument as the code saw it.
  std::vector<StepId> kept;       // The step of each value that was to be kept.
  uint32_t width = 1;             // Of the lanes.
};

// The inside of traced code is what depends on its mask, on its entrances, or on the copies that
// entered a branch. All else that it uses
// becomes a parameter, so work that does not depend on the call stays outside of it.
class Outliner {
 public:
  // Looks at what `roots` depend on. The thread must be just outside of the code again.
  Outliner(const TracedCode& traced, absl::Span<const Var> roots);

  // Whether the code computes `var`, which must be a root.
  bool Computes(const Var& var) const { return positions_.contains(var.id()); }

  // The function that gives `results` and has steps for `kept`, all of which are roots. Nothing if
  // the code breaks a rule of ir/function/function.h, or mixes widths.
  std::optional<Outline> Finish(absl::Span<const Var> results, absl::Span<const Var> kept) const;

 private:
  class Writer;

  const TracedCode& traced_;
  std::vector<trace::NodeCopy> nodes_;                 // Those inside, oldest first.
  absl::flat_hash_map<uint64_t, uint32_t> positions_;  // In `nodes_`, by id.
  absl::flat_hash_map<uint64_t, const Var*> entrances_;
};

}  // namespace tracejit::transform

#endif  // IR_TRANSFORM_OUTLINE_H_
