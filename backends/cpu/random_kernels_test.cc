// Seeded random kernels with nested control flow, against the reference.

#include <cstdlib>
#include <random>
#include <vector>

#include "backends/cpu/testing/comparison.h"
#include "backends/cpu/testing/kernel_builder.h"
#include "backends/cpu/testing/sample_kernels.h"
#include "gtest/gtest.h"

namespace tracejit::cpu {
namespace {

using Access = BufferUse::Access;
using enum Type;

constexpr Type kTypes[] = {kBool, kInt8, kUInt16, kInt32, kUInt32, kUInt64, kFloat32, kFloat64};
constexpr uint32_t kBinCount = 37;

// Its kernels mask every effect, so that their results do not depend on the size of a packet.
class Generator {
 public:
  Generator(uint64_t seed, uint32_t width) : random_(seed), k_(/*scalar=*/width == 1) {
    data_.width = width;
    for (const Type type : kTypes) {
      values_.push_back(k_.Varying(k_.Argument(type)));
      data_.arguments.push_back(RandomValues(type, 1, random_)[0]);
    }
    k_.StartBody();
    for (const Type type : kTypes) {
      values_.push_back(k_.Input(type));
      data_.buffers.push_back(RandomValues(type, width, random_));
      variables_.push_back(k_.Variable(values_.back()));
    }
    table_ = k_.AddBuffer(kFloat32, Access::kRead);
    data_.buffers.push_back(RandomValues(kFloat32, kBinCount, random_));
    counts_ = k_.AddBuffer(kUInt32, Access::kCombine, ReduceOp::kAdd);
    data_.buffers.push_back(RandomValues(kUInt32, kBinCount, random_));
  }

  void Check(size_t size) {
    Block(k_.Valid(), size, 0);
    for (const ValueId variable : variables_) k_.Output(k_.Get(variable));
    for (const Type type : kTypes) k_.Output(Pick(type));
    k_.Reduce(ReduceOp::kAdd, k_.Convert(kFloat32, Pick(kInt32)));
    k_.Reduce(ReduceOp::kAdd, Pick(kUInt64));
    ExpectAllMatchReference(k_.Finish(), {data_});
  }

 private:
  Type AnyType() { return kTypes[random_() % std::size(kTypes)]; }

  // Mostly a recent value, so that few are dead.
  ValueId Pick(Type type) {
    if (random_() % 10 == 0) return k_.Literal(type, RandomValues(type, 1, random_)[0]);
    size_t at =
        random_() % 4 == 0 ? random_() % values_.size() : values_.size() - 1 - random_() % 8;
    while (k_.TypeOf(values_[at]) != type) at = (at + values_.size() - 1) % values_.size();
    return values_[at];
  }

  ValueId Arithmetic() {
    const Type type = AnyType();
    const auto op = static_cast<Op>(random_() % (static_cast<int>(Op::kSelect) + 1));
    const ValueId a = Pick(type);
    // A bitcast would show the payloads of NaNs.
    if (IsConversion(op) || !IsIn(type, Info(op).types)) return k_.Convert(AnyType(), a);
    const ValueId b = Info(op).arity > 1 ? Pick(type) : kNoValue;
    if (op == Op::kSelect) return k_.Apply(op, Pick(kBool), a, b);
    return k_.Apply(op, a, b, Info(op).arity > 2 ? Pick(type) : kNoValue);
  }

  ValueId Below(uint32_t limit) {
    const ValueId value = k_.Varying(Pick(kUInt32));
    return k_.Apply(Op::kMod, value, k_.UInt(limit));
  }

  void Loop(ValueId mask, size_t size, int depth) {
    const ValueId left = k_.Variable(Below(4));
    const ValueId zero = k_.UInt(0);
    k_.While([&] { return k_.Apply(Op::kAnd, mask, k_.Apply(Op::kNe, k_.Get(left), zero)); },
             [&](ValueId active) {
               Nested(active, size, depth);
               k_.Set(left, k_.Apply(Op::kAdd, k_.UInt(~0U), k_.Get(left)), active);
             });
  }

  void Nested(ValueId mask, size_t size, int depth) {
    const size_t outer_values = values_.size();
    Block(mask, size, depth + 1);
    values_.resize(outer_values);
  }

  void Block(ValueId mask, size_t size, int depth) {
    for (const size_t end = k_.size() + size; k_.size() < end;) {
      const ValueId variable = variables_[random_() % variables_.size()];
      const uint64_t choice = random_() % 100;
      const size_t inner = random_() % (end - k_.size());
      const uint8_t mode = random_() % 2 == 0 ? kStructured : 0;
      if (choice < 2 && depth < 3) {
        Loop(mask, inner, depth);
      } else if (choice < 4 && depth < 3) {
        const ValueId taken = k_.Apply(Op::kAnd, mask, Pick(kBool));
        k_.If(taken, [&] { Nested(taken, inner, depth); });
      } else if (choice < 6) {
        values_.push_back(k_.Gather(table_, Below(kBinCount), mask, mode));
      } else if (choice < 8) {
        const ValueId index = Below(kBinCount);
        k_.Scatter(counts_, ReduceOp::kAdd, Pick(kUInt32), index, mask, mode);
      } else if (choice < 9) {
        const ValueId index = Pick(kUInt32);
        k_.Report(index, k_.Apply(Op::kAnd, mask, Pick(kBool)));
      } else if (choice < 22) {
        k_.Set(variable, Pick(k_.TypeOf(variable)), mask);
      } else if (choice < 32) {
        values_.push_back(k_.Get(variable));
      } else {
        values_.push_back(Arithmetic());
      }
    }
  }

  std::mt19937_64 random_;
  KernelBuilder k_;
  LaunchData data_;
  std::vector<ValueId> values_;
  std::vector<ValueId> variables_;
  uint32_t table_;
  uint32_t counts_;
};

// TRACEJIT_TEST_ALL asks for a long run.
void CheckRandomKernels(int count, size_t size, uint32_t width) {
  if (std::getenv("TRACEJIT_TEST_ALL") != nullptr) count *= 20;
  for (int seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Generator(seed + size, width).Check(size);
  }
}

TEST(RandomKernelsTest, SmallOnesMatchTheReference) { CheckRandomKernels(12, 80, 1100); }
TEST(RandomKernelsTest, MediumOnesMatchTheReference) { CheckRandomKernels(4, 400, 200); }
TEST(RandomKernelsTest, ScalarOnesMatchTheReference) { CheckRandomKernels(12, 300, 1); }

TEST(RandomKernelsTest, OnesThatAreCutIntoPiecesMatchTheReference) {
  CheckRandomKernels(1, 4000, 100);
  CheckRandomKernels(1, 4000, 1);
}

TEST(RandomKernelsTest, OneTooLargeToOptimizeMatchesTheReference) { Generator(1, 70).Check(30000); }

TEST(RandomKernelsTest, DivergentAndUniformLoopsMatchTheReference) {
  ExpectAllMatchReference(samples::Mandelbrot(), {{.width = 300000}});
  ExpectAllMatchReference(samples::Pendulum(50), {{333, {UnitFloats(333)}}});
}

}  // namespace
}  // namespace tracejit::cpu
