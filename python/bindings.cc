#include "python/bindings.h"

#include "python/autodiff/custom.h"
#include "python/autodiff/gradients.h"
#include "python/autodiff/scopes.h"
#include "python/autodiff/transforms.h"
#include "python/control/locals.h"
#include "python/control/regions.h"
#include "python/control/trees.h"
#include "python/extras/debug.h"
#include "python/extras/random.h"
#include "python/extras/stateful.h"
#include "python/extras/texture.h"
#include "python/frames.h"
#include "python/freeze/frozen.h"
#include "python/interop/calls.h"
#include "python/interop/exchange.h"
#include "python/interop/rule.h"
#include "python/object.h"
#include "python/runtime/devices.h"
#include "python/runtime/evaluation.h"
#include "python/runtime/history.h"
#include "python/runtime/host.h"
#include "python/runtime/statistics.h"
#include "python/tensor/indexing.h"
#include "python/tensor/linear.h"
#include "python/tensor/memory.h"
#include "python/tensor/reductions.h"
#include "python/tensor/shapes.h"
#include "python/types/bind.h"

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
