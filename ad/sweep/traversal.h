// A sweep that starts from stored gradients and stores its results.

#ifndef AD_SWEEP_TRAVERSAL_H_
#define AD_SWEEP_TRAVERSAL_H_

#include <cstdint>
#include <vector>

#include "ad/tape/slice.h"
#include "ad/tape/tape.h"
#include "ad/tape/value.h"

namespace tracejit::ad {

struct Traversal {
  struct Seed {
    Edge node;
    Value gradient;
  };

  bool is_backward = true;
  uint32_t flags = 0;  // Of ad/sweep/gradient.h.
  std::vector<TapeNode*> ends;
  std::vector<TapeNode*> starts;
  std::vector<TapeNode*> targets;  // They keep their gradients, whatever the flags.
  // These take the place of the stored gradients of their nodes.
  std::vector<Seed> seeds;
  // Instead they were held back from earlier traversals: they are added, and are masked already.
  bool resumes = false;
};

// Is shown the part of the tape that each of this thread's traversals covers, once it has run.
class TraversalObserver {
 public:
  virtual void OnTraversal(const Traversal& traversal, const Slice& slice) = 0;

 protected:
  ~TraversalObserver() = default;
};

// Inside a symbolic loop, a backward traversal stops at the nodes outside, and defers their
// gradients until the loop ends. If it throws, no gradient or edge has changed.
void RunTraversal(const Traversal& traversal);

// Adds to the stored gradient of `node`. Within a symbolic loop that the node is outside of, each
// running lane adds its own in each iteration.
void AddToGradient(TapeNode& node, const Value& gradient);

// Warns if a derivative will miss a part because an earlier traversal cleared its edges.
void WarnOfLostEdges(const Slice& slice);

}  // namespace tracejit::ad

#endif  // AD_SWEEP_TRAVERSAL_H_
