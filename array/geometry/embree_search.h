// Searches a Scene by external calls, on the CPU.

#ifndef ARRAY_GEOMETRY_EMBREE_SEARCH_H_
#define ARRAY_GEOMETRY_EMBREE_SEARCH_H_

#include <array>
#include <memory>
#include <utility>

#include "array/geometry/scene.h"
#include "array/geometry/search.h"
#include "ir/registry/var.h"

namespace tracejit::geometry {

class EmbreeSearch final : public Search {
 public:
  // One for each query. Together they keep the scene alive.
  using Handles = std::array<Var, 3>;

  static Handles MakeHandles(const std::shared_ptr<Scene>& scene);
  // Throws if they are other arrays than MakeHandles gave.
  static std::shared_ptr<Scene> SceneOf(const Handles& handles);

  explicit EmbreeSearch(Handles handles);

  Crossing Intersect(const Ray& ray, const ad::Value& active) const override;
  ad::Value Occluded(const Ray& ray, const ad::Value& active) const override;
  ad::Value Nearest(const Vector& p, const ad::Value& max_distance,
                    const ad::Value& active) const override;

 private:
  Handles handles_;
};

}  // namespace tracejit::geometry

#endif  // ARRAY_GEOMETRY_EMBREE_SEARCH_H_
