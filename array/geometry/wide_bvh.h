// A tree of boxes with four children to a node, as flat tables for generated code to walk.
//
// Slot 4 n + k is child k of node n. Node 0 has only the root, in its slot 0, whose box is never
// tested. Parents come before their children.

#ifndef ARRAY_GEOMETRY_WIDE_BVH_H_
#define ARRAY_GEOMETRY_WIDE_BVH_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "array/geometry/host_mesh.h"

namespace tracejit::geometry {

inline constexpr uint32_t kBvhWidth = 4;
// The most nodes on a path, node 0 included.
inline constexpr uint32_t kBvhDepth = 33;
inline constexpr uint32_t kBvhNodeBits = 25;
// In a link, with the index of a face. Any other link is a node, or zero in an empty slot.
inline constexpr uint32_t kBvhLeaf = 1U << 31;

// The link of each slot. The mesh has at least one face.
std::vector<uint32_t> BuildBvh(const HostMesh& mesh);

// The box of each slot. It is NaN if there is nothing in it but degenerate faces.
std::vector<Box> FitBvh(const HostMesh& mesh, absl::Span<const uint32_t> links);

}  // namespace tracejit::geometry

#endif  // ARRAY_GEOMETRY_WIDE_BVH_H_
