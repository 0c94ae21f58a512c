#include "python/bindings.h"

#include "python/object.h"
#include "python/types/bind.h"

namespace tracejit::python {

void BindAll(PyObject* module) {
  BindArrayTypes(module);  // First: the others add to ArrayBase.
}

}  // namespace tracejit::python
