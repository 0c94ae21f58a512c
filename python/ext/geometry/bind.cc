// The package has converted all arguments. A mesh or a grid comes as the tuple of its attributes,
// and results take the module of the query's first vector.

#include "python/ext/geometry/bind.h"

#include <tuple>
#include <utility>
#include <vector>

#include "array/geometry/grid.h"
#include "array/geometry/mesh.h"
#include "array/geometry/mesh_tables.h"
#include "python/ext/casters.h"

namespace tracejit::python {
namespace {

using ad::Value;
using array::Array;
using array::ArrayRef;
using Arrays = std::vector<ArrayRef>;

using MeshTuple = std::tuple<ArrayRef, ArrayRef, ArrayRef, Arrays>;
using GridTuple = std::tuple<ArrayRef, ArrayRef, ArrayRef, ArrayRef>;
using Settings = std::pair<double, std::vector<double>>;

Arrays Leaves(const Array& like, const std::vector<Value>& values) {
  Arrays leaves;
  for (const Value& value : values) {
    leaves.push_back(array::MakeLeaf(like.type().flat().WithElement(value.type()), value));
  }
  return leaves;
}

std::vector<Value> Coordinates(const Array& vector) {
  std::vector<Value> values;
  for (const ArrayRef& entry : vector.entries) values.push_back(entry->value);
  return values;
}

geometry::Vector ToVector(const Array& vector) {
  return geometry::Vector::Generate([&](int i) { return vector[i].value; });
}

geometry::MeshTables ToTables(const MeshTuple& tables) {
  const auto& [faces, star_starts, star_corners, tree] = tables;
  return {faces, star_starts, star_corners, tree};
}

geometry::Grid ToGrid(const ArrayRef& points, const Settings& settings, const GridTuple& tables) {
  const auto& [order, starts, sorted, sizes] = tables;
  return {points, {settings.first, settings.second}, {order, starts, sorted, sizes}};
}

void BindMesh(py::module_& module) {
  module.def(
      "mesh_build",
      [](const Array& vertices, const Array& faces) {
        const bool is_cpu = vertices.type().backend() == BackendId::kCpu;
        const geometry::MeshTables tables = geometry::BuildTables(
            vertices, faces, is_cpu ? geometry::Tracer::kEmbree : geometry::Tracer::kWalk);
        return MeshTuple(tables.faces, tables.star_starts, tables.star_corners, tables.tree);
      },
      "Returns the tables of a mesh, the first of which has the vertex of each corner.");
  module.def(
      "mesh_refit",
      [](const Array& vertices, const MeshTuple& tables) {
        geometry::RefitTables(ToTables(tables), vertices);
      },
      "Changes the tables to suit other vertices.");
  module.def(
      "mesh_intersect",
      [](const ArrayRef& vertices, const MeshTuple& tables, const Array& origin,
         const Array& direction, const Array& t_max, const Array& active) {
        const auto [valid, t, face, u, v] =
            geometry::Mesh(vertices, ToTables(tables))
                .Intersect({ToVector(origin), ToVector(direction), t_max.value}, active.value);
        return Leaves(origin, {valid, t, face, u, v});
      },
      "Returns the fields of a Hit.");
  module.def(
      "mesh_occluded",
      [](const ArrayRef& vertices, const MeshTuple& tables, const Array& origin,
         const Array& direction, const Array& t_max, const Array& active) {
        const geometry::Ray ray = {ToVector(origin), ToVector(direction), t_max.value};
        return Leaves(origin,
                      {geometry::Mesh(vertices, ToTables(tables)).Occluded(ray, active.value)})[0];
      },
      "Returns whether each ray hits a face.");
  module.def(
      "mesh_closest_point",
      [](const ArrayRef& vertices, const MeshTuple& tables, const Array& p,
         const Array& max_distance, const Array& active) {
        const auto [valid, distance, point, face, side] =
            geometry::Mesh(vertices, ToTables(tables))
                .Closest(ToVector(p), max_distance.value, active.value);
        return Leaves(p, {valid, distance, point[0], point[1], point[2], face, side});
      },
      "Returns the fields of a ClosestPoint, with each coordinate of the point.");
}

void BindGrid(py::module_& module) {
  module.def(
      "grid_build",
      [](const Array& points, const Settings& settings) {
        const auto [order, starts, sorted, sizes] =
            geometry::Grid::Build(points, {settings.first, settings.second});
        return GridTuple(order, starts, sorted, sizes);
      },
      "Returns the tables of a grid, the first of which has the order of its points.");
  module.def(
      "grid_row",
      [](const ArrayRef& points, const Settings& settings, const GridTuple& tables, const Array& p,
         const Array& number, const Array& active) {
        const auto [first, count, end, length] =
            ToGrid(points, settings, tables).FindRow(Coordinates(p), number.value, active.value);
        return Leaves(p, {first, count, end, length});
      },
      "Returns a row of cells near `p`. Its second entry counts the candidates in it.");
  module.def(
      "grid_candidate",
      [](const ArrayRef& points, const Settings& settings, const GridTuple& tables, const Array& p,
         const GridTuple& row, const Array& k) {
        const auto& [first, count, end, length] = row;
        auto [is_near, index, values] =
            ToGrid(points, settings, tables)
                .Test(Coordinates(p), {first->value, count->value, end->value, length->value},
                      k.value);
        values.insert(values.begin(), {is_near, index});
        return Leaves(p, values);
      },
      "Returns whether a candidate is near, its index, and each coordinate of the offset to it.");
}

}  // namespace

void BindGeometry(PyObject* handle) {
  py::module_ module = AsModule(handle);
  BindMesh(module);
  BindGrid(module);
}

}  // namespace tracejit::python
