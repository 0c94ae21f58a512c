#include "interop/call/call.h"

#include <gtest/gtest.h>

#include <stdexcept>
#include <utility>
#include <vector>

#include "ad/tape/ops.h"
#include "interop/dlpack/test_producer.h"
#include "ir/base/flags.h"

namespace tracejit::interop {
namespace {

using Floats = std::vector<float>;

// Calls `function` on the producer's tensor.
template <typename Function>
Call Record(TestProducer& producer, bool watched, Function function) {
  std::vector<Call::Input> inputs;
  inputs.push_back({Import(producer.Lend()), watched});
  return {trace_state.flags, std::move(inputs), [&](absl::Span<const Tensor> tensors) {
            return std::vector<Tensor>{{function(tensors[0].value), tensors[0].shape}};
          }};
}

Floats FirstResult(Call& call) {
  const Exported result = Call::Finish({&call})[0];
  const auto* data = static_cast<const float*>(result.buffer->data());
  return {data, data + array::ElementCount(result.shape)};
}

ad::Value Cube(const ad::Value& x) { return x * x * x; }

TEST(CallTest, DerivativesRepeatAndNest) {
  TestProducer x({2, -1}, {2});
  TestProducer ones({1}, {2}, {0});
  Call call = Record(x, true, Cube);
  EXPECT_EQ(FirstResult(call), Floats({8, -1}));
  for (const ad::Mode mode : {ad::Mode::kForward, ad::Mode::kBackward}) {
    Call first = call.Derive(mode, {Import(ones.Lend())}, /*differentiable=*/true);
    EXPECT_EQ(FirstResult(first), Floats({12, 3}));
    Call second = first.Derive(ad::Mode::kBackward, {Import(ones.Lend())}, false);
    EXPECT_EQ(FirstResult(second), Floats({12, -6}));
  }
}

TEST(CallTest, OnlyATapeKeepsTheInput) {
  for (const bool watched : {false, true}) {
    TestProducer x({2, -1}, {2});
    {
      Call call = Record(x, watched, Cube);
      FirstResult(call);
      EXPECT_EQ(x.releases, watched ? 0 : 1);
    }
    EXPECT_EQ(x.releases, 1);
  }
}

TEST(CallTest, AValueThatEscapesStopsReadingTheInput) {
  for (const bool watched : {false, true}) {
    TestProducer x({2, -1}, {2});
    ad::Value escaped;
    Call call = Record(x, watched, [&](const ad::Value& v) { return (escaped = v * v) * v; });
    FirstResult(call);
    EXPECT_EQ(x.releases, 1);
    x.elements[0] = 0;
    EXPECT_EQ(ReadFloats(escaped.var()), Floats({4, 1}));
  }
}

TEST(CallTest, AValueThatEscapesAFailedCallStopsReadingTheInput) {
  TestProducer x({2, -1}, {2});
  ad::Value escaped;
  const auto fail = [&](const ad::Value& v) -> ad::Value {
    escaped = v * v;
    throw std::domain_error("no");
  };
  EXPECT_THROW(Record(x, true, fail), std::domain_error);
  EXPECT_EQ(x.releases, 1);
}

}  // namespace
}  // namespace tracejit::interop
