// Operations whose derivatives the user's code computes.

#ifndef AD_RULES_CUSTOM_H_
#define AD_RULES_CUSTOM_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "ad/tape/references.h"
#include "ad/tape/value.h"
#include "ir/base/ref.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

// The callbacks get values that are off the tape, with zeros for missing seeds, and may return
// empty Values for zero. They run isolated, so they may start traversals of their own. The tangents
// of all inputs are their stored gradients during Forward, and what Backward adds to those of the
// implicit ones, directly or by a traversal, are their adjoints. What the callbacks compute cannot
// be differentiated again: an attempt is an error.
class CustomCallbacks : public RefCounted<CustomCallbacks> {
 public:
  virtual ~CustomCallbacks() = default;

  virtual std::string name() const = 0;
  // From a tangent for each explicit input to one for each output.
  virtual std::vector<Value> Forward(absl::Span<const Value> tangents) = 0;
  // From a cotangent for each output to one for each explicit input.
  virtual std::vector<Value> Backward(absl::Span<const Value> cotangents) = 0;
  // Reports what they hold.
  virtual void VisitReferences(ReferenceVisitor& /*visitor*/) const {}
};

// Puts `outputs` on the tape, if an input is recorded. None of the values may be empty.
std::vector<Value> AttachCustom(Ref<CustomCallbacks> callbacks, absl::Span<const Value> inputs,
                                absl::Span<const Value> implicit_inputs,
                                absl::Span<const Var> outputs);

}  // namespace tracejit::ad

#endif  // AD_RULES_CUSTOM_H_
