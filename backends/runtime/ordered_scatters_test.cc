// On the stand-in driver, whose threads run last to first.

#include "backends/runtime/ordered_scatters.h"

#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#include "backends/cpu/testing/comparison.h"
#include "backends/cpu/testing/kernel_builder.h"
#include "backends/cpu/testing/reference.h"
#include "backends/cuda/cuda_backend.h"
#include "backends/cuda/testing/harness.h"
#include "gtest/gtest.h"
#include "ir/base/scalar.h"

namespace tracejit::runtime {
namespace {

using Access = BufferUse::Access;
using cpu::KernelBuilder;

constexpr uint32_t kTargetSize = 13;

BufferUse UseFor(Type type, ReduceOp op) {
  return {type, op == ReduceOp::kNone ? Access::kUpdate : Access::kCombine, op};
}

// Its buffers are values, numbers below 1,000, the target, and whatever `scatter` adds.
template <typename Scatter>
void ExpectOrderOfLanes(Type type, ReduceOp op, uint32_t width, uint32_t terms_in_round,
                        Scatter scatter) {
  KernelBuilder b;
  const ValueId value = b.Input(type);
  const ValueId number = b.Input(Type::kUInt32);
  scatter(b, b.AddBuffer(type, UseFor(type, op).access, op), value, number);
  const std::shared_ptr<const Kernel> kernel = b.Finish();

  std::mt19937 random(width);
  std::uniform_real_distribution<double> near_one(0.5, 1.5);
  cpu::LaunchData data = {.width = width};
  for (const BufferUse& use : kernel->buffers) {
    std::vector<Bits>& elements =
        data.buffers.emplace_back(use.access == Access::kLanes ? width : kTargetSize);
    for (Bits& bits : elements) {
      const double real = use.access == Access::kLanes ? near_one(random) : 1;
      bits = IsFloat(use.type) ? FromDouble(use.type, real) : random() % 1000;
    }
  }
  const auto executable = LoadInOrder(cuda::GetCudaBackend(), kernel, terms_in_round);
  cpu::ExpectSame(*kernel, cuda::RunKernel(*executable, *kernel, data, {.deterministic = true}),
                  cpu::RunReference(*kernel, data));
}

ValueId Wrap(KernelBuilder& b, ValueId number, uint32_t size = kTargetSize) {
  return b.Apply(Op::kMod, number, b.UInt(size));
}

TEST(OrderedScattersTest, EveryOpMeetsItsTermsInTheOrderOfLanes) {
  for (const Type type : {Type::kFloat16, Type::kFloat32}) {
    for (const ReduceOp op : {ReduceOp::kNone, ReduceOp::kAdd, ReduceOp::kMul, ReduceOp::kMax}) {
      ExpectOrderOfLanes(type, op, 90, kTermsInRound, [&](auto& b, auto target, auto x, auto n) {
        b.Scatter(target, op, x, Wrap(b, n), b.Valid());
        const ValueId some = b.Apply(Op::kAnd, b.Valid(), b.Apply(Op::kLt, n, b.UInt(400)));
        b.Scatter(target, op, x, b.UInt(3), some);
      });
    }
  }
}

TEST(OrderedScattersTest, LoopsAndFunctionsTakeRoundsAndOtherEffectsHappenOnce) {
  constexpr ReduceOp kAdd = ReduceOp::kAdd;
  for (const uint32_t terms_in_round : {kTermsInRound, 97U}) {
    ExpectOrderOfLanes(
        Type::kFloat32, kAdd, 70, terms_in_round, [&](auto& b, auto target, auto x, auto n) {
          KernelBuilder f;
          const uint32_t inner = f.AddBuffer(Type::kFloat32, Access::kCombine, kAdd);
          const ValueId term = f.Parameter(Type::kFloat32);
          const ValueId index = f.Parameter(Type::kUInt32);
          f.Scatter(inner, kAdd, term, Wrap(f, index), f.Parameter(Type::kBool));
          const uint32_t function = b.AddFunction(f.Return({}));
          const uint32_t counts = b.AddBuffer(Type::kUInt32, Access::kCombine, kAdd);
          const ValueId left = b.Variable(Wrap(b, n, 5));
          b.While(
              [&] {
                return b.Apply(Op::kAnd, b.Valid(), b.Apply(Op::kNe, b.Get(left), b.UInt(0)));
              },
              [&](ValueId mask) {
                const ValueId i = b.Get(left);
                b.Call(b.function(function), {function, {target}},
                       {x, b.Apply(Op::kAdd, n, i), mask});
                b.Scatter(target, kAdd, b.Apply(Op::kMul, x, x), i, mask);
                b.Scatter(counts, kAdd, i, i, mask);
                b.Set(left, b.Apply(Op::kSub, i, b.UInt(1)), mask);
              });
          b.Output(b.Apply(Op::kAdd, x, x));
        });
  }
}

TEST(OrderedScattersTest, ALongRunIsCombinedInBlocks) {
  // Whole numbers have the same sum in any order.
  ExpectOrderOfLanes(
      Type::kFloat32, ReduceOp::kAdd, 3300, kTermsInRound,
      [&](auto& b, auto target, auto /*x*/, auto n) {
        const ValueId index = b.Apply(Op::kMin, b.Apply(Op::kDiv, n, b.UInt(30)), b.UInt(2));
        b.Scatter(target, ReduceOp::kAdd, b.Convert(Type::kFloat32, n), index, b.Valid());
      });
}

TEST(OrderedScattersTest, AKernelThatReadsItsTargetKeepsTheOrderToo) {
  ExpectOrderOfLanes(Type::kUInt32, ReduceOp::kNone, 90, kTermsInRound,
                     [&](auto& b, auto target, auto x, auto n) {
                       b.Output(b.Atomic(target, AtomicOp::kExchange, x, Wrap(b, n), b.Valid()));
                     });
}

}  // namespace
}  // namespace tracejit::runtime
