// The options of a traversal.

#ifndef AD_SWEEP_GRADIENT_FLAGS_H_
#define AD_SWEEP_GRADIENT_FLAGS_H_

#include <cstdint>

namespace tracejit::ad {

// The bits of the Python enum ADFlag.
enum TraverseFlag : uint32_t {
  kClearEdges = 1,
  kClearInput = 2,
  kClearInterior = 4,
  kAllowNoGrad = 8,
  kCreateGraph = 16,  // The gradients are differentiable themselves, and edges are kept.
  kDefaultTraversal = kClearEdges | kClearInput | kClearInterior,
};

}  // namespace tracejit::ad

#endif  // AD_SWEEP_GRADIENT_FLAGS_H_
