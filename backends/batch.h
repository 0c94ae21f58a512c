// Lets a backend submit many launches at once, as CUDA does with a graph.

#ifndef BACKENDS_BATCH_H_
#define BACKENDS_BATCH_H_

#include "backends/backend.h"

namespace tracejit {

// The launches of `body` have been submitted on return. One of them may fail only then, so nothing
// that they write may be shared earlier, and all of it is wrong if this throws.
template <typename Body>
void RunAsBatch(Backend& backend, Body body) {
  backend.BeginBatch();
  try {
    body();
  } catch (...) {
    backend.EndBatch();
    throw;
  }
  backend.EndBatch();
}

}  // namespace tracejit

#endif  // BACKENDS_BATCH_H_
