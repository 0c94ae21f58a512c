// The body of a scan: a differentiable function of whole arrays, traced once on placeholders.
//
// As with a loop's body (ad/function/body.h), a derivative is another body that shares its nodes
// and its tape. What it captures stays implicit: the graph and the tape lead there.

#ifndef AD_FUNCTION_SCAN_BODY_H_
#define AD_FUNCTION_SCAN_BODY_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ad/tape/references.h"
#include "ad/tape/slice.h"
#include "ad/tape/tape.h"
#include "ad/tape/value.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

struct ScanBody {
  // A placeholder for state that starts as `initial`. If that has no derivative but `may_get_one`,
  // the placeholder is on the tape tentatively.
  Value AddCarry(const Value& initial, bool may_get_one);
  // A placeholder for one row of `array`.
  Value AddRow(const Value& array, uint32_t width);

  // Whether carry `i` is the same in every step.
  bool IsConstant(size_t i) const { return next[i] == carries[i]; }

  std::vector<Edge> carries;
  std::vector<Edge> rows;
  std::vector<Edge> next;  // For each carry, with its type and width.
  std::vector<Edge> outputs;
  uint64_t first_node = TapeNode::NextId();  // Older nodes of the tape lie outside.
};

// How derivatives flow through a body. Its inputs are its carries, its rows, and the nodes that it
// captures. Its results are the next carries and the outputs.
class ScanFlow {
 public:
  explicit ScanFlow(const ScanBody& body);

  const Slice& slice() const { return slice_; }
  // Each is kNoEntry if it is not on the tape, or if it is an input that nothing uses.
  const std::vector<EntryId>& inputs() const { return inputs_; }
  const std::vector<EntryId>& results() const { return results_; }
  // With zeros for their contents.
  std::vector<Value> Captures() const;
  void VisitReferences(ReferenceVisitor& visitor) const;

  struct Reach {
    std::vector<bool> inputs;
    std::vector<bool> entries;
    std::vector<bool> results;
  };
  // What depends on some of `inputs`, and what some of `results` depend on, in any number of steps.
  // A carry is among both the inputs and the results, or among neither.
  Reach From(std::vector<bool> inputs) const;
  Reach To(std::vector<bool> results) const;

  // For each carry, whether reverse mode is likely to read it.
  std::vector<bool> Residuals(const ScanBody& body) const;

 private:
  Slice slice_;
  size_t carry_count_;
  size_t parameter_count_;
  std::vector<EntryId> inputs_;
  std::vector<EntryId> results_;
};

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_SCAN_BODY_H_
