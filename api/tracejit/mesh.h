// Ray and closest-point queries of a triangle mesh.

#ifndef TRACEJIT_MESH_H_
#define TRACEJIT_MESH_H_

#include <tracejit/array.h>
#include <tracejit/detail/call.h>
#include <tracejit/jit_array.h>
#include <tracejit/memory.h>
#include <tracejit/traits.h>
#include <tracejit/tree.h>

#include <cstdint>
#include <limits>
#include <type_traits>

namespace tracejit::inline v0 {

// A miss has an infinite `t`, and zeros for the rest.
template <typename T>
struct Hit {
  mask_t<T> valid;
  T t;  // The point is origin + t * direction.
  uint32_array_t<T> face;
  T u, v;  // With the face's corners a, b and c, it is also a + u * (b - a) + v * (c - a).
  TRACEJIT_STRUCT(valid, t, face, u, v)
};

// A miss has an infinite `distance`, and zeros for the rest.
template <typename T>
struct ClosestPoint {
  mask_t<T> valid;
  T distance;
  Array<T, 3> point;
  uint32_array_t<T> face;
  T side;  // 1 in front of the surface, from where corners run anticlockwise, and -1 behind it.
  TRACEJIT_STRUCT(valid, distance, point, face, side)
};

// Results are differentiable by the query and by the vertices, but which face is found is not. T is
// Float, or a plain float, for which each query is a launch on the CPU. It can be moved, not
// copied.
template <detail::IsLanes T>
  requires std::is_same_v<scalar_t<T>, float>
class Mesh {
  static constexpr Backend kBackend = Plain<T> ? Backend::kCpu : backend_v<T>;
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

 public:
  using Vector = Array<T, 3>;
  using Vertices = Array<JitArray<float, kBackend>, 3>;
  using Faces = Array<JitArray<uint32_t, kBackend>, 3>;

  // It reads both. unravel() makes them from the rows of a flat array.
  Mesh(const Vertices& vertices, const Faces& faces)
      : vertices_(vertices),
        faces_(faces),
        tables_(detail::Invoke<"build_mesh">(vertices, faces)) {}

  // Moves the vertices, and refits the tree. Earlier queries are unaffected.
  void update(const Vertices& vertices) {
    detail::Invoke<"refit_mesh">(tables_.value, vertices);
    vertices_ = vertices;
  }

  const Vertices& vertices() const { return vertices_; }
  const Faces& faces() const { return faces_; }

  // The nearest hit with 0 <= t <= `t_max`. `direction` has any length.
  Hit<T> intersect(const Vector& origin, const Vector& direction, const T& t_max = kInfinity,
                   const mask_t<T>& active = true) const {
    return Fields<Hit<T>>(
        detail::Invoke<"intersect">(tables_.value, vertices_, origin, direction, t_max, active));
  }

  // `intersect(...).valid`, sooner, since any hit will do.
  mask_t<T> occluded(const Vector& origin, const Vector& direction, const T& t_max = kInfinity,
                     const mask_t<T>& active = true) const {
    return detail::Call<mask_t<T>, "occluded">(tables_.value, vertices_, origin, direction, t_max,
                                               active);
  }

  ClosestPoint<T> closest_point(const Vector& point, const T& max_distance = kInfinity,
                                const mask_t<T>& active = true) const {
    return Fields<ClosestPoint<T>>(
        detail::Invoke<"closest_point">(tables_.value, vertices_, point, max_distance, active));
  }

  // The positions of the three corners of each `face`, with their derivatives.
  Array<Vector, 3> corners(const uint32_array_t<T>& face, const mask_t<T>& active = true) const {
    return Array<Vector, 3>::generate([&](size_t k) {
      const auto vertex = gather<typename Faces::Entry>(faces_[k], face, active);
      return detail::Call<Vector, "gather">(detail::TypeOf<Vertices>(), vertices_, vertex, active);
    });
  }

 private:
  template <typename Struct>
  static Struct Fields(const detail::Result& list) {
    Struct fields{};
    size_t next = 0;
    detail::Visit([&]<typename Leaf>(Leaf& leaf) { leaf = detail::Unpack<Leaf>(list[next++]); },
                  fields);
    return fields;
  }

  Vertices vertices_;
  Faces faces_;
  detail::Result tables_;
};

}  // namespace tracejit::inline v0

#endif  // TRACEJIT_MESH_H_
