// Makes each allocation of a program fail in turn. That covers the library, LLVM, and the
// buffers and code pages that launches need.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <new>
#include <vector>

#include "ad/sweep/gradient.h"
#include "ad/tape/ops.h"
#include "ad/tape/tape.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/runtime/eval.h"
#include "ir/base/error.h"
#include "ir/base/flags.h"
#include "ir/registry/graph.h"
#include "tests/reliability/failing_allocator.h"
#include "tests/reliability/workload.h"

// The C++ runtime is a shared library here, and its own versions of these would bypass our malloc.
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(size);
}
void* operator new(size_t size, std::align_val_t alignment,
                   const std::nothrow_t& /*tag*/) noexcept {
  const auto unit = static_cast<size_t>(alignment);
  return std::aligned_alloc(unit, (size + unit - 1) / unit * unit);
}
void* operator new(size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void* operator new(size_t size, std::align_val_t alignment) {
  if (void* memory = operator new(size, alignment, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

namespace tracejit::testing {
namespace {

using ad::Value;
using ::testing::Each;
using ::testing::ElementsAre;

// Runs the steps of a program with a limited number of allocations.
class Trial {
 public:
  explicit Trial(int64_t allocations) : left_(allocations) {}

  // A step that runs out of memory is repeated with enough of it, as a user would do.
  template <typename Function>
  auto Step(Function function) {
    try {
      const Limit limit(left_);
      return function();
    } catch (const std::bad_alloc&) {
      EXPECT_TRUE(ran_out());
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kMemory) << error.what();
    }
    return function();
  }

  bool ran_out() const { return left_ < 0; }

 private:
  struct Limit {
    explicit Limit(int64_t& left) : left(left) { allowance = left < 0 ? kUnlimited : left; }
    ~Limit() {
      if (left >= 0) left = allowance;
      allowance = kUnlimited;
    }
    int64_t& left;
  };

  int64_t left_;
};

// Runs `program` with 0, `stride`, 2 `stride`... allocations, until they are enough.
void FailEach(int64_t stride, void (*program)(Trial&)) {
  const size_t variables = Graph().live_count();
  const size_t tape_nodes = ad::TapeNode::LiveCount();
  const size_t buffers = cpu::GetCpuBackend().memory_use().buffers;
  int failures = 0;
  for (;; ++failures) {
    SCOPED_TRACE(failures * stride);
    runtime::ClearCaches();
    cpu::GetCpuBackend().TrimMemory();
    Trial trial(failures * stride);
    program(trial);
    ASSERT_EQ(Graph().live_count(), variables);
    ASSERT_EQ(ad::TapeNode::LiveCount(), tape_nodes);
    ASSERT_EQ(cpu::GetCpuBackend().memory_use().buffers, buffers);
    ASSERT_FALSE(::testing::Test::HasFailure());
    if (!trial.ran_out()) break;
  }
  EXPECT_GT(failures, 0);
  std::cout << failures << " failures were injected\n";
}

TEST(AllocationFailureTest, TracingDifferentiatingAndLaunchingCanBeRepeated) {
  const ScopedFlag interpret(Flag::kForceInterpreter, true);
  FailEach(1, [](Trial& trial) {
    const Value table = trial.Step([] { return ad::EnableGrad(Array({1, 2, 3})); });
    const Value x = trial.Step([] { return ad::EnableGrad(Array({5})); });
    const Value loss = trial.Step([&] { return Loss(table, x, 12); });
    trial.Step([&] { PropagateFrom(ad::Mode::kBackward, {loss}, ad::kDefaultTraversal); });
    trial.Step([&] { runtime::Eval({Grad(table).var(), Grad(x).var()}); });
    EXPECT_THAT(Read(Grad(table)), Each(4 * 25));
    EXPECT_THAT(Read(Grad(x)), ElementsAre(24 * 10));
    EXPECT_THAT(Read(loss), ElementsAre(24 * 25));
  });
}

TEST(AllocationFailureTest, AScatterInPlaceHappensOnceWhenALaterLaunchFails) {
  const ScopedFlag interpret(Flag::kForceInterpreter, true);
  FailEach(1, [](Trial& trial) {
    const Value total = Loss(Increment(Array(std::vector(40000, 1.0)), 2), Array({2}), 10);
    const Value counts = Increment(Array({0, 10}), 3);
    const Value scaled = Increment(counts * total, 1);
    trial.Step([&] { runtime::Eval({scaled.var()}); });
    EXPECT_THAT(Read(scaled), ElementsAre(3 * 120 + 1, 13 * 120 + 1));
    EXPECT_THAT(Read(counts), ElementsAre(3, 13));
  });
}

TEST(AllocationFailureTest, FreeingNeedsNoMemory) {
  const size_t variables = Graph().live_count();
  Value total = Array({0});
  for (int i = 0; i < 50; ++i) total = total + Loss(ad::EnableGrad(Array({1, 2})), total, 4);
  Trial trial(0);
  trial.Step([&] { total = {}; });
  EXPECT_FALSE(trial.ran_out());
  EXPECT_EQ(Graph().live_count(), variables);
}

TEST(AllocationFailureTest, ACompileCanBeRepeated) {
  const ScopedFlag compile(Flag::kForceCompiler, true);
  ASSERT_THAT(Read(Array({1, 2}) + 1), ElementsAre(2, 3));
  FailEach(std::getenv("TRACEJIT_TEST_ALL") != nullptr ? 1 : 7, [](Trial& trial) {
    const Value counts = Increment(Array({0, 10}), 3);
    trial.Step([&] { runtime::Eval({counts.var()}); });
    const ScopedFlag interpret(Flag::kForceInterpreter, true);
    EXPECT_THAT(Read(counts), ElementsAre(3, 13));
  });
}

TEST(AllocationFailureTest, ACompileOfManyFunctionsCanBeRepeated) {
  const ScopedFlag compile(Flag::kForceCompiler, true);
  FailEach(1009, [](Trial& trial) {
    Value sum = Array({0, 10});
    for (int i = 0; i < 3000; ++i) sum = sum + 1;
    trial.Step([&] { runtime::Eval({sum.var()}); });
    EXPECT_THAT(Read(sum), ElementsAre(3000, 3010));
  });
}

}  // namespace
}  // namespace tracejit::testing
