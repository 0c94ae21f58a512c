#include <gtest/gtest.h>

#include <limits>
#include <utility>
#include <vector>

#include "array/core/testing.h"
#include "array/tensor/access.h"
#include "array/tensor/assemble.h"
#include "array/tensor/broadcast.h"
#include "array/tensor/filter.h"
#include "array/tensor/index.h"
#include "array/tensor/matmul.h"
#include "array/tensor/norm.h"
#include "array/tensor/reduce.h"
#include "array/tensor/reshape.h"
#include "array/tensor/scan.h"
#include "array/tensor/sort.h"
#include "array/tensor/view.h"

namespace tracejit::array::testing {
namespace {

constexpr absl::string_view kCall = "test";

Dense Tensor(const Shape& shape, const Numbers& elements) {
  return DenseOf(*Make("TensorXf", shape, elements));
}

ArrayRef TwoByThree() { return Make("TensorXf", {2, 3}, {1, 2, 3, 4, 5, 6}); }

using Contents = std::pair<std::vector<int64_t>, Numbers>;
Contents Of(const Dense& dense) {
  return {std::vector(dense.shape.begin(), dense.shape.end()), Elements(dense.value)};
}
Contents Of(const ArrayRef& array) { return Of(Dense{ShapeOf(*array), Flatten(*array)}); }

TEST(ViewTest, StridesMayBeNegativeOrZero) {
  const View view = {.shape = {2, 3}, .strides = {0, -2}, .offset = 5};
  EXPECT_EQ(Elements(Positions(BackendId::kCpu, view)), Numbers({5, 3, 1, 5, 3, 1}));
  EXPECT_EQ(Elements(Read(DenseOf(*TwoByThree()).value, view)), Numbers({6, 4, 2, 6, 4, 2}));
  EXPECT_TRUE(View::RowMajor({2, 3}).IsIdentity(6));
  EXPECT_FALSE(View::ColumnMajor({2, 3}).IsIdentity(6));
}

TEST(BroadcastTest, ShapesAlignAtTheirEnds) {
  EXPECT_EQ(BroadcastShapes(kCall, {4, 1, 3}, {2, 1}), Shape({4, 2, 3}));
  EXPECT_EQ(BroadcastShapes(kCall, {0}, {1}), Shape({0}));
  EXPECT_TRUE(IsRefused([] { BroadcastShapes(kCall, {2, 3}, {2}); }));
}

TEST(AssembleTest, JoiningAlongAnInnerAxisInterleavesRows) {
  const std::vector<Dense> parts = {DenseOf(*TwoByThree()), Tensor({2, 1}, {7, 8})};
  EXPECT_EQ(Of(Concatenate(kCall, parts, -1)), Contents({2, 4}, {1, 2, 3, 7, 4, 5, 6, 8}));
  EXPECT_TRUE(IsRefused([&] { Concatenate(kCall, parts, 0); }));
}

TEST(IndexTest, SubscriptsSelectAsInNumPy) {
  const auto get = [](const std::vector<Subscript>& key) {
    return Of(GetItems(kCall, *TwoByThree(), key));
  };
  EXPECT_EQ(get({int64_t{-1}}), Contents({3}, {4, 5, 6}));
  EXPECT_EQ(get({Ellipsis(), Slice{.step = 2}}), Contents({2, 2}, {1, 3, 4, 6}));
  EXPECT_EQ(get({Slice(), NewAxis(), int64_t{1}}), Contents({2, 1}, {2, 5}));
  EXPECT_EQ(get({Slice(), DenseOf(*Make("Int", {2, 0}))}), Contents({2, 2}, {3, 1, 6, 4}));
  EXPECT_EQ(get({DenseOf(*Make("Bool", {0, 1}))}), Contents({1, 3}, {4, 5, 6}));
  EXPECT_TRUE(IsRefused([&] { get({int64_t{2}}); }));
}

TEST(IndexTest, AnAssignedValueIsBroadcast) {
  const ArrayRef tensor = TwoByThree();
  SetItems(kCall, *tensor, {Slice(), Slice{.start = 1}}, Tensor({2, 1}, {8, 9}));
  EXPECT_EQ(Elements(tensor), Numbers({1, 8, 8, 4, 9, 9}));
}

TEST(AccessTest, AVectorIsPackedInAFlatArray) {
  const ArrayRef flat = Make("Float", {1, 2, 3, 4, 5, 6});
  const Address address = {Make("UInt", {2, 0, 2})->value.var(),
                           Make("Bool", {1, 0, 1})->value.var()};
  EXPECT_EQ(Elements(Gather(kCall, Listed("Array2f"), *flat, address)),
            Numbers({5, 0, 5, 6, 0, 6}));
  Scatter(kCall, ReduceOp::kAdd, *flat, *Make("Array2f", {2, 1}, {10, 100}), address);
  EXPECT_EQ(Elements(flat), Numbers({1, 2, 3, 4, 25, 206}));
}

TEST(MatmulTest, OperandsMayBeTransposedOrVectors) {
  const Dense a = DenseOf(*TwoByThree());
  EXPECT_EQ(Of(MatrixProduct(kCall, a, a, false, true)), Contents({2, 2}, {14, 32, 32, 77}));
  EXPECT_EQ(Of(MatrixProduct(kCall, Tensor({2}, {1, 10}), a)), Contents({3}, {41, 52, 63}));
  EXPECT_TRUE(IsRefused([&] { MatrixProduct(kCall, a, a); }));
}

TEST(ReduceTest, AxesDisappearOrStayWithSizeOne) {
  const ArrayRef tensor = TwoByThree();
  EXPECT_EQ(Of(Reduce(kCall, ReduceOp::kAdd, *tensor, 0b01)), Contents({3}, {5, 7, 9}));
  EXPECT_EQ(Of(Reduce(kCall, ReduceOp::kMul, *tensor, 0b10, true)), Contents({2, 1}, {6, 120}));
  EXPECT_EQ(Of(Mean(kCall, *tensor, AllAxes(*tensor))), Contents({}, {3.5}));
  EXPECT_EQ(NamedAxes(kCall, *tensor, {-1, 1}), 0b10);
}

TEST(ReduceTest, AVectorIsReducedOverItsEntriesByDefault) {
  const ArrayRef vector = Make("Array2f", {2, 2}, {3, 5, 4, 12});
  EXPECT_EQ(Elements(Norm(kCall, *vector, DefaultAxes(*vector))), Numbers({5, 13}));
  EXPECT_EQ(Elements(Dot(kCall, *vector, *vector)), Numbers({25, 169}));
}

TEST(ReshapeTest, TheNaturalOrderInterleavesTheEntriesOfAVector) {
  const ArrayRef vector = Make("Array2f", {2, 3}, {1, 2, 3, 4, 5, 6});
  const ArrayRef flat = Ravel(*vector, Order::kNatural);
  EXPECT_EQ(Elements(flat), Numbers({1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(Of(Unravel(kCall, vector->type(), *flat, Order::kNatural)), Of(vector));
}

TEST(ReshapeTest, TensorsAreReshapedPermutedAndReplicated) {
  const ArrayRef tensor = TwoByThree();
  EXPECT_EQ(Of(Reshape(kCall, tensor->type(), *tensor, {-1, 2}, Order::kColumnMajor)),
            Contents({3, 2}, {1, 5, 4, 3, 2, 6}));
  EXPECT_EQ(Of(Permute(kCall, DenseOf(*tensor), {1, 0})), Contents({3, 2}, {1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(Of(Replicate(kCall, Tensor({2}, {1, 2}), 0, 2, 2)),
            Contents({8}, {1, 1, 2, 2, 1, 1, 2, 2}));
  EXPECT_TRUE(
      IsRefused([&] { Reshape(kCall, tensor->type(), *tensor, {4, -1}, Order::kNatural); }));
}

TEST(ScanTest, ScansRunEitherWayAndWithinBlocks) {
  EXPECT_EQ(Elements(Scan(kCall, *TwoByThree(), 1, {.exclusive = true, .reverse = true})),
            Numbers({5, 3, 0, 11, 6, 0}));
  const ArrayRef flat = Make("Int", {1, 2, 3, 4, 5});
  EXPECT_EQ(Elements(BlockScan(kCall, *flat, 2, {})), Numbers({1, 3, 3, 7, 5}));
  EXPECT_EQ(Elements(BlockReduce(kCall, ReduceOp::kMax, *flat, 2)), Numbers({2, 4, 5}));
  EXPECT_EQ(Elements(Compress(Make("Bool", {0, 1, 1, 0, 1})->value.var())), Numbers({1, 2, 4}));
}

TEST(SortTest, TiesKeepTheirOrderAndNanIsLargest) {
  const Dense keys = Tensor({4}, {2, std::numeric_limits<double>::quiet_NaN(), 1, 2});
  EXPECT_EQ(Elements(Argsort(kCall, keys, 0, false).value), Numbers({2, 0, 3, 1}));
  EXPECT_EQ(Elements(Argsort(kCall, keys, 0, true).value), Numbers({1, 0, 3, 2}));
  EXPECT_EQ(Of(Sort(kCall, Tensor({2, 2}, {3, 1, 2, 4}), 0, false)),
            Contents({2, 2}, {2, 1, 3, 4}));
}

TEST(FilterTest, EachBoundaryGivesItsOwnNeighbours) {
  const auto shifted_by_two = [](Boundary boundary) {
    const ad::Value taps = Make("Float", {0, 0, 0, 0, 1})->value;
    return Elements(Convolve(Tensor({4}, {1, 2, 3, 4}), 0, taps, boundary, false).value);
  };
  EXPECT_EQ(shifted_by_two(Boundary::kZero), Numbers({0, 0, 1, 2}));
  EXPECT_EQ(shifted_by_two(Boundary::kNearest), Numbers({1, 1, 1, 2}));
  EXPECT_EQ(shifted_by_two(Boundary::kWrap), Numbers({3, 4, 1, 2}));
  EXPECT_EQ(shifted_by_two(Boundary::kReflect), Numbers({2, 1, 1, 2}));
  EXPECT_EQ(shifted_by_two(Boundary::kMirror), Numbers({3, 2, 1, 2}));
}

TEST(FilterTest, ShrinkingWithABoxAveragesNeighbours) {
  const Dense halved =
      Resample(kCall, Tensor({4}, {1, 3, 5, 9}), 0, 2, FilterNamed(kCall, "box"), Boundary::kZero);
  EXPECT_EQ(Of(halved), Contents({2}, {2, 7}));
}

}  // namespace
}  // namespace tracejit::array::testing
