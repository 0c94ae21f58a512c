#include "array/geometry/mesh.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "ad/function/access.h"
#include "ad/rules/length.h"
#include "ad/tape/ops.h"
#include "array/geometry/bvh_walk.h"
#include "array/geometry/embree_search.h"
#include "array/geometry/host_mesh.h"
#include "ir/base/trace_state.h"
#include "ir/trace/memory.h"

namespace tracejit::geometry {
namespace {

using ad::Value;

// What a mesh without faces finds.
class EmptySearch final : public Search {
 public:
  Crossing Intersect(const Ray& ray, const Value& active) const override {
    return {NoFace(active) > 0, ray.t_max, NoFace(active), ray.t_max, ray.t_max};
  }
  Value Occluded(const Ray& /*ray*/, const Value& active) const override {
    return NoFace(active) > 0;
  }
  Value Nearest(const Vector& /*p*/, const Value& /*max_distance*/,
                const Value& active) const override {
    return NoFace(active);
  }

 private:
  static Value NoFace(const Value& active) {
    return ad::Broadcast(Index(active, 0), Extent::Free(active.free_width()));
  }
};

Vector Detach(const Vector& v) {
  return Vector::Generate([&](int i) { return Value(v[i].var()); });
}
Ray Detach(const Ray& ray) { return {Detach(ray.origin), Detach(ray.direction), ray.t_max.var()}; }

bool IsOnTape(const Vector& v) {
  return std::ranges::any_of(v, [](const Value& x) { return x.tape() != nullptr; });
}

// Keeps the NaNs of lanes that miss out of all derivatives.
Value ZeroUnless(const Value& mask, const Value& x) { return Select(mask, x, Like(x, 0)); }
Vector ZeroUnless(const Value& mask, const Vector& v) {
  return Vector::Generate([&](int i) { return ZeroUnless(mask, v[i]); });
}

// The lanes that a Search may be given.
Value Searchable(const Vector& p, const Value& limit, const Value& active) {
  const Value mask = active & (LargestCoordinate(p) < kLargestCoordinate) & (limit >= 0);
  // Evaluated code may work on arrays that have nothing to do with the lanes of its loop or branch.
  const Var* running = trace_state.mask;
  const bool is_unrelated = running != nullptr && trace_state.scope == nullptr &&
                            mask.free_width() != 1 && mask.free_width() != running->free_width() &&
                            running->free_width() != 1;
  return is_unrelated ? mask : Value(trace::RunningLanes(mask.var()));
}

Value Searchable(const Ray& ray, const Value& active) {
  const Value speed = LargestCoordinate(ray.direction);
  return Searchable(ray.origin, ray.t_max, active & (speed > 0) & (speed < kLargestCoordinate));
}

// On the surface, where the side is 1, it has the derivatives of the height above the face. So the
// signed distance and the square have theirs.
Value Distance(const Vector& p, const Triangle<Value>& corners,
               const Projection<Value>& projection) {
  Value length = ad::Length(projection.offset);
  if (length.tape() == nullptr) return length;
  const auto& [a, b, c] = corners;
  const std::vector<Value> up = ad::Direction(Cross(b - a, c - a));
  const Value height = ad::ReplaceGrad(length.var(), Dot(p - a, Vector{{up[0], up[1], up[2]}}));
  return Select(Equal(length, 0), height, length);
}

}  // namespace

Mesh::Mesh(array::ArrayRef vertices, MeshTables tables)
    : vertices_(std::move(vertices)), tables_(std::move(tables)) {
  for (const array::ArrayRef& part : vertices_->entries)
    traced_.coordinates.push_back(part->value.var());
  traced_.faces = tables_.faces->value.var();
  const auto tree = [&](size_t i) { return tables_.tree[i]->value.var(); };
  if (tables_.tree.empty()) {
    search_ = std::make_unique<EmptySearch>();
  } else if (tables_.tracer() == Tracer::kWalk) {
    search_ = std::make_unique<BvhWalk>(traced_, tree(0), tree(1));
  } else {
    search_ = std::make_unique<EmbreeSearch>(EmbreeSearch::Handles{tree(0), tree(1), tree(2)});
  }
}

Triangle<Value> Mesh::Corners(const Value& face, const Value& mask) const {
  Triangle<Value> corners;
  for (int k = 0; k < 3; ++k) {
    const Value vertex = Lookup(traced_.faces, face * 3 + k, mask);
    const size_t count = 3 / vertices_->entries.size();
    auto coordinate = corners[k].begin();
    for (const array::ArrayRef& part : vertices_->entries) {
      const std::vector<Value> run = ad::GatherNeighbours(*part, (vertex * count).var(), count,
                                                          mask.var(), ad::Bounds::kTrusted);
      coordinate = std::ranges::copy(run, coordinate).out;
    }
  }
  return corners;
}

Hit Mesh::Intersect(const Ray& ray, const Value& active) const {
  const Ray plain = Detach(ray);
  auto [valid, t, face, u, v] = search_->Intersect(plain, Searchable(plain, active));
  face = ZeroUnless(valid, face);
  if (HasTape(*vertices_) || IsOnTape(ray.origin) || IsOnTape(ray.direction)) {
    // Cramer's rule for origin + t direction = a + u (b - a) + v (c - a).
    const auto [a, b, c] = Corners(face, valid);
    const Vector direction = ZeroUnless(valid, ray.direction);
    const Vector from_a = ZeroUnless(valid, ray.origin) - a;
    const Vector p = Cross(direction, c - a);
    const Vector q = Cross(from_a, b - a);
    const Value determinant = Select(valid, Dot(b - a, p), Like(t, 1));
    t = ad::ReplaceGrad(t, Dot(c - a, q) / determinant);
    u = ad::ReplaceGrad(u, Dot(from_a, p) / determinant);
    v = ad::ReplaceGrad(v, Dot(direction, q) / determinant);
  }
  return {valid, Select(valid, t, Like(t, kInfinity)), face, ZeroUnless(valid, u),
          ZeroUnless(valid, v)};
}

Value Mesh::Occluded(const Ray& ray, const Value& active) const {
  const Ray plain = Detach(ray);
  return search_->Occluded(plain, Searchable(plain, active));
}

ClosestPoint Mesh::Closest(const Vector& p, const Value& max_distance, const Value& active) const {
  const Value limit = max_distance.var();
  // The search compares squares, which round otherwise. A distance that was returned must do as a
  // limit, and none may exceed one.
  const Value found = search_->Nearest(Detach(p), limit * 1.000001, Searchable(p, limit, active));
  const Value valid = found > 0;
  const Value face = ZeroUnless(valid, found - 1);
  const Triangle<Value> corners = Corners(face, valid);
  const Vector place = ZeroUnless(valid, p);
  const Projection<Value> projection = Project(place, corners);
  Value distance = Distance(place, corners, projection);
  distance = ad::ReplaceGrad(Min(distance.var(), limit), distance);
  const Vector& weights = projection.weights;
  const Vector point = corners[0] * weights[0] + corners[1] * weights[1] + corners[2] * weights[2];
  return {valid, Select(valid, distance, Like(limit, kInfinity)), ZeroUnless(valid, point), face,
          ZeroUnless(valid, Side(face, projection, valid))};
}

// At an edge or a vertex one face's normal can point the wrong way. The sum over all faces there,
// weighted by their angles, cannot (Baerentzen and Aanaes, 2005).
Value Mesh::Side(const Value& face, const Projection<Value>& projection, const Value& valid) const {
  const Vector offset = Detach(projection.offset);
  const Vector used = Vector::Generate([&](int k) { return projection.weights[k] > 0; });
  const Value is_inside = used[0] & used[1] & used[2];
  const auto vertex = [&](int k) { return Lookup(traced_.faces, face * 3 + k, valid); };
  // The two ends of the edge, or the one vertex twice.
  const Value first = Select(used[0], vertex(0), Select(used[1], vertex(1), vertex(2)));
  const Value last = Select(used[2], vertex(2), Select(used[1], vertex(1), vertex(0)));

  const Value on_rim = valid & ~is_inside;
  const Var& starts = tables_.star_starts->value.var();
  const Value end = Lookup(starts, first + 1, on_rim);
  const Vector pivot = traced_.Position(first, on_rim);
  const auto add_face = [&](const State& now, const Value& running) -> State {
    const Value corner = Lookup(tables_.star_corners->value.var(), now[0], running);
    const auto neighbour = [&](int steps) {
      return Lookup(traced_.faces, corner - corner % 3 + (corner % 3 + steps) % 3, running);
    };
    const Vector a = traced_.Position(neighbour(1), running) - pivot;
    const Vector b = traced_.Position(neighbour(2), running) - pivot;
    const Vector normal = Cross(a, b);
    const Value area = ad::Length(normal);
    const Value has_edge = Equal(neighbour(1), last) | Equal(neighbour(2), last);
    const Value weight = Select(Equal(first, last), ad::Apply(Op::kAtan2, area, Dot(a, b)),
                                Cast(has_edge, Type::kFloat32));
    return {now[0] + 1, now[1] + ZeroUnless(area > 0, weight * Dot(normal, offset) / area)};
  };
  const Value zero = Like(offset[0], 0);
  const Value around = Loop(
      {Lookup(starts, first, on_rim), zero}, on_rim, [&](const State& now) { return now[0] < end; },
      add_face)[1];

  const auto [a, b, c] = traced_.Corners(face, valid);
  const Value height = Select(is_inside, Dot(Cross(b - a, c - a), offset), around);
  return Select(height < 0, Like(zero, -1), Like(zero, 1));
}

}  // namespace tracejit::geometry
