#include "ir/trace/placeholder.h"

#include <algorithm>

#include "ir/base/error.h"
#include "ir/registry/graph.h"

namespace tracejit::trace {
namespace {

thread_local constinit uint64_t refused_evaluations = 0;
thread_local constinit uint32_t batch_size = 1;

}  // namespace

Var Placeholder(BackendId backend, Type type, Extent width) {
  return Graph().Add(
      {.op = Op::kParameter, .type = type, .backend = backend, .width = width.count()}, {});
}

ScopedBatchSize::ScopedBatchSize(uint32_t size) : outer_(batch_size) {
  batch_size = std::clamp<uint64_t>(uint64_t{outer_} * size, 1, kMaxWidth);
}

ScopedBatchSize::~ScopedBatchSize() { batch_size = outer_; }

uint32_t ScopedBatchSize::Current() { return batch_size; }

void RefuseToEvaluate() {
  ++refused_evaluations;
  Fail(ErrorKind::kRuntime,
       "tracejit: this array has no contents to read. It comes from a function that is traced once "
       "for many arguments, as by scan() or vmap(). Return it from that function, and read the "
       "result.");
}

uint64_t RefusedEvaluations() { return refused_evaluations; }

}  // namespace tracejit::trace
