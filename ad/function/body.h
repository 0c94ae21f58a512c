// Differentiable functions of per-lane values: the bodies of loops, and their derivatives.
//
// A body is recorded once. Its derivative is another function in the same scope, with more
// parameters, which shares its nodes and its tape. So rules and the user's callbacks meet the very
// values that they saw at first, and nothing is traced again.

#ifndef AD_FUNCTION_BODY_H_
#define AD_FUNCTION_BODY_H_

#include <cstddef>
#include <vector>

#include "absl/types/span.h"
#include "ad/tape/references.h"
#include "ad/tape/slice.h"
#include "ad/tape/tape.h"
#include "ad/tape/value.h"
#include "ir/base/ref.h"
#include "ir/registry/scope.h"
#include "ir/trace/body.h"

namespace tracejit::ad {

struct TapedBody {
  // Appends a parameter with the type and dimensions of `like`.
  Value AddParameter(const Var& like, bool differentiable);
  // Without any part in the tape.
  TapedBody Detached() const;
  trace::Body Primal() const;
  void VisitReferences(ReferenceVisitor& visitor) const;

  Ref<Scope> scope;
  Var mask;
  std::vector<Edge> parameters;
  std::vector<Edge> results;
};

// A function with no parameters yet, in a new scope within the thread's.
TapedBody NewBody(BackendId backend);

// How derivatives flow through a function. Its inputs are its parameters, and then its captures:
// the nodes from outside that it uses.
class BodyFlow {
 public:
  explicit BodyFlow(const TapedBody& function);
  // With the captures in a given order. It must have each of them.
  BodyFlow(const TapedBody& function, absl::Span<const Edge> captures);

  const TapedBody& body() const { return function_; }
  size_t input_count() const { return inputs_.size(); }
  // With zeros for their contents.
  std::vector<Value> Captures() const;
  void VisitReferences(ReferenceVisitor& visitor) const;

  // The results that depend on some of `inputs`, and the inputs that some of `results` depend on.
  std::vector<bool> ResultsOf(const std::vector<bool>& inputs) const;
  std::vector<bool> InputsOf(const std::vector<bool>& results) const;

  // The values that the derivatives of `results` are computed from. Folding may have dropped them
  // from the results themselves, as it does the mask of `select(mask, x, x)`.
  std::vector<Var> PrimalsOf(const std::vector<bool>& results) const;

  struct Linearized {
    // It has a further parameter for the tangent of each chosen input, and the original results.
    TapedBody function;
    std::vector<Edge> tangents;  // Of each result; empty for zero.
  };
  Linearized Linearize(const std::vector<bool>& inputs, bool differentiable) const;

  struct Transposed {
    struct Array {
      size_t input;
      Edge sum;  // Its parameter, plus what the function's gathers scatter back.
    };
    // It has a further parameter for the cotangent of each chosen result and then for each of
    // `arrays`, and the original results.
    TapedBody function;
    std::vector<Edge> terms;  // The lane's own share of each input's adjoint; empty for zero.
    std::vector<Array> arrays;
  };
  Transposed Transpose(const std::vector<bool>& results, const std::vector<bool>& wanted_inputs,
                       bool differentiable) const;

 private:
  std::vector<bool> EntriesOf(const std::vector<EntryId>& ids,
                              const std::vector<bool>& chosen) const;
  Var InputLike(size_t input) const;

  TapedBody function_;
  Slice slice_;
  std::vector<EntryId> inputs_;
  std::vector<EntryId> results_;
};

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_BODY_H_
