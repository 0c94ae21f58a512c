#include "interop/dlpack/export.h"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

#include "backends/runtime/history.h"
#include "interop/dlpack/import.h"
#include "interop/dlpack/stream.h"
#include "interop/dlpack/test_producer.h"
#include "ir/base/error.h"
#include "ir/base/flags.h"
#include "ir/trace/builder.h"

namespace tracejit::interop {
namespace {

using Floats = std::vector<float>;

Var Stored(const Floats& elements) {
  return runtime::Upload(BackendId::kCpu, Type::kFloat32, elements.size(), elements.data());
}

float* Data(const Exported& exported) { return static_cast<float*>(exported.buffer->data()); }

TEST(ExportTest, ASharedExportIsReadOnlyAndDescribesTheArraysMemory) {
  const Var x = Stored({1, 2, 3, 4, 5, 6});
  DLManagedTensorVersioned* managed = ToVersioned(ExportShared({x, {2, 3}}));
  const DLTensor& view = managed->dl_tensor;
  EXPECT_EQ(managed->version.major, 1);
  EXPECT_EQ(managed->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
  EXPECT_EQ(view.data, runtime::BufferOf(x)->data());
  EXPECT_EQ(view.device.device_type, kDLCPU);
  EXPECT_EQ(std::vector<int>({view.dtype.code, view.dtype.bits, view.dtype.lanes}),
            std::vector<int>({kDLFloat, 32, 1}));
  EXPECT_EQ(std::vector(view.strides, view.strides + view.ndim), std::vector<int64_t>({3, 1}));
  std::thread([managed] { managed->deleter(managed); }).join();
  EXPECT_THROW(ToManaged(ExportShared({x, {6}})), Error);
}

TEST(ExportTest, WritingToAnExportChangesNothingElse) {
  TestProducer producer({1, 2}, {2});
  const Var stored = Stored({1, 2});
  const Var pending = trace::Apply(Op::kAbs, stored);
  std::vector<Tensor> tensors = {{stored, {2}}, {pending, {2}}, {pending, {2}}};
  tensors.push_back(Import(producer.Lend()).tensor);
  for (const Exported& exported : ExportWritable(std::move(tensors))) {
    EXPECT_EQ(Data(exported)[0], 1);
    Data(exported)[0] = 9;
  }
  EXPECT_EQ(ReadFloats(stored), Floats({1, 2}));
  EXPECT_EQ(ReadFloats(pending), Floats({1, 2}));
  EXPECT_EQ(producer.elements, Floats({1, 2}));
}

TEST(ExportTest, APendingValueIsComputedStraightIntoItsExport) {
  const Var pending = trace::Apply(Op::kNeg, Stored({1, 2}));
  const ScopedFlag history(Flag::kKernelHistory, true);
  EXPECT_EQ(Data(ExportWritable({{pending, {2}}})[0])[1], -2);
  EXPECT_EQ(runtime::TakeHistory().size(), 1);
}

TEST(ExportTest, AnExportOutlivesItsArrayAndCanBeImported) {
  DLManagedTensor* managed = ToManaged(ExportWritable({{Stored({1, 2}), {2}}})[0]);
  EXPECT_EQ(ReadFloats(Import(ForeignTensor(managed)).tensor.value.var()), Floats({1, 2}));
}

TEST(ExportTest, WhatDependsOnAPlaceholderCannotBeExported) {
  const Var unknown = Placeholder(BackendId::kCpu, Type::kFloat32, {4}).value.var();
  EXPECT_THROW(ExportShared({trace::Apply(Op::kNeg, unknown), {4}}), Error);
}

TEST(ExportTest, StreamsAreThoseOfTheArrayApi) {
  EXPECT_EQ(ConsumerStream(BackendId::kCpu), std::nullopt);
  EXPECT_NO_THROW(CheckStream(BackendId::kCpu, std::nullopt));
  EXPECT_THROW(CheckStream(BackendId::kCpu, kLegacyStream), Error);
  EXPECT_NO_THROW(CheckStream(BackendId::kCuda, kNoSynchronization));
  EXPECT_THROW(CheckStream(BackendId::kCuda, 0), Error);
}

}  // namespace
}  // namespace tracejit::interop
