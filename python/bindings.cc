#include "python/bindings.h"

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
  BindIndexing(module);
  BindLinearOperations(module);
  BindMemoryOperations(module);
  BindReductions(module);
  BindShapes(module);
}

}  // namespace tracejit::python
