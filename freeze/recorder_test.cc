#include "freeze/recorder.h"

#include <vector>

#include "ad/rules/reduce.h"
#include "ad/tape/ops.h"
#include "array/core/array.h"
#include "backends/runtime/transfer.h"
#include "freeze/inputs.h"
#include "freeze/recording.h"
#include "gtest/gtest.h"

namespace tracejit::freeze {
namespace {

using array::ArrayRef;

ArrayRef Floats(const ad::Value& value) {
  return array::MakeLeaf(array::ArrayType::Flat(BackendId::kCpu, true, Type::kFloat32), value);
}

ArrayRef Upload(const std::vector<float>& elements) {
  return Floats(runtime::Upload(BackendId::kCpu, Type::kFloat32, elements.size(), elements.data()));
}

std::vector<float> Download(const ArrayRef& array) {
  std::vector<float> elements(array->value.width());
  runtime::Download(array->value.var(), elements.data());
  return elements;
}

Inputs Open(const ArrayRef& array) { return Inputs({array.get()}, {}, false); }

Outcome RecordOn(const ArrayRef& x, ad::Value (*function)(const ad::Value&)) {
  return Record(Open(x), [&] { return std::vector<ArrayRef>{Floats(function(x->value))}; });
}

TEST(RecorderTest, ARecordingServesOtherContentsAndWidths) {
  const Outcome outcome = RecordOn(
      Upload({1, 2}), [](const ad::Value& x) { return x + ad::Reduce(ReduceOp::kAdd, x); });
  const Inputs inputs = Open(Upload({1, 2, 4}));
  ASSERT_TRUE(Fits(*outcome.recording, inputs));
  EXPECT_EQ(Download(Replay(*outcome.recording, inputs)[0]), (std::vector<float>{8, 9, 11}));
}

TEST(RecorderTest, ReadingAWidthPinsIt) {
  const Outcome outcome =
      RecordOn(Upload({1, 2}), [](const ad::Value& x) { return x * ad::Like(x, x.width()); });
  EXPECT_TRUE(Fits(*outcome.recording, Open(Upload({3, 4}))));
  EXPECT_FALSE(Fits(*outcome.recording, Open(Upload({3, 4, 5}))));
}

TEST(RecorderTest, ReadingAValueIsRefused) {
  const Outcome outcome = RecordOn(Upload({1, 2}), [](const ad::Value& x) {
    runtime::ReadElement(x.var(), 0);
    return x;
  });
  EXPECT_EQ(outcome.recording, nullptr);
  EXPECT_NE(outcome.refusal.find("reads"), std::string::npos);
}

}  // namespace
}  // namespace tracejit::freeze
