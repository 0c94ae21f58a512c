#include "array/geometry/mesh_tables.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <memory>
#include <utility>

#include "ad/function/region.h"
#include "array/core/convert.h"
#include "array/core/layout.h"
#include "array/geometry/embree_search.h"
#include "array/geometry/host_mesh.h"
#include "array/geometry/scene.h"
#include "array/geometry/wide_bvh.h"
#include "backends/runtime/host.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"

namespace tracejit::geometry {
namespace {

using array::Array;
using array::ArrayRef;

constexpr absl::string_view kBuild = "tracejit.geometry.Mesh(): ";
constexpr absl::string_view kUpdate = "tracejit.geometry.Mesh.update(): ";

// The elements of a vector of three or of a tensor, by row and column.
template <typename T>
class Rows {
 public:
  Rows(absl::string_view call, absl::string_view name, const Array& array)
      : is_tensor_(array.type().is_tensor()) {
    const array::Shape shape = array::ShapeOf(array);
    if (shape.size() != 2 || shape[is_tensor_ ? 1 : 0] != 3) {
      Fail(ErrorKind::kValue, call, "the ", name, " have the shape ", array::ShapeText(shape),
           ". Give a vector of three arrays, or an array of shape (N, 3).");
    }
    size_ = array::ElementCount(shape) / 3;
    elements_ = std::make_unique_for_overwrite<T[]>(3 * size_);
    array::Download(array, shape, elements_.get());
  }

  size_t size() const { return size_; }
  T at(size_t row, size_t column) const {
    return elements_[is_tensor_ ? 3 * row + column : column * size_ + row];
  }

 private:
  bool is_tensor_;
  size_t size_ = 0;
  std::unique_ptr<T[]> elements_;
};

std::vector<Point> ReadPositions(absl::string_view call, const Array& vertices) {
  const Rows<float> rows(call, "vertices", vertices);
  std::vector<Point> positions(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    const Point& p = positions[i] = Point::Generate([&](int axis) { return rows.at(i, axis); });
    if (std::ranges::all_of(p, [](float x) { return std::abs(x) < kLargestCoordinate; })) continue;
    Fail(ErrorKind::kValue, call, "vertex ", i, " is (", p[0], ", ", p[1], ", ", p[2],
         "). Coordinates must be finite, and smaller than ", kLargestCoordinate, ".");
  }
  return positions;
}

template <typename T>
std::vector<Face> ReadFacesAs(const Array& faces, int64_t vertex_count) {
  const Rows<T> rows(kBuild, "faces", faces);
  std::vector<Face> result(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t k = 0; k < 3; ++k) {
      const int64_t vertex = rows.at(i, k);
      if (vertex < 0 || vertex >= vertex_count) {
        Fail(ErrorKind::kIndex, kBuild, "face ", i, " names vertex ", vertex, ", but there are ",
             vertex_count, " vertices. Indices start at 0.");
      }
      result[i][k] = static_cast<uint32_t>(vertex);
    }
  }
  return result;
}

std::vector<Face> ReadFaces(const Array& faces, int64_t vertex_count) {
  const Type type = faces.type().element();
  if (!IsInteger(type) && array::ElementCount(array::ShapeOf(faces)) != 0) {
    Fail(ErrorKind::kType, kBuild, "the faces must be integers, not ", Name(type), ".");
  }
  if (type == Type::kUInt32) return ReadFacesAs<uint32_t>(faces, vertex_count);
  return ReadFacesAs<int64_t>(*array::WithElement(faces, Type::kInt64), vertex_count);
}

ArrayRef Leaf(const Var& var) {
  return array::MakeLeaf(array::ArrayType::Flat(var.backend(), false, var.type()), var);
}

template <typename Row>
Var Upload(BackendId backend, Type type, const std::vector<Row>& rows) {
  const uint32_t width = trace::CheckedWidth(rows.size() * sizeof(Row) / SizeOf(type));
  return runtime::Upload(backend, type, width, rows.data());
}

template <typename Row>
std::vector<Row> Download(const Array& table) {
  std::vector<Row> rows(table.value.width() * SizeOf(table.value.type()) / sizeof(Row));
  runtime::Download(table.value.var(), rows.data());
  return rows;
}

// Lets other threads of the host program run meanwhile.
template <typename Work>
auto Blocking(Work work) {
  const runtime::BlockingSection section;
  return work();
}

void MoveScene(const MeshTables& tables, std::vector<Point> positions) {
  const auto bind = [&](const EmbreeSearch::Handles& handles) {
    for (size_t i = 0; i < handles.size(); ++i) tables.tree[i]->value = handles[i];
  };
  const auto handle = [&](size_t i) { return tables.tree[i]->value.var(); };
  std::shared_ptr<Scene> scene = EmbreeSearch::SceneOf({handle(0), handle(1), handle(2)});
  // Without the mesh's own handles, it shows whether any query still waits for the scene.
  const Var none = trace::Literal(BackendId::kCpu, Type::kUInt64, 0);
  bind({none, none, none});
  try {
    scene = Blocking([&] { return Scene::Move(scene, std::move(positions)); });
  } catch (const std::exception&) {
    bind(EmbreeSearch::MakeHandles(scene));
    throw;
  }
  bind(EmbreeSearch::MakeHandles(scene));
}

}  // namespace

bool HasTape(const Array& vertices) {
  return std::ranges::any_of(vertices.entries,
                             [](const ArrayRef& part) { return part->value.tape() != nullptr; });
}

MeshTables BuildTables(const Array& vertices, const Array& faces, Tracer tracer) {
  const BackendId backend = vertices.type().backend();
  HostMesh mesh = {ReadPositions(kBuild, vertices), {}};
  mesh.faces = ReadFaces(faces, std::ssize(mesh.positions));
  const Stars stars = Blocking([&] { return Stars(mesh); });
  const auto table = [&](const auto& rows) { return Leaf(Upload(backend, Type::kUInt32, rows)); };
  MeshTables tables = {table(mesh.faces), table(stars.starts), table(stars.corners), {}};
  if (mesh.faces.empty()) return tables;

  if (tracer == Tracer::kWalk) {
    const std::vector<uint32_t> links = Blocking([&] { return BuildBvh(mesh); });
    tables.tree = {table(links), Leaf(Upload(backend, Type::kFloat32, FitBvh(mesh, links)))};
    return tables;
  }
  // Vertices with a derivative are there to be moved.
  const bool will_move = HasTape(vertices);
  const auto scene = Blocking([&] {
    return will_move ? std::make_shared<Scene>(std::move(mesh))
                     : std::make_shared<Scene>(std::move(mesh), stars);
  });
  for (const Var& handle : EmbreeSearch::MakeHandles(scene)) tables.tree.push_back(Leaf(handle));
  return tables;
}

void RefitTables(const MeshTables& tables, const Array& vertices) {
  if (ad::Region::Current() != nullptr) {
    Fail(ErrorKind::kRuntime, kUpdate,
         "all lanes share a mesh, so it cannot change inside a loop or a branch over lanes, or a "
         "@func. Update it before.");
  }
  std::vector<Point> positions = ReadPositions(kUpdate, vertices);
  if (const uint32_t count = tables.star_starts->value.width() - 1; positions.size() != count) {
    Fail(ErrorKind::kValue, kUpdate, "the mesh has ", count, " vertices, not ", positions.size(),
         ". Make a new Mesh for other faces.");
  }
  if (tables.tree.empty()) return;
  if (tables.tracer() == Tracer::kEmbree) return MoveScene(tables, std::move(positions));

  const HostMesh mesh = {std::move(positions), Download<Face>(*tables.faces)};
  const std::vector<uint32_t> links = Download<uint32_t>(*tables.tree[0]);
  tables.tree[1]->value = Upload(vertices.type().backend(), Type::kFloat32,
                                 Blocking([&] { return FitBvh(mesh, links); }));
}

}  // namespace tracejit::geometry
