// Frees the reference cycles that pass through the tape, which Python's collector cannot see.

#ifndef PYTHON_EXT_AUTODIFF_CYCLES_H_
#define PYTHON_EXT_AUTODIFF_CYCLES_H_

#include "python/ext/object.h"

namespace tracejit::python {

// A rule's reference to a Python object. Cycles through it are collected if the rule reports it
// (ad/tape/references.h). It is made with the GIL, and may be destroyed on any thread.
class RuleObject {
 public:
  explicit RuleObject(Object object);
  RuleObject(const RuleObject&) = delete;
  RuleObject& operator=(const RuleObject&) = delete;
  ~RuleObject();

  PyObject* get() const { return object_.get(); }

 private:
  Object object_;
};

}  // namespace tracejit::python

#endif  // PYTHON_EXT_AUTODIFF_CYCLES_H_
