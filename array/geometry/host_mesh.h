// A triangle mesh in host memory, from which the structures for searching it are built.

#ifndef ARRAY_GEOMETRY_HOST_MESH_H_
#define ARRAY_GEOMETRY_HOST_MESH_H_

#include <array>
#include <cstdint>
#include <vector>

#include "array/geometry/triangle.h"

namespace tracejit::geometry {

// Coordinates of vertices, rays and points are below this, so that cubes do not overflow.
inline constexpr float kLargestCoordinate = 1e12F;

using Face = std::array<uint32_t, 3>;

// Corner k of face f has the number 3 f + k.
constexpr uint32_t NextCorner(uint32_t corner) { return corner % 3 == 2 ? corner - 2 : corner + 1; }

struct Box {
  Point low = {{kInfinity, kInfinity, kInfinity}};
  Point high = {{-kInfinity, -kInfinity, -kInfinity}};

  void Include(const Box& other) {
#pragma GCC unroll 3
    for (int i = 0; i < 3; ++i) {
      low[i] = Min(low[i], other.low[i]);
      high[i] = Max(high[i], other.high[i]);
    }
  }
};

struct HostMesh {
  Triangle<float> corners(uint32_t face) const {
    return {positions[faces[face][0]], positions[faces[face][1]], positions[faces[face][2]]};
  }
  uint32_t vertex(uint32_t corner) const { return faces[corner / 3][corner % 3]; }
  Box box(uint32_t face) const {
    Box box;
    for (const Point& corner : corners(face)) box.Include({corner, corner});
    return box;
  }
  // Whether its corners lie on one line. No query finds such a face.
  bool IsDegenerate(uint32_t face) const;

  std::vector<Point> positions;
  std::vector<Face> faces;
};

// The corners at each vertex: those of vertex v are from `starts[v]` up to `starts[v + 1]`.
struct Stars {
  explicit Stars(const HostMesh& mesh);

  std::vector<uint32_t> starts;
  std::vector<uint32_t> corners;
};

}  // namespace tracejit::geometry

#endif  // ARRAY_GEOMETRY_HOST_MESH_H_
