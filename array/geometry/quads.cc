#include "array/geometry/quads.h"

#include <algorithm>

namespace tracejit::geometry {
namespace {

// A pair pays if a ray is less likely to enter its box than this share of the two boxes apart.
constexpr float kLargestAreaRatio = 0.9F;
// Of the corners at one vertex, so that the hub of a fan does not take quadratic time.
constexpr uint32_t kMostCandidates = 16;

float Area(const Box& box) {
  const Point size = box.high - box.low;
  return size[0] * size[1] + size[1] * size[2] + size[2] * size[0];
}

// The corner of a free face that lies opposite an edge from `from` to `to`, or else `otherwise`.
uint32_t FindOpposite(const HostMesh& mesh, const Stars& stars, const std::vector<bool>& taken,
                      uint32_t from, uint32_t to, uint32_t otherwise) {
  const uint32_t begin = stars.starts[from];
  const uint32_t end = begin + std::min(stars.starts[from + 1] - begin, kMostCandidates);
  for (uint32_t i = begin; i < end; ++i) {
    const uint32_t next = NextCorner(stars.corners[i]);
    if (!taken[next / 3] && mesh.vertex(next) == to) return NextCorner(next);
  }
  return otherwise;
}

}  // namespace

std::vector<Quad> PairFaces(const HostMesh& mesh, const Stars& stars,
                            const std::vector<bool>& left_out) {
  std::vector<bool> taken = left_out;
  std::vector<Quad> quads;
  for (uint32_t face = 0; face < mesh.faces.size(); ++face) {
    if (taken[face]) continue;
    taken[face] = true;
    const Box own = mesh.box(face);
    Quad best = {3 * face, 3 * face};
    float best_ratio = kLargestAreaRatio;
    for (uint32_t corner = 3 * face; corner < 3 * face + 3; ++corner) {
      // The neighbour runs along the shared edge the other way.
      const uint32_t next = NextCorner(corner);
      const uint32_t opposite = FindOpposite(mesh, stars, taken, mesh.vertex(NextCorner(next)),
                                             mesh.vertex(next), corner);
      if (opposite == corner) continue;
      Box box = mesh.box(opposite / 3);
      const float apart = Area(own) + Area(box);
      box.Include(own);
      if (const float ratio = Area(box) / apart; ratio < best_ratio) {
        best = {corner, opposite};
        best_ratio = ratio;
      }
    }
    taken[best.second / 3] = true;
    quads.push_back(best);
  }
  return quads;
}

}  // namespace tracejit::geometry
