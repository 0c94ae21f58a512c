// Pairs of neighbouring triangles. Embree tests both halves of a quad at once, and a tree over
// quads takes half the memory and half the time to build.

#ifndef ARRAY_GEOMETRY_QUADS_H_
#define ARRAY_GEOMETRY_QUADS_H_

#include <array>
#include <cstdint>
#include <vector>

#include "array/geometry/host_mesh.h"

namespace tracejit::geometry {

// Each half is named by its corner that is off the shared edge. A lone triangle is both halves.
struct Quad {
  uint32_t first = 0;
  uint32_t second = 0;
};

// The vertices of one for Embree: (a, b, c, d) has the halves (a, b, d) and (c, d, b). In a lone
// triangle, c is d.
using QuadVertices = std::array<uint32_t, 4>;

// Each face that is not `left_out` is in one quad. It takes time linear in their number.
std::vector<Quad> PairFaces(const HostMesh& mesh, const Stars& stars,
                            const std::vector<bool>& left_out);

}  // namespace tracejit::geometry

#endif  // ARRAY_GEOMETRY_QUADS_H_
