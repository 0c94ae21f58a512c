// What generated code needs to read a mesh, without derivatives: its arrays, and a loop.

#ifndef ARRAY_GEOMETRY_TRACED_MESH_H_
#define ARRAY_GEOMETRY_TRACED_MESH_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ad/tape/value.h"
#include "array/geometry/triangle.h"
#include "ir/registry/var.h"

namespace tracejit::geometry {

// A UInt32 literal on the backend of `like`.
ad::Value Index(const ad::Value& like, uint32_t value);

// An element of a table that the library made, so that active indices are in range.
ad::Value Lookup(const Var& table, const ad::Value& index, const ad::Value& mask);

struct TracedMesh {
  Vector Position(const ad::Value& vertex, const ad::Value& mask) const;
  Triangle<ad::Value> Corners(const ad::Value& face, const ad::Value& mask) const;

  std::vector<Var> coordinates;  // An array for each axis, or one with a row for each vertex.
  Var faces;                     // The vertex of each corner.
};

// In the lanes of `active`, runs `step` while `condition` holds, and gives the last state. `step`
// gets the running lanes, which must mask its lookups.
using State = std::vector<ad::Value>;
State Loop(const State& initial, const ad::Value& active,
           absl::FunctionRef<ad::Value(const State&)> condition,
           absl::FunctionRef<State(const State&, const ad::Value& running)> step);

}  // namespace tracejit::geometry

#endif  // ARRAY_GEOMETRY_TRACED_MESH_H_
