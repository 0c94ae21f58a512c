#include "array/geometry/quads.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <vector>

namespace tracejit::geometry {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

// Two unit squares side by side, each cut along a diagonal. The halves of one are far apart in
// order.
HostMesh TwoSquares() {
  return {{{{0, 0, 0}}, {{1, 0, 0}}, {{2, 0, 0}}, {{0, 1, 0}}, {{1, 1, 0}}, {{2, 1, 0}}},
          {{0, 1, 4}, {1, 5, 4}, {1, 2, 5}, {0, 4, 3}}};
}

TEST(QuadsTest, ATrianglePairsWithTheNeighbourThatSharesItsBox) {
  const HostMesh mesh = TwoSquares();
  EXPECT_THAT(PairFaces(mesh, Stars(mesh), std::vector<bool>(4)),
              ElementsAre(FieldsAre(1, 11), FieldsAre(5, 7)));
}

TEST(QuadsTest, OneWithoutSuchANeighbourStaysAlone) {
  const HostMesh mesh = TwoSquares();
  EXPECT_THAT(PairFaces(mesh, Stars(mesh), {false, false, true, true}),
              ElementsAre(FieldsAre(0, 0), FieldsAre(3, 3)));
}

}  // namespace
}  // namespace tracejit::geometry
