#include "python/bindings.h"

#include "python/extras/debug.h"
#include "python/extras/random.h"
#include "python/extras/stateful.h"
#include "python/extras/texture.h"
#include "python/interop/calls.h"
#include "python/interop/exchange.h"
#include "python/interop/rule.h"
#include "python/object.h"
#include "python/tensor/indexing.h"
#include "python/tensor/linear.h"
#include "python/tensor/memory.h"
#include "python/tensor/reductions.h"
#include "python/tensor/shapes.h"
#include "python/types/bind.h"

namespace tracejit::python {

void BindAll(PyObject* module) {
  BindArrayTypes(module);  // First: the others add to ArrayBase.
  BindExchange(module);
  BindForeignCalls(module);
  BindForeignRule(module);
  BindIndexing(module);
  BindLinearOperations(module);
  BindMemoryOperations(module);
  BindReductions(module);
  BindShapes(module);
  BindDebug(module);
  BindRandom(module);
  BindStateful(module);
  BindTexture(module);
}

}  // namespace tracejit::python
