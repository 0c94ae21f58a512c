// How a garbage collector learns what a rule holds.
//
// A rule may hold an object of the host language, which may hold arrays that lead back to the rule.
// Counting never frees such a cycle. What a rule does not report counts as held from outside, so a
// rule that reports nothing is safe, and only keeps the cycles through it alive.

#ifndef AD_TAPE_REFERENCES_H_
#define AD_TAPE_REFERENCES_H_

#include "ad/tape/tape.h"

namespace tracejit::ad {

// It is called once for each counted reference, under the tape's lock. Null ones are ignored.
class ReferenceVisitor {
 public:
  virtual void VisitNode(TapeNode* node) = 0;
  virtual void VisitRule(const RuleBase* rule) = 0;
  virtual void VisitHostObject(void* object) = 0;

  void VisitOperation(const Operation& operation) {
    for (const Edge& operand : operation.operands) VisitNode(operand.node());
    VisitRule(operation.rule.get());
  }

 protected:
  ~ReferenceVisitor() = default;
};

// A further base of the rules that report.
class ReferenceHolder {
 public:
  virtual void VisitReferences(ReferenceVisitor& visitor) const = 0;

 protected:
  ~ReferenceHolder() = default;
};

}  // namespace tracejit::ad

#endif  // AD_TAPE_REFERENCES_H_
