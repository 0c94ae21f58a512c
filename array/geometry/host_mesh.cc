#include "array/geometry/host_mesh.h"

#include <numeric>

namespace tracejit::geometry {

bool HostMesh::IsDegenerate(uint32_t face) const {
  // In double precision, where the products neither underflow nor, for nearby corners, round.
  const Triangle<float> at = corners(face);
  const auto edge = [&](int to) {
    return Vector3<double>::Generate([&](int i) { return double{at[to][i]} - at[0][i]; });
  };
  return Cross(edge(1), edge(2)) == Vector3<double>{};
}

Stars::Stars(const HostMesh& mesh)
    : starts(mesh.positions.size() + 1), corners(3 * mesh.faces.size()) {
  for (const Face& face : mesh.faces) {
    for (const uint32_t vertex : face) ++starts[vertex];
  }
  // These are the ends at first, and each corner that is filed takes one off.
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (auto corner = static_cast<uint32_t>(corners.size()); corner-- > 0;) {
    corners[--starts[mesh.vertex(corner)]] = corner;
  }
}

}  // namespace tracejit::geometry
