// A mesh in Embree, and its queries as the host code of external calls (ir/base/external.h).
//
// Arguments are floats. Active lanes hold finite rays and points, and limits that are not negative.

#ifndef ARRAY_GEOMETRY_SCENE_H_
#define ARRAY_GEOMETRY_SCENE_H_

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "array/geometry/embree.h"
#include "array/geometry/free_space.h"
#include "array/geometry/host_mesh.h"
#include "array/geometry/quads.h"
#include "ir/base/external.h"

namespace tracejit::geometry {

class Scene {
 public:
  // A scene of quads, which is the fastest. It cannot be refitted: Embree 4.4 would leave some of
  // the corners in its leaves where they were.
  Scene(HostMesh mesh, const Stars& stars) : Scene(std::move(mesh), &stars) {}
  // One of single triangles, which can.
  explicit Scene(HostMesh mesh) : Scene(std::move(mesh), nullptr) {}

  // The scene with other positions, as many as before. Whatever else holds `scene` still finds it
  // as it was. It refits a tree that nothing uses any more, if there is one.
  static std::shared_ptr<Scene> Move(const std::shared_ptr<Scene>& scene,
                                     std::vector<Point> positions);

  // From origin, direction and t_max to one or zero for a hit, and its t, face, u and v.
  void Intersect(ExternalRows rows) const;
  // From the same to the first of those.
  void Occluded(ExternalRows rows) const;
  // From a point and the largest distance to the index of a face plus one, or zero.
  void Nearest(ExternalRows rows) const;

 private:
  Scene(HostMesh mesh, const Stars* stars);

  // Gives false, and changes nothing, for quads, or if other faces are degenerate than before.
  bool Refit(std::vector<Point>& positions);
  void Commit();

  const Embree& embree_;
  const bool can_refit_;
  HostMesh mesh_;
  FreeSpace free_space_;
  std::vector<bool> degenerate_;
  std::vector<Quad> quads_;
  std::vector<QuadVertices> quad_vertices_;
  EmbreeObject<RTCGeometryTy> geometry_;
  EmbreeObject<RTCSceneTy> scene_;

  // The scene before this one, whose users tend to be gone by the next move.
  std::shared_ptr<Scene> previous_;
  std::mutex previous_mutex_;
};

}  // namespace tracejit::geometry

#endif  // ARRAY_GEOMETRY_SCENE_H_
