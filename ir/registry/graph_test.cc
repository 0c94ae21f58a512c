#include "ir/registry/graph.h"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

#include "ir/base/error.h"
#include "ir/registry/scope.h"

namespace tracejit {
namespace {

Var Constant(Bits bits) { return Graph().FindOrAdd({.type = Type::kUInt32, .bits = bits}, {}); }

Var Sum(const Var& a, const Var& b, Scope* scope = nullptr) {
  return Graph().FindOrAdd({.op = Op::kAdd, .type = Type::kUInt32, .scope = scope},
                           {a.node(), b.node()});
}

size_t LiveCount() { return Graph().live_count(); }

// Uses the graph when it dies, as the owner of foreign memory may.
class TracingBuffer : public Buffer {
 public:
  explicit TracingBuffer(bool* is_dead)
      : Buffer(nullptr, 0, Origin::kBorrowed), is_dead_(is_dead) {}
  ~TracingBuffer() override { *is_dead_ = Constant(1).Is(1); }

 private:
  bool* is_dead_;
};

TEST(GraphTest, EqualOperationsShareANode) {
  const Var a = Constant(1);
  const Var b = Constant(2);
  const Var sum = Sum(a, b);
  EXPECT_EQ(Sum(a, b), sum);
  EXPECT_NE(Sum(b, a), sum);
}

TEST(GraphTest, AnIdIsNotReusedWithItsSlot) {
  const uint64_t first = Constant(7).id();
  EXPECT_GT(Constant(7).id(), first);
}

TEST(GraphTest, ALongChainIsFreedWithoutRecursion) {
  const size_t before = LiveCount();
  {
    Var chain = Constant(1);
    for (int i = 0; i < 2'000'000; ++i) chain = Sum(chain, chain);
    EXPECT_EQ(LiveCount(), before + 2'000'001);
  }
  EXPECT_EQ(LiveCount(), before);
}

TEST(GraphTest, ALongChainOfBranchesIsFreedWithoutRecursion) {
  const size_t before = LiveCount();
  {
    const Var one = Constant(1);
    Var mask = one;
    for (int i = 0; i < 300'000; ++i) mask = Sum(one, one, Scope::Branch(nullptr, mask).get());
  }
  EXPECT_EQ(LiveCount(), before);
}

TEST(GraphTest, CommittingFreesTheOperandsAndABufferDiesOutsideTheLock) {
  bool is_dead = false;
  const size_t before = LiveCount();
  Var sum = Sum(Constant(1), Constant(2));
  Graph().Commit(sum.node(), MakeRef<TracingBuffer>(&is_dead));
  EXPECT_EQ(LiveCount(), before + 1);
  sum = Var();
  EXPECT_TRUE(is_dead);
}

TEST(GraphTest, ThreadsShareAndDropNodesFreely) {
  const size_t before = LiveCount();
  {
    const Var shared = Constant(5);
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int t = 0; t < 4; ++t) {
      threads.emplace_back([&] {
        for (int i = 0; i < 20'000; ++i) Sum(Sum(shared, Constant(i % 3)), shared);
      });
    }
  }
  EXPECT_EQ(LiveCount(), before);
}

TEST(ScopeTest, AValueOfAnEndedRegionIsRefusedExceptToDerivatives) {
  const Ref<Scope> branch = Scope::Branch(nullptr, Constant(1));
  {
    const ScopedContext inside(branch.get(), Var(), /*strict=*/true);
    EXPECT_EQ(UsableScope(branch.get()), branch.get());
  }
  EXPECT_THROW(UsableScope(branch.get()), Error);
  const auto context = ScopedContext::NotStrict();
  EXPECT_EQ(UsableScope(branch.get()), nullptr);
}

TEST(ScopeTest, NestingHasALimit) {
  Ref<Scope> scope;
  for (uint32_t depth = 0; depth < kMaxScopeDepth; ++depth) scope = Scope::Body(scope.get());
  EXPECT_THROW(Scope::Body(scope.get()), Error);
}

}  // namespace
}  // namespace tracejit
