// A coarse grid over a mesh that tells how far a ray can go without coming near a face.
//
// A step through it has no branches, and so serves eight rays in a fraction of the time that one
// ray spends at a node of the tree. A few steps settle most rays that miss, and let the others
// start past the boxes that they would have entered in vain.

#ifndef ARRAY_GEOMETRY_FREE_SPACE_H_
#define ARRAY_GEOMETRY_FREE_SPACE_H_

#include <cstdint>
#include <span>
#include <vector>

#include "array/geometry/host_mesh.h"
#include "array/geometry/quads.h"
#include "array/geometry/ray_packet.h"

namespace tracejit::geometry {

class FreeSpace {
 public:
  FreeSpace() = default;
  // All faces are in `bounds`. With few `quads` or none, it knows only the space outside of those.
  FreeSpace(const Box& bounds, std::span<const Point> positions,
            std::span<const QuadVertices> quads);

  CubeGrid grid() const {
    CubeGrid grid = grid_;
    grid.cubes = cubes_.empty() ? nullptr : cubes_.data();
    return grid;
  }

 private:
  // For each cell, the number of quads that may be near it.
  std::vector<int32_t> CountQuads(std::span<const Point> positions,
                                  std::span<const QuadVertices> quads) const;
  void GrowCubes(int octant, const std::vector<int32_t>& counts);

  CubeGrid grid_;
  std::vector<uint8_t> cubes_;
};

}  // namespace tracejit::geometry

#endif  // ARRAY_GEOMETRY_FREE_SPACE_H_
