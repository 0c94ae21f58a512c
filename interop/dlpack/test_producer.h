// Another library, for tests and benchmarks: it owns some floats and lends them through DLPack.

#ifndef INTEROP_DLPACK_TEST_PRODUCER_H_
#define INTEROP_DLPACK_TEST_PRODUCER_H_

#include <dlpack/dlpack.h>

#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

#include "backends/runtime/transfer.h"
#include "interop/dlpack/foreign_tensor.h"
#include "ir/registry/var.h"

namespace tracejit::interop {

// It must outlive whatever reads its tensor.
struct TestProducer {
  TestProducer(std::vector<float> contents, std::vector<int64_t> sizes,
               std::vector<int64_t> steps = {})
      : elements(std::move(contents)), shape(std::move(sizes)), strides(std::move(steps)) {
    managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed.manager_ctx = this;
    managed.deleter = [](DLManagedTensorVersioned* self) {
      ++static_cast<TestProducer*>(self->manager_ctx)->releases;
    };
    managed.dl_tensor = {.data = elements.data(),
                         .device = {kDLCPU, 0},
                         .ndim = static_cast<int32_t>(shape.size()),
                         .dtype = {kDLFloat, 32, 1},
                         .shape = shape.data(),
                         .strides = strides.empty() ? nullptr : strides.data()};
  }

  ForeignTensor Lend() { return ForeignTensor(&managed); }

  std::vector<float> elements;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  DLManagedTensorVersioned managed = {.dl_tensor = {.device = {kDLCPU, 0}}};
  std::atomic<int> releases = 0;
};

inline std::vector<float> ReadFloats(const Var& var) {
  std::vector<float> elements(var.width());
  runtime::Download(var, elements.data());
  return elements;
}

}  // namespace tracejit::interop

#endif  // INTEROP_DLPACK_TEST_PRODUCER_H_
