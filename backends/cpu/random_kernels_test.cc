// Seeded random kernels with nested control flow and calls, against the reference.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <random>
#include <span>
#include <utility>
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

constexpr uint32_t kScratchLength = 5;

// The sizes of a kernel's own code and of its functions, in instructions.
struct Sizes {
  size_t kernel = 0;
  std::vector<size_t> functions;
};

// Writes a kernel or a function. It masks every effect, so that results do not depend on the size
// of a packet. Each has two tables to read and two arrays of counts, which calls bind at random.
class Generator {
 public:
  Generator(std::mt19937_64& random, uint32_t width, size_t size, std::vector<Kernel> functions)
      : random_(random),
        k_(/*scalar=*/width == 1),
        width_(width),
        size_(size),
        functions_(std::move(functions)) {}

  Kernel MakeFunction() {
    const ValueId mask = k_.Parameter(kBool);
    reported_size_ = k_.Parameter(kUInt32, /*uniform=*/true);
    for (const Type type : kTypes) {
      values_.push_back(k_.Parameter(type, /*uniform=*/random_() % 4 == 0));
      variables_.push_back(k_.Variable(k_.Varying(values_.back())));
    }
    WriteCode(mask);
    std::vector<ValueId> results(random_() % 12);
    for (ValueId& result : results) {
      result =
          random_() % 2 == 0 ? Pick(AnyType()) : k_.Get(variables_[random_() % variables_.size()]);
    }
    return k_.Return(results);
  }

  void CheckKernel() {
    LaunchData data = {.width = width_};
    for (const Kernel& function : functions_) k_.AddFunction(function);
    for (const Type type : kTypes) {
      values_.push_back(k_.Varying(k_.Argument(type)));
      data.arguments.push_back(RandomValues(type, 1, random_)[0]);
    }
    k_.StartBody();
    for (const Type type : kTypes) {
      values_.push_back(k_.Input(type));
      data.buffers.push_back(RandomValues(type, width_, random_));
      variables_.push_back(k_.Variable(values_.back()));
    }
    WriteCode(k_.Valid());
    for (const Type type : {kFloat32, kUInt32, kFloat32, kUInt32}) {
      data.buffers.push_back(RandomValues(type, kBinCount, random_));
    }
    for (const ValueId variable : variables_) k_.Output(k_.Get(variable));
    for (const Type type : kTypes) k_.Output(Pick(type));
    k_.Reduce(ReduceOp::kAdd, k_.Convert(kFloat32, Pick(kInt32)));
    k_.Reduce(ReduceOp::kAdd, Pick(kUInt64));
    ExpectAllMatchReference(k_.Finish(), {data});
  }

 private:
  void WriteCode(ValueId mask) {
    for (size_t i = 0; i < 2; ++i) {
      tables_[i] = k_.AddBuffer(kFloat32, Access::kRead);
      counts_[i] = k_.AddBuffer(kUInt32, Access::kCombine, ReduceOp::kAdd);
    }
    // The unused part of a long one moves a GPU's arrays to global memory.
    scratch_ = k_.AddScratch(kUInt32, random_() % 4 == 0 ? 200 : kScratchLength);
    for (uint32_t i = 0; i < kScratchLength; ++i) {
      const ValueId first = Pick(kUInt32);
      k_.ScratchStore(scratch_, first, k_.UInt(i));
    }
    if (!functions_.empty()) Call(functions_.size() - 1, mask);
    Block(mask, size_, 0);
    for (uint32_t i = 0; i < kScratchLength; ++i) Keep(k_.ScratchLoad(scratch_, k_.UInt(i)), mask);
  }

  // Lets the value show in a variable.
  void Keep(ValueId value, ValueId mask) {
    const Type type = k_.TypeOf(value);
    const ValueId variable = variables_[std::ranges::find(kTypes, type) - kTypes];
    k_.Set(variable, k_.Apply(IsFloat(type) ? Op::kSub : Op::kXor, value, k_.Get(variable)), mask);
    values_.push_back(value);
  }

  void Call(uint32_t function, ValueId mask) {
    const Kernel& callee = functions_[function];
    const size_t first = random_() % 2;
    CallSite site = {
        function,
        {tables_[random_() % 2], counts_[first], tables_[random_() % 2], counts_[1 - first]}};
    for (uint32_t i = 0; i < callee.site_count; ++i) {
      const bool shares = k_.site_count() > 0 && random_() % 4 == 0;
      site.sites.push_back(shares ? random_() % k_.site_count() : k_.AddSite());
    }
    std::vector<ValueId> arguments = {mask};
    for (const auto [type, uniform] : std::span(callee.parameters).subspan(1)) {
      arguments.push_back(uniform && width_ > 1 ? AnyLiteral(type) : Pick(type));
    }
    for (const ValueId result : k_.Call(callee, site, arguments)) Keep(result, mask);
  }

  ValueId AnyLiteral(Type type) { return k_.Literal(type, RandomValues(type, 1, random_)[0]); }
  Type AnyType() { return kTypes[random_() % std::size(kTypes)]; }

  // Mostly a recent value, so that few are dead.
  ValueId Pick(Type type) {
    if (random_() % 10 == 0) return AnyLiteral(type);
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
      if (!functions_.empty() && random_() % (size_ / 8) == 0) {
        Call(random_() % functions_.size(), mask);
      } else if (choice < 2 && depth < 3) {
        Loop(mask, inner, depth);
      } else if (choice < 4 && depth < 3) {
        const ValueId taken = k_.Apply(Op::kAnd, mask, Pick(kBool));
        k_.If(taken, [&] { Nested(taken, inner, depth); });
      } else if (choice < 6) {
        const ValueId index = Below(kBinCount);
        Keep(k_.Gather(tables_[random_() % 2], index, mask, mode), mask);
      } else if (choice < 8) {
        const ValueId index = Below(kBinCount);
        const ValueId count = Pick(kUInt32);
        k_.Scatter(counts_[random_() % 2], ReduceOp::kAdd, count, index, mask, mode);
      } else if (choice < 9) {
        const ValueId index = Pick(kUInt32);
        k_.Report(index, k_.Apply(Op::kAnd, mask, Pick(kBool)), reported_size_);
      } else if (choice < 10) {
        const ValueId index = Below(kScratchLength);
        k_.ScratchStore(scratch_, Pick(kUInt32), index, mask);
      } else if (choice < 11) {
        values_.push_back(k_.ScratchLoad(scratch_, Below(kScratchLength), mask));
      } else if (choice < 22) {
        k_.Set(variable, Pick(k_.TypeOf(variable)), mask);
      } else if (choice < 32) {
        values_.push_back(k_.Get(variable));
      } else {
        values_.push_back(Arithmetic());
      }
    }
  }

  std::mt19937_64& random_;
  KernelBuilder k_;
  uint32_t width_;
  size_t size_;
  std::vector<Kernel> functions_;  // Those that it may call.
  std::vector<ValueId> values_;
  std::vector<ValueId> variables_;
  std::array<uint32_t, 2> tables_ = {};
  std::array<uint32_t, 2> counts_ = {};
  uint32_t scratch_ = 0;
  ValueId reported_size_ = kNoValue;
};

void CheckRandomKernel(uint64_t seed, const Sizes& sizes, uint32_t width) {
  std::mt19937_64 random(seed);
  std::vector<Kernel> functions;
  functions.reserve(sizes.functions.size());
  for (const size_t size : sizes.functions) {
    functions.push_back(Generator(random, width, size, functions).MakeFunction());
  }
  Generator(random, width, sizes.kernel, functions).CheckKernel();
}

// TRACEJIT_TEST_ALL asks for a long run.
void CheckRandomKernels(int count, const Sizes& sizes, uint32_t width) {
  if (std::getenv("TRACEJIT_TEST_ALL") != nullptr) count *= 20;
  for (int seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    CheckRandomKernel(seed + sizes.kernel, sizes, width);
  }
}

TEST(RandomKernelsTest, SmallOnesMatchTheReference) { CheckRandomKernels(12, {80}, 1100); }
TEST(RandomKernelsTest, MediumOnesMatchTheReference) { CheckRandomKernels(4, {400}, 200); }
TEST(RandomKernelsTest, OnesWithBlocksThatRegroupMatchTheReference) {
  CheckRandomKernels(3, {900}, 700);
}
TEST(RandomKernelsTest, ScalarOnesMatchTheReference) { CheckRandomKernels(12, {300}, 1); }

TEST(RandomKernelsTest, OnesThatAreCutIntoPiecesMatchTheReference) {
  CheckRandomKernels(1, {4000}, 100);
  CheckRandomKernels(1, {4000}, 1);
}

TEST(RandomKernelsTest, OnesWithNestedFunctionsMatchTheReference) {
  CheckRandomKernels(4, {150, {100}}, 1100);
  CheckRandomKernels(4, {200, {150, 100, 200}}, 150);
  CheckRandomKernels(4, {200, {150, 100, 200}}, 1);
}

TEST(RandomKernelsTest, OnesWhoseFunctionsAreCutIntoPiecesMatchTheReference) {
  CheckRandomKernels(1, {2500, {100, 3000}}, 70);
  CheckRandomKernels(1, {2500, {100, 3000}}, 1);
}

TEST(RandomKernelsTest, OneTooLargeToOptimizeMatchesTheReference) {
  CheckRandomKernel(1, {30000, {100}}, 70);
}

TEST(RandomKernelsTest, DivergentAndUniformLoopsMatchTheReference) {
  ExpectAllMatchReference(samples::Mandelbrot(), {{.width = 300000}});
  ExpectAllMatchReference(samples::Pendulum(50), {{333, {UnitFloats(333)}}});
}

}  // namespace
}  // namespace tracejit::cpu
