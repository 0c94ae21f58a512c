#include "ir/math/expand.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "gtest/gtest.h"
#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/base/scalar.h"
#include "ir/base/type.h"
#include "ir/math/emitter.h"

namespace tracejit::math {
namespace {

// Merges and computes ops as a kernel would, slow paths included, and checks the Emitter's rules.
class Recorder final : public Emitter {
 public:
  Term Constant(Type type, Bits bits) override {
    return Intern({static_cast<uint64_t>(Op::kLiteral), bits}, type, bits);
  }

  Term Primitive(Op op, Type type, absl::Span<const Term> operands) override {
    const Type from = operands.back().type;
    EXPECT_EQ(operands.size(), Info(op).arity);
    if (from == Type::kFloat16 || type == Type::kFloat16) {
      EXPECT_TRUE(op == Op::kSelect || op == Op::kBitcast || from == Type::kFloat32 ||
                  type == Type::kFloat32);
    }
    std::vector<uint64_t> key = {static_cast<uint64_t>(op)};
    Bits in[3] = {};
    for (size_t i = 0; i < operands.size(); ++i) {
      EXPECT_EQ(operands[i].type, op == Op::kSelect && i == 0 ? Type::kBool : from);
      key.push_back(operands[i].id);
      in[i] = BitsOf(operands[i]);
    }
    const size_t before = values_.size();
    const Term term = Intern(key, type, ApplyPrimitive(op, from, type, in[0], in[1], in[2]));
    if (values_.size() > before && op != Op::kBitcast && depth_ == 0) {
      ++usual_ops;
      widest_usual = std::max(widest_usual, SizeOf(type));
    }
    return term;
  }

  std::vector<Term> Rarely(Term condition, absl::Span<const Term> usual,
                           absl::FunctionRef<std::vector<Term>()> slow) override {
    std::vector<uint64_t> key = {condition.id};
    for (const Term term : usual) key.push_back(term.id);
    if (slow_paths.contains(key)) return slow_paths[key];
    const auto outer = known_;
    const size_t first = values_.size();
    ++depth_;
    std::vector<Term> results = slow();
    for (size_t i = 0; i < usual.size(); ++i) {
      results[i] = Primitive(Op::kSelect, usual[i].type, {condition, results[i], usual[i]});
    }
    --depth_;
    known_ = outer;
    for (size_t id = first; id < values_.size(); ++id) values_[id].in_scope = false;
    for (const Term term : results) values_[term.id].in_scope = true;
    return slow_paths[key] = results;
  }

  Bits BitsOf(Term term) const {
    EXPECT_TRUE(values_[term.id].in_scope);
    return values_[term.id].bits;
  }

  Term Number(Type type, double value) { return Constant(type, FromDouble(type, value)); }

  int usual_ops = 0;
  size_t widest_usual = 0;
  std::map<std::vector<uint64_t>, std::vector<Term>> slow_paths;

 private:
  struct Computed {
    Bits bits;
    bool in_scope = true;
  };

  Term Intern(std::vector<uint64_t> key, Type type, Bits bits) {
    key.push_back(static_cast<uint64_t>(type));
    const auto [entry, is_new] = known_.try_emplace(key, values_.size());
    if (is_new) values_.push_back({bits});
    return {entry->second, type};
  }

  std::vector<Computed> values_;
  std::map<std::vector<uint64_t>, uint64_t> known_;
  int depth_ = 0;
};

double Compute(Op op, double a, double b, double c = 0) {
  constexpr Type kType = Type::kFloat32;
  return ToDouble(kType, Evaluate(op, kType, kType, FromDouble(kType, a), FromDouble(kType, b),
                                  FromDouble(kType, c)));
}

TEST(ExpandTest, RecordedOpsGiveTheBitsOfEvaluate) {
  for (int i = 0; i < kOpCount; ++i) {
    const auto op = static_cast<Op>(i);
    if (!IsElementwise(op) || IsConversion(op) || op == Op::kSelect) continue;
    for (const Type type : {Type::kFloat16, Type::kFloat32, Type::kFloat64}) {
      if (!IsIn(type, Info(op).types)) continue;
      for (const double a : {0.0, 0.3, -0.9995, -7.7, 1e-40, 1e30}) {
        Recorder recorder;
        const Term in[] = {recorder.Number(type, a), recorder.Number(type, 1.7),
                           recorder.Number(type, -0.1)};
        const Type result = IsComparison(op) ? Type::kBool : type;
        const Term term = Expand(recorder, op, result, {in, Info(op).arity});
        EXPECT_EQ(term.type, result);
        EXPECT_EQ(recorder.BitsOf(term), Evaluate(op, type, result, recorder.BitsOf(in[0]),
                                                  recorder.BitsOf(in[1]), recorder.BitsOf(in[2])))
            << Name(op) << " of " << Name(type) << " " << a;
      }
    }
  }
}

TEST(ExpandTest, CastsBetweenAllTypesMatchTheFolder) {
  for (int i = 0; i < kTypeCount * kTypeCount; ++i) {
    const auto from = static_cast<Type>(i / kTypeCount);
    const auto to = static_cast<Type>(i % kTypeCount);
    for (const double a : {0.0, -2.7, 300.0, 2049.0, 65519.999999, 1e12, 1e300, 1e-300}) {
      Recorder recorder;
      const Term term = Expand(recorder, Op::kCast, to, {recorder.Number(from, a)});
      EXPECT_EQ(recorder.BitsOf(term), ApplyPrimitive(Op::kCast, from, to, FromDouble(from, a)))
          << Name(from) << " " << a << " to " << Name(to);
    }
  }
}

TEST(ExpandTest, Float64RoundsToFloat16Once) {
  Recorder recorder;
  const Term above_tie = recorder.Number(Type::kFloat64, 1 + 0x1p-11 + 0x1p-50);
  EXPECT_EQ(recorder.BitsOf(Expand(recorder, Op::kCast, Type::kFloat16, {above_tie})), 0x3c01);
}

TEST(ExpandTest, CosineSharesTheWorkOfSine) {
  Recorder recorder;
  const Term x = recorder.Number(Type::kFloat32, 2.5);
  Expand(recorder, Op::kSin, x.type, {x});
  const int sine_ops = recorder.usual_ops;
  Expand(recorder, Op::kCos, x.type, {x});
  EXPECT_LE(recorder.usual_ops - sine_ops, 5);
  EXPECT_EQ(recorder.slow_paths.size(), 1);
}

TEST(ExpandTest, Float32StaysInNarrowLanesOnTheUsualPath) {
  for (int i = 0; i < kOpCount; ++i) {
    const auto op = static_cast<Op>(i);
    if (Info(op).kind != OpKind::kComposite) continue;
    Recorder recorder;
    const Term in[] = {recorder.Number(Type::kFloat32, 0.3), recorder.Number(Type::kFloat32, 1.7),
                       recorder.Number(Type::kFloat32, 2)};
    Expand(recorder, op, Type::kFloat32, {in, Info(op).arity});
    EXPECT_EQ(recorder.widest_usual, 4) << Name(op);
  }
}

TEST(ExpandTest, NanLosesInFMinAndFMax) {
  EXPECT_EQ(Compute(Op::kFMin, 1, 2), 1);
  EXPECT_EQ(Compute(Op::kFMax, 1, 2), 2);
  for (const Op op : {Op::kFMin, Op::kFMax}) {
    EXPECT_EQ(Compute(op, NAN, 2), 2);
    EXPECT_EQ(Compute(op, 2, NAN), 2);
  }
}

TEST(ExpandTest, ZeroSuppressesInfinityInScale) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  EXPECT_EQ(Compute(Op::kScaleAdd, 2, 3, 1), 7);
  EXPECT_EQ(Compute(Op::kScaleAdd, 0, kInfinity, 1), 1);
  EXPECT_EQ(Compute(Op::kScaleAdd, 1 + 0x1p-13, 1 - 0x1p-13, -1), -0x1p-26);
  EXPECT_EQ(Compute(Op::kScale, 2, 3), 6);
  EXPECT_EQ(Compute(Op::kScale, 0, kInfinity), 0);
  EXPECT_TRUE(std::isnan(Compute(Op::kScale, kInfinity, 0)));
  EXPECT_EQ(Compute(Op::kScale2, kInfinity, 0), 0);
  EXPECT_EQ(Compute(Op::kScale2, 0, NAN), 0);
}

TEST(ExpandTest, CopySignReadsTheSignOfZero) {
  EXPECT_EQ(Compute(Op::kCopySign, 3, -0.0), -3);
  EXPECT_EQ(Compute(Op::kCopySign, -3, 0.0), 3);
}

TEST(ExpandTest, RefusesATypeThatTheOpDoesNotAccept) {
  EXPECT_THROW(Evaluate(Op::kSin, Type::kInt32, Type::kInt32, 1), Error);
}

}  // namespace
}  // namespace tracejit::math
