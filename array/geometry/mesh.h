// Ray and point queries of a triangle mesh.
//
// A Search finds the face, and has no derivative. What is returned has that of a formula in the ray
// and the face's corners, to any order. Inputs are Float32. Inactive lanes, those that the thread's
// loops and branches have turned off, and those whose inputs are not finite, miss.

#ifndef ARRAY_GEOMETRY_MESH_H_
#define ARRAY_GEOMETRY_MESH_H_

#include <memory>

#include "ad/tape/value.h"
#include "array/core/array.h"
#include "array/geometry/mesh_tables.h"
#include "array/geometry/search.h"
#include "array/geometry/traced_mesh.h"
#include "array/geometry/triangle.h"

namespace tracejit::geometry {

// A miss has an infinite `t` or `distance`, and zeros for the rest.
struct Hit {
  ad::Value valid, t, face, u, v;
};

struct ClosestPoint {
  ad::Value valid, distance;
  Vector point;
  ad::Value face;
  ad::Value side;  // 1 in front of the surface or on it, and -1 behind.
};

class Mesh {
 public:
  // `tables` were built or refitted for `vertices`.
  Mesh(array::ArrayRef vertices, MeshTables tables);

  Hit Intersect(const Ray& ray, const ad::Value& active) const;
  ad::Value Occluded(const Ray& ray, const ad::Value& active) const;
  ClosestPoint Closest(const Vector& p, const ad::Value& max_distance,
                       const ad::Value& active) const;

 private:
  // With the derivatives of the vertices.
  Triangle<ad::Value> Corners(const ad::Value& face, const ad::Value& mask) const;
  ad::Value Side(const ad::Value& face, const Projection<ad::Value>& projection,
                 const ad::Value& valid) const;

  array::ArrayRef vertices_;
  MeshTables tables_;
  TracedMesh traced_;
  std::unique_ptr<Search> search_;
};

}  // namespace tracejit::geometry

#endif  // ARRAY_GEOMETRY_MESH_H_
