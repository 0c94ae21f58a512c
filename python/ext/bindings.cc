#include "python/ext/bindings.h"

#include "python/ext/autodiff/custom.h"
#include "python/ext/autodiff/gradients.h"
#include "python/ext/autodiff/scopes.h"
#include "python/ext/autodiff/transforms.h"
#include "python/ext/control/locals.h"
#include "python/ext/control/regions.h"
#include "python/ext/control/snapshot.h"
#include "python/ext/control/trees.h"
#include "python/ext/extras/debug.h"
#include "python/ext/extras/random.h"
#include "python/ext/extras/stateful.h"
#include "python/ext/extras/texture.h"
#include "python/ext/frames.h"
#include "python/ext/freeze/frozen.h"
#include "python/ext/interop/calls.h"
#include "python/ext/interop/exchange.h"
#include "python/ext/interop/rule.h"
#include "python/ext/object.h"
#include "python/ext/runtime/devices.h"
#include "python/ext/runtime/evaluation.h"
#include "python/ext/runtime/history.h"
#include "python/ext/runtime/host.h"
#include "python/ext/runtime/statistics.h"
#include "python/ext/tensor/indexing.h"
#include "python/ext/tensor/linear.h"
#include "python/ext/tensor/memory.h"
#include "python/ext/tensor/reductions.h"
#include "python/ext/tensor/shapes.h"
#include "python/ext/types/bind.h"

namespace tracejit::python {

void BindAll(PyObject* module) {
  BindArrayTypes(module);  // First: the others add to ArrayBase.
  ConnectHost();
  BindEvaluation(module);
  BindDevices(module);
  BindHistory(module);
  BindStatistics(module);
  BindFrames(module);
  BindGradients(module);
  BindGradientScopes(module);
  BindTransforms(module);
  BindCustom(module);
  BindTrees(module);
  BindSnapshot(module);
  BindRegions(module);
  BindLocals(module);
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
  BindFreezing(module);
}

}  // namespace tracejit::python
