#include "python/ext/bindings.h"

#include "python/ext/autodiff/bind.h"
#include "python/ext/control/regions.h"
#include "python/ext/control/snapshot.h"
#include "python/ext/control/trees.h"
#include "python/ext/extras/bind.h"
#include "python/ext/extras/distributions.h"
#include "python/ext/foreign_modules.h"
#include "python/ext/freeze/frozen.h"
#include "python/ext/geometry/bind.h"
#include "python/ext/interop/bind.h"
#include "python/ext/linalg/bind.h"
#include "python/ext/nn/bind.h"
#include "python/ext/object.h"
#include "python/ext/runtime/bind.h"
#include "python/ext/runtime/host.h"
#include "python/ext/tensor/bind.h"
#include "python/ext/types/bind.h"

namespace tracejit::python {

void BindAll(PyObject* module) {
  BindArrayTypes(module);  // First: the others add to ArrayBase.
  ConnectHost();
  BindRuntime(module);
  BindAutodiff(module);
  BindTrees(module);
  BindSnapshot(module);
  BindRegions(module);
  BindInterop(module);
  BindTensors(module);
  BindLinalg(module);
  BindExtras(module);
  BindNetworks(module);
  BindDistributions(module);
  BindGeometry(module);
  BindFreezing(module);
  DefineConversions();
}

}  // namespace tracejit::python
