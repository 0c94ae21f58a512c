// Every primitive op on every type, against ir/base/scalar.h.

#include <cmath>
#include <vector>

#include "backends/cpu/testing/comparison.h"
#include "backends/cpu/testing/kernel_builder.h"
#include "gtest/gtest.h"
#include "ir/base/scalar.h"

namespace tracejit::cpu {
namespace {

std::vector<Type> AllTypes() {
  std::vector<Type> types;
  types.reserve(kTypeCount);
  for (int i = 0; i < kTypeCount; ++i) types.push_back(static_cast<Type>(i));
  return types;
}

void OutputConversions(KernelBuilder& k, ValueId x) {
  const Type from = k.TypeOf(x);
  for (const Type to : AllTypes()) {
    const bool half = from == Type::kFloat16 || to == Type::kFloat16;
    if (to == from) continue;
    if (!half || from == Type::kFloat32 || to == Type::kFloat32) k.Output(k.Convert(to, x));
    if (SizeOf(to) == SizeOf(from) && to != Type::kBool && from != Type::kBool) {
      k.Output(k.Convert(to, x, Op::kBitcast));
    }
  }
}

// Outputs the ops that have `arity` operands.
void OutputOps(KernelBuilder& k, int arity, ValueId a, ValueId b = kNoValue, ValueId c = kNoValue) {
  if (k.TypeOf(a) == Type::kFloat16) return;
  for (int i = 0; i < kOpCount; ++i) {
    const auto op = static_cast<Op>(i);
    if (Info(op).kind == OpKind::kPrimitive && Info(op).arity == arity && !IsConversion(op) &&
        op != Op::kSelect && IsIn(k.TypeOf(a), Info(op).types)) {
      k.Output(k.Apply(op, a, b, c));
    }
  }
}

void OutputEverything(KernelBuilder& k, ValueId a, ValueId b, ValueId c, ValueId mask) {
  OutputConversions(k, a);
  OutputOps(k, 1, a);
  OutputOps(k, 2, a, b);
  OutputOps(k, 3, a, b, c);
  k.Output(k.Apply(Op::kSelect, mask, a, b));
}

// All pairs of edge values, and then random ones.
LaunchData Operands(Type type) {
  std::mt19937_64 random(1);
  const std::vector<Bits> edges = EdgeValues(type);
  LaunchData data = {.width = static_cast<uint32_t>(edges.size() * edges.size() + 1001)};
  for (const Type each : {type, type, type, Type::kBool}) {
    data.buffers.push_back(RandomValues(each, data.width, random));
  }
  for (size_t i = 0; i < edges.size() * edges.size(); ++i) {
    data.buffers[0][i] = edges[i % edges.size()];
    data.buffers[1][i] = edges[i / edges.size()];
  }
  return data;
}

class PrimitivesTest : public testing::TestWithParam<Type> {};

TEST_P(PrimitivesTest, VaryingOperandsMatchTheDefinition) {
  KernelBuilder k;
  const ValueId a = k.Input(GetParam());
  const ValueId b = k.Input(GetParam());
  const ValueId c = k.Input(GetParam());
  OutputEverything(k, a, b, c, k.Input(Type::kBool));
  ExpectAllMatchReference(k.Finish(), {Operands(GetParam())});
}

TEST_P(PrimitivesTest, UniformOperandsMatchTheDefinition) {
  KernelBuilder k(/*scalar=*/true);
  const ValueId a = k.Argument(GetParam());
  const ValueId b = k.Argument(GetParam());
  const ValueId c = k.Argument(GetParam());
  OutputEverything(k, a, b, c, k.Argument(Type::kBool));
  const LaunchData all = Operands(GetParam());
  std::vector<LaunchData> launches(all.width - 900, {.width = 1});
  for (size_t i = 0; i < launches.size(); ++i) {
    for (const std::vector<Bits>& operand : all.buffers)
      launches[i].arguments.push_back(operand[i]);
  }
  ExpectAllMatchReference(k.Finish(), launches);
}

TEST_P(PrimitivesTest, ASharedSecondOperandMatchesTheDefinition) {
  KernelBuilder k;
  const ValueId b = k.Varying(k.Argument(GetParam()));
  k.StartBody();
  OutputOps(k, 2, k.Input(GetParam()), b);
  std::mt19937_64 random(2);
  const std::vector<Bits> edges = EdgeValues(GetParam());
  std::vector<Bits> shared = RandomValues(GetParam(), 40, random);
  shared.insert(shared.end(), edges.begin(), edges.end());
  std::vector<LaunchData> launches;
  launches.reserve(shared.size());
  for (const Bits value : shared) {
    launches.push_back({static_cast<uint32_t>(shared.size()), {shared}, {value}});
  }
  ExpectAllMatchReference(k.Finish(), launches);
}

TEST_P(PrimitivesTest, ALiteralSecondOperandMatchesTheDefinition) {
  const Type type = GetParam();
  KernelBuilder k;
  const ValueId a = k.Input(type);
  const Bits lowest = Identity(ReduceOp::kMax, type);
  if (IsInteger(type)) {
    const auto width = static_cast<int64_t>(8 * SizeOf(type));
    for (const Bits bits : {Bits{0}, Bits{7}, FromInt(type, width), FromInt(type, -1), lowest}) {
      for (const Op op : {Op::kDiv, Op::kMod, Op::kShl, Op::kShr}) {
        k.Output(k.Apply(op, a, k.Literal(type, bits)));
      }
    }
  } else {
    for (const double value : {0.0, -0.0, 1.0, 3.0, std::nan("")}) {
      OutputOps(k, 2, a, k.Literal(type, FromDouble(type, value)));
      OutputOps(k, 2, k.Literal(type, FromDouble(type, value)), a);
    }
  }
  k.Output(a);
  LaunchData data = Operands(type);
  data.buffers.resize(1);
  ExpectAllMatchReference(k.Finish(), {data});
}

INSTANTIATE_TEST_SUITE_P(EveryType, PrimitivesTest, testing::ValuesIn(AllTypes()),
                         [](const auto& each) { return Name(each.param); });

}  // namespace
}  // namespace tracejit::cpu
