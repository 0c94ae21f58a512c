// Stand-ins for whole arrays, on which a function is traced once for many sets of arguments.
//
// Whatever depends on a placeholder is abstract (Var::is_abstract). It may be used like any other
// array, in sums, gathers and loops, but it is never evaluated, so its nodes stay for a pass to
// record again. The user's eval() and the budget pass it by, and reading it throws.

#ifndef IR_TRACE_PLACEHOLDER_H_
#define IR_TRACE_PLACEHOLDER_H_

#include <cstdint>

#include "ir/base/type.h"
#include "ir/registry/var.h"

namespace tracejit::trace {

Var Placeholder(BackendId backend, Type type, Extent width);

// While it lives, what is traced will be recorded again for so many members of a batch. That only
// guides choices of how much to store.
class ScopedBatchSize {
 public:
  explicit ScopedBatchSize(uint32_t size);
  ScopedBatchSize(const ScopedBatchSize&) = delete;
  ScopedBatchSize& operator=(const ScopedBatchSize&) = delete;
  ~ScopedBatchSize();

  // The product of all that the thread has open: 1 or more, and at most kMaxWidth.
  static uint32_t Current();

 private:
  uint32_t outer_;
};

// Throws the error for reading an abstract value.
[[noreturn]] void RefuseToEvaluate();
// How often this thread has thrown it. That tells the error from others, however it was wrapped.
uint64_t RefusedEvaluations();

}  // namespace tracejit::trace

#endif  // IR_TRACE_PLACEHOLDER_H_
