// The arrays that a mesh keeps besides its vertices, and how they are built and refitted.
//
// They are ordinary arrays, so loops, functions and frozen functions see a mesh as they see any
// other object. Vertices are Float32, and faces integers: each a vector of three, or a tensor of
// (N, 3).

#ifndef ARRAY_GEOMETRY_MESH_TABLES_H_
#define ARRAY_GEOMETRY_MESH_TABLES_H_

#include <cstdint>
#include <vector>

#include "array/core/array.h"

namespace tracejit::geometry {

enum class Tracer : uint8_t {
  kEmbree,  // Only on the CPU.
  kWalk,
};

struct MeshTables {
  Tracer tracer() const { return tree.size() == 2 ? Tracer::kWalk : Tracer::kEmbree; }

  array::ArrayRef faces;  // The vertex of each corner.
  array::ArrayRef star_starts;
  array::ArrayRef star_corners;
  // The handles of an EmbreeSearch, or the links and boxes of a wide BVH. None if there is no face.
  std::vector<array::ArrayRef> tree;
};

// Whether they may have a derivative.
bool HasTape(const array::Array& vertices);

// Both read the vertices, and throw for one that is not finite. The first also checks the faces.
MeshTables BuildTables(const array::Array& vertices, const array::Array& faces, Tracer tracer);
// Changes the arrays of the tree. Queries that were recorded before keep the old vertices.
void RefitTables(const MeshTables& tables, const array::Array& vertices);

}  // namespace tracejit::geometry

#endif  // ARRAY_GEOMETRY_MESH_TABLES_H_
