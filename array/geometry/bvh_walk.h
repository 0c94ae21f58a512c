// Searches a wide BVH (wide_bvh.h) in generated code, on any backend.

#ifndef ARRAY_GEOMETRY_BVH_WALK_H_
#define ARRAY_GEOMETRY_BVH_WALK_H_

#include <utility>

#include "absl/functional/function_ref.h"
#include "array/geometry/search.h"
#include "array/geometry/traced_mesh.h"
#include "ir/registry/var.h"

namespace tracejit::geometry {

class BvhWalk final : public Search {
 public:
  BvhWalk(TracedMesh mesh, Var links, Var boxes)
      : mesh_(std::move(mesh)), links_(std::move(links)), boxes_(std::move(boxes)) {}

  Crossing Intersect(const Ray& ray, const ad::Value& active) const override;
  ad::Value Occluded(const Ray& ray, const ad::Value& active) const override;
  ad::Value Nearest(const Vector& p, const ad::Value& max_distance,
                    const ad::Value& active) const override;

 private:
  // Each test gives a distance, in any measure, that is NaN for a miss. That of a triangle is
  // followed by whatever else is to be known of the nearest.
  using BoxTest = absl::FunctionRef<ad::Value(const Vector& low, const Vector& high)>;
  using TriangleTest = absl::FunctionRef<State(const Triangle<ad::Value>& corners)>;
  enum class Goal : uint8_t { kNearest, kAny };

  // Gives the face plus one, and what its test gave. `limits` is like that, with the largest
  // distance.
  State Walk(Goal goal, const State& limits, const ad::Value& active, BoxTest test_box,
             TriangleTest test_triangle) const;
  State Trace(Goal goal, const Ray& ray, const ad::Value& active) const;

  TracedMesh mesh_;
  Var links_;
  Var boxes_;
};

}  // namespace tracejit::geometry

#endif  // ARRAY_GEOMETRY_BVH_WALK_H_
