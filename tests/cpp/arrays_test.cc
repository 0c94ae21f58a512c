#include <cmath>
#include <cstdint>
#include <sstream>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include "tests/cpp/testing.h"

namespace tracejit::test {
namespace {

static_assert(std::is_nothrow_move_constructible_v<Float> &&
              std::is_nothrow_move_constructible_v<Matrix4f>);
static_assert(std::is_trivially_copyable_v<scalar::Array3f> && sizeof(scalar::Array3f) == 12);
static_assert(std::is_same_v<decltype(UInt32() * 0.5), Float>);
static_assert(std::is_same_v<decltype(Float() + Float64()), Float64>);
static_assert(std::is_same_v<decltype(scalar::Array3f() * 0.5), scalar::Array3f>);
static_assert(std::is_same_v<decltype(scalar::Array3f() * Float()), Array3f>);
static_assert(std::is_same_v<decltype(Matrix3f() * Array3f()), Array3f>);
static_assert(std::is_same_v<decltype(cuda::Array3f() < 1), cuda::Array3b>);
static_assert(std::is_same_v<decltype(TensorXf() + Float()), TensorXf>);
static_assert(!std::is_convertible_v<Float, UInt32> && !std::is_convertible_v<Bool, bool>);

TEST(Arrays, ACopySharesNoLaterChange) {
  Float a = {1, 2, 3};
  Float b = a;
  const Array2f pair(a, a);
  b += 1;
  scatter(a, 9, 0);
  EXPECT_THAT(a, Holds({9, 2, 3}));
  EXPECT_THAT(b, Holds({2, 3, 4}));
  EXPECT_THAT(pair.x(), Holds({1, 2, 3}));
}

// NOLINTBEGIN(bugprone-use-after-move)
TEST(Arrays, WhatWasMovedFromThrowsUntilItIsAssigned) {
  Float a = {1, 2};
  const Float b = std::move(a);
  EXPECT_THAT([&] { return a + 1; }, Fails(ErrorCode::kRuntime, "moved from"));
  a = b * 2;
  EXPECT_THAT(a, Holds({2, 4}));
  EXPECT_THAT(b, Holds({1, 2}));
}
// NOLINTEND(bugprone-use-after-move)

TEST(Arrays, ElementsReachTheHostAsTheyAre) {
  EXPECT_EQ(UInt64({~uint64_t{0}, 5}).to_vector(), (std::vector<uint64_t>{~uint64_t{0}, 5}));
  EXPECT_EQ(Bool(std::vector<bool>{true, false}).to_vector(), (std::vector<bool>{true, false}));
  EXPECT_EQ(Int8({-3, 4})[0], -3);
  EXPECT_EQ(Float16({0.1F})[0], 0.0999755859375F);
  EXPECT_THAT(Float16({0.5, 2}) * 2, Holds({1, 4}));
  EXPECT_EQ(Float(std::vector<float>()).to_vector().size(), 0);
  EXPECT_EQ(item(Float()), 0);
  EXPECT_EQ((std::ostringstream() << Int32({1, 2})).str(), "[1, 2]");
}

TEST(Arrays, BadInputThrows) {
  const Float three = {1, 2, 3};
  EXPECT_THAT(([&] { return three + Float{1, 2}; }), Fails(ErrorCode::kRuntime, "3"));
  EXPECT_THAT([&] { return three[3]; }, Fails(ErrorCode::kIndex, "lane 3"));
  EXPECT_THAT([&] { return three[-1]; }, Fails(ErrorCode::kIndex, "out of range"));
  EXPECT_THAT([&] { return static_cast<bool>(three > 1); },
              Fails(ErrorCode::kRuntime, "3 elements"));
  EXPECT_THAT([] { return UInt32(1) < (int64_t{1} << 32); },
              Fails(ErrorCode::kValue, "cannot hold"));
  EXPECT_THAT([] { return zeros<Float>(size_t{1} << 40); }, Fails(ErrorCode::kValue, "limit"));
}

TEST(Arrays, IntegersComputeAsInCpp) {
  const Int32 x = {-7, 7};
  EXPECT_THAT(x / 2, Holds({-3, 3}));
  EXPECT_THAT(x % 2, Holds({-1, 1}));
  EXPECT_THAT(x >> 1, Holds({-4, 3}));
  EXPECT_THAT(x * 0.5, Holds({-3.5, 3.5}));
  EXPECT_THAT(UInt32(0x1FF) & ~0xFF, Holds({256}));
  EXPECT_THAT((x > 0) || !(x >= -7), Holds({0, 1}));
  EXPECT_THAT(reinterpret_array<UInt32>(Float(1)), Holds({0x3F800000}));
  EXPECT_THAT(Tensor(x, {2}) / 2, Holds({-3, 3}));
}

// One result of each function, for plain and traced numbers alike.
template <typename T>
std::vector<T> ManyFunctions(const T& x, const T& y) {
  using Vector = Array<T, 3>;
  using Bits = uint32_array_t<T>;
  const Vector a(x, y, 2);
  const Vector b = normalize(Vector(y, 1, x * x));
  const Matrix<T, 3> m(x, 1, 0, 2, y, 1, 0, x, 3);
  const Quaternion<T> q = rotate(b, x);
  const Complex<T> z(x, y);
  const Bits bits = Bits(x * 1000);
  return {sqrt(x),
          cbrt(y),
          floor(y),
          ceil(y),
          trunc(y),
          round(y),
          exp(y),
          exp2(y),
          expm1(y),
          log(x),
          log2(x),
          log1p(x),
          sin(y),
          cos(y),
          tan(y),
          asin(x),
          acos(x),
          atan(y),
          sinh(y),
          cosh(y),
          tanh(y),
          asinh(y),
          acosh(x + 1),
          atanh(x),
          erf(y),
          erfc(y),
          erfinv(x),
          lgamma(x),
          digamma(x),
          rsqrt(x),
          rcp(y),
          sigmoid(y),
          softplus(y),
          safe_sqrt(y),
          safe_asin(y),
          safe_acos(y),
          sign(y),
          abs(y),
          square(y),
          sincos(y).second,
          T(minimum(x, y)),
          T(maximum(x, 0.5)),
          fmin(x, y),
          fmax(x, y),
          atan2(x, y),
          hypot(x, y),
          copysign(x, y),
          mulsign(x, y),
          logaddexp(x, y),
          pow(x, y),
          T(pow(y, 3)),
          fma(x, y, x),
          lerp(x, y, x),
          T(clip(y, -1, 1)),
          select(y > 0 && isfinite(y), x, y),
          T(popcnt(bits)),
          T(lzcnt(bits)),
          T(tzcnt(bits)),
          T(brev(bits) >> 24),
          T(mul_hi(bits, Bits(1U << 30))),
          dot(a, b),
          norm(a),
          squared_norm(a),
          cross(a, b).y(),
          sum(a),
          prod(a),
          min(a),
          max(a),
          mean(a),
          T(count(a > 0)),
          T(any(a < 0)),
          T(all(a > 0)),
          unit_angle(normalize(a), b),
          (1 - a / b).z(),
          lerp(a, b, x).y(),
          (m * a).y(),
          (a * m).y(),
          (m * m)[1][2],
          (m + 1)[1][1],
          (m + 1)[0][1],
          (m / 2)[1][0],
          det(m),
          trace(m),
          inverse(m)[0][1],
          solve(m, a).z(),
          transpose(m)[0][1],
          (m / m)[2][2],
          quat_apply(q, a).x(),
          (q * conj(q)).w(),
          quat_to_matrix(q)[1][0],
          matrix_to_quat(quat_to_matrix<4>(q)).y(),
          slerp(q, Quaternion<T>(1), x).z(),
          (z * z).y(),
          (1 / z).y(),
          (z + 1).y(),
          abs(z),
          exp(z).x(),
          pow(z, z).y()};
}

TEST(Arrays, TheSameCodeGivesTheSameForPlainNumbers) {
  const std::vector<float> x = {0.3F, 0.8F};
  const std::vector<float> y = {-1.5F, 2.5F};
  const std::vector<Float> traced = ManyFunctions(Float(x), Float(y));
  eval(traced);
  for (size_t lane = 0; lane < x.size(); ++lane) {
    const std::vector<double> plain = ManyFunctions<double>(x[lane], y[lane]);
    const std::vector<float> single = ManyFunctions(x[lane], y[lane]);
    for (size_t i = 0; i < plain.size(); ++i) {
      const double tolerance = 1e-5 * std::max(1.0, std::abs(plain[i]));
      EXPECT_NEAR(traced[i][traced[i].size() == 1 ? 0 : lane], plain[i], tolerance)
          << "function " << i;
      EXPECT_NEAR(single[i], plain[i], tolerance) << "function " << i;
    }
  }
}

TEST(Arrays, MatricesAndComplexNumbersHaveTheirOwnProducts) {
  const Matrix2f m(1, 2, 3, Float{4, 5});
  EXPECT_THAT((m * Array2f(1, 10)).y(), Holds({43, 53}));
  EXPECT_THAT((m * m)[0][1], Holds({10, 12}));
  EXPECT_THAT(det(m), Holds({-2, -1}));
  EXPECT_THAT((scalar::Matrix2f(0, 1, 1, 0) * m)[0][1], Holds({4, 5}));
  EXPECT_THAT((Complex2f(0, 1) * Complex2f(0, 1)).x(), Holds({-1}));
  EXPECT_FLOAT_EQ(norm(scalar::Array2f(3e30F, 4e30F)), 5e30F);
}

TEST(Arrays, ReductionsTakeTheLanesOfAFlatArray) {
  const Float x = {3, 1, 2, 6};
  EXPECT_THAT(sum(x), Holds({12}));
  EXPECT_THAT(mean(x), Holds({3}));
  EXPECT_THAT(dot(x, x), Holds({50}));
  EXPECT_THAT(count(x > 1), Holds({3}));
  EXPECT_TRUE(any(x > 5) && none(x > 6));
  EXPECT_THAT(cumsum(x), Holds({3, 4, 6, 12}));
  EXPECT_THAT(prefix_sum(x), Holds({0, 3, 4, 6}));
  EXPECT_THAT(block_sum(x, 2), Holds({4, 8}));
  EXPECT_THAT(sort(x), Holds({1, 2, 3, 6}));
  EXPECT_THAT(argsort(x), Holds({1, 2, 0, 3}));
  EXPECT_THAT(compress(x > 2), Holds({0, 3}));
  EXPECT_THAT(concat({x, linspace<Float>(0, 1, 3)}), Holds({3, 1, 2, 6, 0, 0.5, 1}));
}

TEST(Arrays, TensorsFollowNumPy) {
  TensorXf t(arange<Float>(6), {2, 3});
  EXPECT_THAT(t + TensorXf(Float{10, 20}, {2, 1}), Holds({10, 11, 12, 23, 24, 25}));
  EXPECT_THAT(select(t > 3, sqrt(t * t), 0), Holds({0, 0, 0, 0, 4, 5}));
  EXPECT_THAT(clip(t, 1, 2), Holds({1, 1, 2, 2, 2, 2}));
  EXPECT_THAT(sum(t), Holds({15}));
  EXPECT_THAT(sum(t, 0), Holds({3, 5, 7}));
  EXPECT_EQ(max(t, {0, 1}, true).shape(), (Shape{1, 1}));
  EXPECT_THAT(sum(softmax(t), -1), Holds({1, 1}));
  EXPECT_THAT(matmul(t, transpose(t)), Holds({5, 14, 14, 50}));
  EXPECT_THAT(einsum("ij,ij->i", t, t), Holds({5, 50}));
  EXPECT_THAT(solve(matmul(t, transpose(t)), TensorXf(Float{5, 14}, {2})), Holds({1, 0}, 1e-4));
  EXPECT_THAT(t(1, Slice::reversed()), Holds({5, 4, 3}));
  EXPECT_THAT(t(Slice(), UInt32{2, 0}), Holds({2, 0, 5, 3}));
  EXPECT_EQ(reshape(t, {-1, 2}).shape(), (Shape{3, 2}));
  EXPECT_EQ(TensorXf(Array3f(Float{1, 2})).shape(), (Shape{3, 2}));

  const TensorXf before = t;
  Float elements = t.array();
  elements += 1;
  t.set(-1, Slice(), 1);
  EXPECT_THAT(t, Holds({0, -1, 2, 3, -1, 5}));
  EXPECT_THAT(before, Holds({0, 1, 2, 3, 4, 5}));
  EXPECT_THAT([&] { return t(2); }, Fails(ErrorCode::kIndex, "2"));
  EXPECT_THAT([&] { return t(Slice{.step = 0}); }, Fails(ErrorCode::kValue, "step"));
  EXPECT_THAT(([] { return TensorXf(Float{1, 2}, {3}); }), Fails(ErrorCode::kRuntime, "needs 3"));
}

struct Particle {
  Array2f position;
  UInt32 kind;
  TRACEJIT_STRUCT(position, kind)
};

TEST(Arrays, GathersAndScattersTakeVectorsAndStructs) {
  const Float packed = arange<Float>(6);
  EXPECT_THAT(gather<Array2f>(packed, UInt32{2, 9}, Bool{true, false}).y(), Holds({5, 0}));
  EXPECT_THAT(ravel(unravel<Array3f>(packed)), Holds({0, 1, 2, 3, 4, 5}));

  auto particles = zeros<Particle>(3);
  scatter(particles, Particle{{Float{1, 2}, 5}, 7}, UInt32{2, 0});
  EXPECT_THAT(gather<Particle>(particles, UInt32{0, 1}).position.x(), Holds({2, 0}));
  EXPECT_THAT(select(Bool{true, true, false}, particles, Particle{1, 1}).kind, Holds({7, 0, 1}));
  EXPECT_EQ(width(particles), 3);

  auto totals = zeros<Float>(4);
  scatter_add(totals, Array2f(Float{1, 2}, 10), UInt32{1, 1});
  scatter_max(totals, 1, UInt32{0, 2});
  EXPECT_THAT(totals, Holds({1, 0, 3, 20}));
  UInt32 counter = 0;
  EXPECT_THAT(sort(scatter_inc(counter, zeros<UInt32>(3))), Holds({0, 1, 2}));
  EXPECT_THAT(([&] { return gather<Float>(packed, UInt32{1, 6}).to_vector(); }),
              Fails(ErrorCode::kIndex, "index 6"));
  EXPECT_THAT([&] { return item(gather<Float>(packed, int64_t{1} << 32)); },
              Fails(ErrorCode::kIndex, "out of range"));
}

TEST(Arrays, PlainGathersAndScattersTakeVectorsOfTheStandardLibrary) {
  buffer_t<float> packed = {0, 1, 2, 3};
  scatter_add(packed, scalar::Array2f(10, 20), 1);
  scatter(packed, 5, 9, false);
  EXPECT_EQ(gather<scalar::Array2f>(packed, 1).y(), 23);
  EXPECT_EQ(gather<float>(packed, 9, false), 0);
  EXPECT_THAT([&] { return gather<scalar::Array2f>(packed, 2); },
              Fails(ErrorCode::kIndex, "index 2"));
  EXPECT_THAT([&] { scatter(packed, 1, -1); }, Fails(ErrorCode::kIndex, "index -1"));
}

template <typename T>
std::vector<T> Draws(Pcg32<T> generator) {
  Philox<T> counted(generator.next_uint64(), 3);
  generator.advance(-1);
  return {generator.next_float32(false),   generator.next_float32(),
          generator.next_float32_normal(), T(generator.next_float64()),
          counted.next_float32x4().y(),    counted.next_float32x4_normal().w()};
}

TEST(Arrays, GeneratorsGiveThePublishedNumbers) {
  // From O'Neill's demonstration program, and from the test vectors of Random123.
  EXPECT_EQ(PCG32(1, 42, 54).next_uint32()[0], 0xA15C02B7);
  EXPECT_EQ(scalar::PCG32(1, 42, 54).next_uint32(), 0xA15C02B7);
  EXPECT_EQ(Philox4x32(0, 0, 0, 0, 10).next_uint32x4().x()[0], 0x6627E8D5);

  const std::vector<Float> traced = Draws(PCG32(3, 5, 6));
  const std::vector<float> plain = Draws(scalar::PCG32(1, 7, 8));
  for (size_t i = 0; i < plain.size(); ++i) EXPECT_EQ(traced[i][2], plain[i]) << "draw " << i;
}

TEST(Arrays, TexturesInterpolateBetweenTexelCenters) {
  Texture2f texture(TensorXf(Float{0, 1, 2, 3}, {2, 2, 1}));
  enable_grad(texture);
  const Float value = texture.eval<1>({Float{0.25, 0.5}, 0.75}).x();
  EXPECT_THAT(value, Holds({2, 2.5}));
  backward(value);
  EXPECT_THAT(grad(texture.tensor), Holds({0, 0, 1.5, 0.5}));
  texture.filter = FilterMode::kCubic;
  EXPECT_THAT(texture.eval<1>(0.5).x(), Holds({1.5}));
  EXPECT_THAT([&] { return texture.eval<3>(0.5); }, Fails(ErrorCode::kValue, "1 channels"));
  EXPECT_THAT([&] { return Texture3f(texture.tensor); }, Fails(ErrorCode::kValue, "3 axes"));

  const scalar::Texture2f plain(scalar::TensorXf({0, 1, 2, 3}, {2, 2, 1}));
  EXPECT_EQ(plain.eval<1>({0.5F, 0.75F}).x(), 2.5);
}

TEST(Arrays, ThreadsShareArraysThatTheyOnlyRead) {
  const Float shared = {1, 2, 3};
  std::vector<float> totals(4);
  std::vector<std::thread> threads;
  threads.reserve(totals.size());
  for (float& total : totals) {
    threads.emplace_back([&] {
      const auto targets =
          std::tuple([](const Float& x) { return x * 2; }, [](const Float& x) { return -x; });
      for (int i = 0; i < 20; ++i)
        total += item(sum(switch_stmt(UInt32{0, 1, 0}, targets, shared)));
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_THAT(totals, testing::Each(120));
}

TEST(Arrays, ZeroIsNoPointer) {
  static_assert(!std::is_constructible_v<UInt32, std::nullptr_t, size_t>);
  const uint32_t* null = nullptr;
  EXPECT_THAT([&] { return UInt32(null, 5); }, Fails(ErrorCode::kValue, "null"));
  EXPECT_EQ(UInt32(null, 0).size(), 0);
}

TEST(Arrays, LerpTakesANumberAsARealPart) {
  EXPECT_THAT(lerp(Complex2f(1, 2), 1.0F, 1.0F).y(), Holds({0}));
  EXPECT_THAT(lerp(0.0F, Complex2f(0, 1), Complex2f(0, 1)).x(), Holds({-1}));
}

TEST(Arrays, PlainVectorsOfAnyLengthAreNormalized) {
  EXPECT_FLOAT_EQ(normalize(scalar::Array3f(3e38F, 3e38F, 0)).x(), 0.70710678F);
  EXPECT_FLOAT_EQ(normalize(scalar::Array3f(1e-42F, 0, 0)).x(), 1);
}

}  // namespace
}  // namespace tracejit::test
