// The walk in generated code, run on the CPU, against Embree.

#include "array/geometry/mesh.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <random>
#include <vector>

#include "ad/tape/ops.h"
#include "array/core/testing.h"
#include "array/geometry/mesh_tables.h"
#include "backends/runtime/transfer.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::geometry {
namespace {

using ad::Value;
using array::ArrayRef;

constexpr BackendId kCpu = BackendId::kCpu;
constexpr uint32_t kRings = 40;
constexpr uint32_t kQueries = 4000;

template <typename T>
ArrayRef Rows(const char* name, const std::vector<T>& elements) {
  const array::ArrayType& type = array::testing::Listed(name);
  return array::MakeTensor(type, {std::ssize(elements) / 3, 3},
                           runtime::Upload(kCpu, type.element(), elements.size(), elements.data()));
}

// A closed surface, whose tube is rough.
std::vector<float> TorusVertices(uint32_t seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> thickness(0.27F, 0.33F);
  std::vector<float> coordinates;
  for (uint32_t i = 0; i < kRings * kRings; ++i) {
    const uint32_t ring = i / kRings;
    const float a = 2 * std::numbers::pi_v<float> * ring / kRings;
    const float b = 2 * std::numbers::pi_v<float> * (i % kRings) / kRings;
    const float r = thickness(random);
    coordinates.insert(coordinates.end(), {(1 + r * std::cos(b)) * std::cos(a),
                                           (1 + r * std::cos(b)) * std::sin(a), r * std::sin(b)});
  }
  return coordinates;
}

ArrayRef TorusFaces() {
  std::vector<uint32_t> faces;
  for (uint32_t i = 0; i < kRings; ++i) {
    for (uint32_t j = 0; j < kRings; ++j) {
      const auto at = [&](uint32_t di, uint32_t dj) {
        return (i + di) % kRings * kRings + (j + dj) % kRings;
      };
      faces.insert(faces.end(), {at(0, 0), at(1, 0), at(1, 1), at(0, 0), at(1, 1), at(0, 1)});
    }
  }
  return Rows("TensorXu", faces);
}

Vector RandomVector(uint32_t seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> uniform(-1.3F, 1.3F);
  return Vector::Generate([&](int axis) {
    std::vector<float> x(kQueries);
    for (float& each : x) each = uniform(random) * (axis == 2 ? 0.4F : 1);
    return Value(runtime::Upload(kCpu, Type::kFloat32, kQueries, x.data()));
  });
}

Value Number(double x) { return ad::Like(trace::Literal(kCpu, Type::kFloat32, 0), x); }

std::vector<double> Read(const Value& value) {
  std::vector<double> elements(value.width());
  runtime::Download(trace::Cast(value.var(), Type::kFloat64), elements.data());
  return elements;
}

void ExpectNear(const Value& a, const Value& b, double tolerance) {
  const std::vector<double> left = Read(a);
  const std::vector<double> right = Read(b);
  ASSERT_EQ(left.size(), right.size());
  for (size_t i = 0; i < left.size(); ++i) {
    if (left[i] == right[i]) continue;
    ASSERT_NEAR(left[i], right[i], tolerance) << "lane " << i;
  }
}

void ExpectSameAnswers(const Mesh& embree, const Mesh& walk) {
  const Value all = trace::True(kCpu);
  const Ray ray = {RandomVector(1), RandomVector(2), Number(0.9)};
  const Hit expected = embree.Intersect(ray, all);
  const Hit hit = walk.Intersect(ray, all);
  const double hits = Read(trace::Reduce(ReduceOp::kAdd, Cast(hit.valid, Type::kUInt32).var()))[0];
  EXPECT_NEAR(hits, 0.5 * kQueries, 0.3 * kQueries);
  ExpectNear(hit.face, expected.face, 0);
  ExpectNear(hit.t, expected.t, 1e-4);
  ExpectNear(hit.u, expected.u, 1e-3);
  ExpectNear(hit.v, expected.v, 1e-3);
  ExpectNear(walk.Occluded(ray, all), expected.valid, 0);
  ExpectNear(embree.Occluded(ray, all), expected.valid, 0);

  const ClosestPoint nearest = walk.Closest(ray.origin, Number(0.4), all);
  const ClosestPoint wanted = embree.Closest(ray.origin, Number(0.4), all);
  ExpectNear(nearest.distance, wanted.distance, 1e-6);
  ExpectNear(nearest.side, wanted.side, 0);
}

TEST(MeshTest, TheWalkFindsWhatEmbreeDoesBeforeAndAfterARefit) {
  const ArrayRef vertices = Rows("TensorXf", TorusVertices(0));
  const MeshTables embree = BuildTables(*vertices, *TorusFaces(), Tracer::kEmbree);
  const MeshTables walk = BuildTables(*vertices, *TorusFaces(), Tracer::kWalk);
  ExpectSameAnswers({vertices, embree}, {vertices, walk});

  const ArrayRef moved = Rows("TensorXf", TorusVertices(1));
  RefitTables(walk, *moved);
  RefitTables(embree, *vertices);  // The first one builds a tree that can be refitted.
  RefitTables(embree, *moved);
  ExpectSameAnswers({moved, embree}, {moved, walk});
}

TEST(MeshTest, NoRayLeavesAClosedSurfaceThroughAVertexOrAnEdge) {
  const ArrayRef vertices = Rows("TensorXf", TorusVertices(0));
  const ArrayRef faces = TorusFaces();
  const TracedMesh traced = {{vertices->storage().value.var()}, faces->storage().value.var()};
  const Value all = trace::True(kCpu);
  const Value lane = trace::Lanes(kCpu, 2 * kRings * kRings * 8);
  const auto [a, b, c] = traced.Corners(lane / 8, all);
  const Vector target = a + (b - a) * (Cast(lane % 8, Type::kFloat32) / 8);
  // From the middle of the tube, beside the target.
  const Value ring = ad::Apply(Op::kSqrt, c[0] * c[0] + c[1] * c[1]);
  const Vector origin = {{c[0] / ring, c[1] / ring, Number(0)}};
  for (const Tracer tracer : {Tracer::kEmbree, Tracer::kWalk}) {
    const Mesh mesh(vertices, BuildTables(*vertices, *faces, tracer));
    const Ray ray = {origin, target - origin, Number(1.01)};
    const Value everywhere = ad::Broadcast(all, lane.width());
    ExpectNear(mesh.Intersect(ray, all).valid, everywhere, 0);
    ExpectNear(mesh.Occluded(ray, all), everywhere, 0);
  }
}

}  // namespace
}  // namespace tracejit::geometry
