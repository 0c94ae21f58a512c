// Meshes. A query may consist of plain numbers, which move to the mesh's backend.

#include <memory>

#include "array/geometry/mesh.h"
#include "array/geometry/mesh_tables.h"
#include "capi/subjects.h"
#include "capi/table.h"

namespace tracejit::capi {
namespace {

struct Tables : Object {
  geometry::MeshTables tables;
};

class Query {
 public:
  Query(Call call, const Tables& tables, const ArrayRef& vertices)
      : mesh(vertices, tables.tables), call_(call), type_(vertices->type().leaf()) {}

  ad::Value Real(const Value& value) const { return ReadLanes(call_, value, type_); }
  ad::Value Mask(const Value& value) const { return ReadLanes(call_, value, type_.mask()); }
  geometry::Vector Vector(const Value& value) const {
    const ArrayRef vector = ReadAs(call_, value, type_);
    return geometry::Vector::Generate([&](int i) { return vector->entries.at(i)->value; });
  }
  geometry::Ray Ray(const Value& origin, const Value& direction, const Value& t_max) const {
    return {Vector(origin), Vector(direction), Real(t_max)};
  }

  const geometry::Mesh mesh;

 private:
  Call call_;
  const ArrayType& type_;
};

std::unique_ptr<Object> Build(Call, const ArrayRef& vertices, const ArrayRef& faces) {
  const bool is_cpu = vertices->type().backend() == BackendId::kCpu;
  auto built = std::make_unique<Tables>();
  built->tables =
      BuildTables(*vertices, *faces, is_cpu ? geometry::Tracer::kEmbree : geometry::Tracer::kWalk);
  return built;
}

Arrays Intersect(Call call, const Tables& tables, const ArrayRef& vertices, const Value& origin,
                 const Value& direction, const Value& t_max, const Value& active) {
  const Query query(call, tables, vertices);
  const geometry::Hit hit =
      query.mesh.Intersect(query.Ray(origin, direction, t_max), query.Mask(active));
  return MakeFlats({hit.valid, hit.t, hit.face, hit.u, hit.v});
}

ArrayRef Occluded(Call call, const Tables& tables, const ArrayRef& vertices, const Value& origin,
                  const Value& direction, const Value& t_max, const Value& active) {
  const Query query(call, tables, vertices);
  return MakeFlat(query.mesh.Occluded(query.Ray(origin, direction, t_max), query.Mask(active)));
}

Arrays Closest(Call call, const Tables& tables, const ArrayRef& vertices, const Value& point,
               const Value& max_distance, const Value& active) {
  const Query query(call, tables, vertices);
  const geometry::ClosestPoint found =
      query.mesh.Closest(query.Vector(point), query.Real(max_distance), query.Mask(active));
  return MakeFlats({found.valid, found.distance, found.point[0], found.point[1], found.point[2],
                    found.face, found.side});
}

}  // namespace

void DefineGeometry() {
  Define<Build>("build_mesh");
  Define("refit_mesh", [](Call, const Tables& tables, const ArrayRef& vertices) {
    RefitTables(tables.tables, *vertices);
  });
  Define<Intersect>("intersect");
  Define<Occluded>("occluded");
  Define<Closest>("closest_point");
}

}  // namespace tracejit::capi
