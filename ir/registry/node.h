// A node of the traced graph. Code outside ir/ and the runtime sees nodes only through Var.
//
// A node's value never changes. Evaluation turns it into kData in place and drops its operands.
// The operands of an elementwise op have its width, or width 1. The other ops of a graph are:
//
//   kLiteral             `bits` in every lane.
//   kArgument            The same, but never folded or built into a kernel.
//   kLane                The UInt32 index of each lane.
//   kData                The contents of `buffer`.
//   kCopy(x)             x, in a wider array or in another scope.
//   kMerge(mask, a, b)   kSelect for the end of a branch: work that only `a` needs may be skipped.
//   kCheck(index, size, mask)
//       `mask & index < size`. An active lane that fails taints what depends on it. `mode` is an
//       Access, and `bits` numbers the location in the user's program.
//   kGather(array, index, mask)
//       Like all memory ops, it trusts the indices of active lanes.
//   kScatter(array, value, index, mask)
//       The next version of the array, whose width it has. `mode` is a ReduceOp and kDisjoint.
//   kAtomic(array, value, index, mask[, expected])
//       Result 0 is the next version and result 1 the old elements. `mode` is an AtomicOp.
//   kReduce(x)           `mode` is a ReduceOp.
//   kRoutine(inputs...)  See ir/base/routine.h.
//   kIterate(arrays...)  Repeats a function of whole arrays: see ir/function/procedure.h.
//   kParameter           Bound by one kLoop, or still free in a function's body. One that has no
//                        scope is a placeholder for a whole array: see ir/trace/placeholder.h.
//   kLoop(...)           See LoopLayout. Result i is the final value of state i.
//   kCall(guard, arguments...)
//       Runs a Function (ir/function/function.h) in the lanes of `guard`. In the others it has no
//       effects, and arbitrary results.
//   kExternal(handle, mask, arguments...)
//       Calls the host code of ir/base/external.h. The arguments and the `mode` results are UInt32,
//       and the results are zero where the mask is false.
//   kResult(node)        Result number `bits` of an op that has several.
//   kLocalFill(x), kLocalWrite(local, value, index, mask), kLocalAdd(local, local)
//       A private array of `length` elements for each lane. In a buffer, element i of lane j is at
//       `i * width + j`.
//   kLocalRead(local, index, mask)
//   kMatVec(array, offset, mask, x...)
//       Result i is row i of a matrix in the array times the lane's vector, or zero where the mask
//       is false. The matrix starts at `offset`; see ir/base/matrix_shape.h for the rest.
//   kOuterAdd(array, a0, offset, mask, a1..., b...)
//       The next version of the array, with a[i] * b[j] added to each element (i, j) of such a
//       matrix. A factor of zero suppresses one that is not finite. `mode` is ReduceOp::kAdd.

#ifndef IR_REGISTRY_NODE_H_
#define IR_REGISTRY_NODE_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "ir/base/buffer.h"
#include "ir/base/op.h"
#include "ir/base/routine.h"
#include "ir/base/type.h"

namespace tracejit {

class Function;
class Scope;
struct Iteration;
struct Node;

// In the mode of a kScatter: no element is written by both it and the scatter that it follows.
inline constexpr uint8_t kDisjoint = 0x40;

// The mode of a kArgument whose value is the width of some array.
inline constexpr uint8_t kHoldsWidth = 1;

// The modes of a kCopy that is more than a broadcast.
enum CopyMode : uint8_t {
  kEntering = 1,  // It moves a value into a branch.
  kOpaque = 2,    // It stands for any value, so nothing is folded through it or looks behind it.
};

// The call that an index belongs to, for messages.
enum class Access : uint8_t { kGather, kScatter, kSwitch, kLocalRead, kLocalWrite };

// The mode of a kLoop: a promise about state 0, a UInt32, that allows faster code.
enum class LoopHint : uint8_t {
  kNone,
  kCountdown,  // The loop runs while it is not zero, and takes one off it each time.
  kSeek,       // It counts up from 1, and the condition is `state 0 < bound`.
};

// Where the operands of a kLoop are. Lanes outside the entry mask keep their initial state. The
// mask parameter is true in running lanes, and keeps the body's memory ops inside the loop.
struct LoopLayout {
  static constexpr uint32_t kEntry = 0;
  static constexpr uint32_t kMask = 1;

  explicit LoopLayout(size_t operand_count)
      : states(static_cast<uint32_t>(operand_count / 3 - 1)) {}
  uint32_t parameter(uint32_t i) const { return 2 + i; }
  uint32_t initial(uint32_t i) const { return 2 + states + i; }
  uint32_t condition() const { return 2 + 2 * states; }
  uint32_t next(uint32_t i) const { return 3 + 2 * states + i; }

  uint32_t states;
};

// What does not fit into a node whose op HasExtra().
struct NodeExtra {
  std::vector<Node*> operands;
  std::vector<Node*> results;  // Not owned; null once a result is freed or evaluated.
  Bits bits = 0;               // In place of Node::bits.
  Routine routine;
  std::shared_ptr<const Function> function;
  std::shared_ptr<const Iteration> iteration;
};

constexpr bool HasExtra(Op op) {
  return HasSeveralResults(op) || op == Op::kRoutine || op == Op::kOuterAdd;
}

struct Node {
  absl::Span<Node* const> operands() const {
    if (HasExtra(op)) return extra->operands;
    return {inline_operands.data(), inline_count};
  }

  // Fixed for the node's life, and readable without the graph's lock.
  uint64_t id = 0;         // Never reused. An operand's is lower than its user's.
  Scope* scope = nullptr;  // Owned. The innermost region that the value depends on.
  uint32_t width = 0;
  uint32_t length = 0;  // Zero except in local arrays.
  uint32_t origin = 0;  // Under a profile, the number of the place in the user's program.
  Type type = Type::kBool;
  BackendId backend = BackendId::kCpu;
  bool is_literal = false;
  bool is_version = false;   // A whole array that scatters produce, or that a loop carries as such.
  bool is_abstract = false;  // It depends on a placeholder, and so has no contents to compute.
  bool is_formula = false;   // It was traced from literals and the lane's index alone.

  // About how many launches must follow one another to compute it, up to 255.
  std::atomic<uint8_t> stages = 0;
  std::atomic<uint32_t> handles = 0;  // Vars. Only under the lock does it leave or reach zero.
  std::atomic<uint32_t> depth = 0;    // An upper bound on the chain of pending nodes below.

  // Guarded by the graph's lock.
  uint32_t uses = 0;  // Occurrences as an operand.
  Op op = Op::kLiteral;
  uint8_t mode = 0;
  uint8_t inline_count = 0;
  bool was_computed : 1 = false;   // An evaluation has computed it and kept no copy.
  bool is_superseded : 1 = false;  // A loop body has written the next version of this array.
  bool has_label : 1 = false;
  uint32_t visit_index = 0;  // Scratch for the traversal that has number `visit`.
  uint64_t visit = 0;
  union {
    Bits bits = 0;
    Buffer* buffer;    // Owned.
    NodeExtra* extra;  // Owned.
  };
  std::array<Node*, 4> inline_operands = {};

  // For value numbering, a node is listed at its newest operand: an equal node can only be there.
  Node* first_user = nullptr;
  Node* next = nullptr;
  Node** link = nullptr;  // What points to this node in its list, if it is in one.
};

}  // namespace tracejit

#endif  // IR_REGISTRY_NODE_H_
