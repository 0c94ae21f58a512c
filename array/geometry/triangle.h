// Vectors and triangles whose coordinates are numbers of the host, or traced values. One formula
// serves both, so that a search on the host and the derivative of its result agree.

#ifndef ARRAY_GEOMETRY_TRIANGLE_H_
#define ARRAY_GEOMETRY_TRIANGLE_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "ad/tape/ops.h"
#include "ad/tape/value.h"

namespace tracejit::geometry {

inline float Select(bool mask, float a, float b) { return mask ? a : b; }
inline float Like(float /*like*/, double value) { return static_cast<float>(value); }
inline float Min(float a, float b) { return std::min(a, b); }
inline float Max(float a, float b) { return std::max(a, b); }
inline ad::Value Min(const ad::Value& a, const ad::Value& b) { return ad::Apply(Op::kMin, a, b); }
inline ad::Value Max(const ad::Value& a, const ad::Value& b) { return ad::Apply(Op::kMax, a, b); }
// The absolute value, without a derivative.
inline float Magnitude(float x) { return std::abs(x); }
inline ad::Value Magnitude(const ad::Value& x) { return ad::Apply(Op::kAbs, x.var()); }

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

template <typename T>
struct Vector3 : std::array<T, 3> {
  template <typename Function>
  static Vector3 Generate(Function entry) {
    return {{entry(0), entry(1), entry(2)}};
  }
  friend Vector3 operator+(const Vector3& a, const Vector3& b) {
    return Generate([&](int i) { return a[i] + b[i]; });
  }
  friend Vector3 operator-(const Vector3& a, const Vector3& b) {
    return Generate([&](int i) { return a[i] - b[i]; });
  }
  friend Vector3 operator*(const Vector3& a, const T& b) {
    return Generate([&](int i) { return a[i] * b; });
  }
  friend T Dot(const Vector3& a, const Vector3& b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  }
  friend Vector3 Cross(const Vector3& a, const Vector3& b) {
    return {{a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]}};
  }
};

using Point = Vector3<float>;
using Vector = Vector3<ad::Value>;

template <typename T>
using Triangle = std::array<Vector3<T>, 3>;

template <typename T>
T LargestCoordinate(const Vector3<T>& v) {
  return Max(Max(Magnitude(v[0]), Magnitude(v[1])), Magnitude(v[2]));
}

// The squared distance from a point to a box. A box of NaNs gives NaN if it is traced.
template <typename T>
T SquaredGap(const Vector3<T>& p, const Vector3<T>& low, const Vector3<T>& high) {
  const auto gap = Vector3<T>::Generate(
      [&](int i) { return Max(Max(low[i] - p[i], p[i] - high[i]), Like(p[i], 0)); });
  return Dot(gap, gap);
}

// The point of a triangle that is nearest to another.
template <typename T>
struct Projection {
  Vector3<T> weights;  // Of the corners. On an edge the third is not positive.
  Vector3<T> offset;   // From it to the other point.
  T squared_distance;
  T surcharge;  // See Rank.
};

// What searches minimise, and compare with `squared_limit`. On flat ground, the edge of the next
// face is as near, after rounding, as the point right below, and has quite another derivative. So a
// point on an edge must win by more than the rounding.
template <typename T>
T Rank(const Projection<T>& projection, const T& squared_limit) {
  const T& squared = projection.squared_distance;
  return Min(squared + projection.surcharge, Max(squared, squared_limit));
}

template <typename T>
Projection<T> Project(const Vector3<T>& p, const Triangle<T>& corners) {
  const T zero = Like(p[0], 0);
  const T one = Like(p[0], 1);
  const auto choose = [](const auto& mask, const Projection<T>& a, const Projection<T>& b) {
    return Projection<T>{
        Vector3<T>::Generate([&](int i) { return Select(mask, a.weights[i], b.weights[i]); }),
        Vector3<T>::Generate([&](int i) { return Select(mask, a.offset[i], b.offset[i]); }),
        Select(mask, a.squared_distance, b.squared_distance),
        Select(mask, a.surcharge, b.surcharge)};
  };
  const auto on_edge = [&](int from, int to) {
    const Vector3<T> edge = corners[to] - corners[from];
    const T along = Dot(p - corners[from], edge);
    const T length = Dot(edge, edge);
    const T share = Select(along <= zero, zero, Select(along >= length, one, along / length));
    // All faces at a vertex give the same offset from it.
    const Vector3<T> offset = Vector3<T>::Generate([&](int i) {
      return Select(along >= length, p[i] - corners[to][i],
                    p[i] - corners[from][i] - edge[i] * share);
    });
    const auto weight = [&](int i) { return i == from ? one - share : i == to ? share : zero; };
    return Projection<T>{Vector3<T>::Generate(weight), offset, Dot(offset, offset), zero};
  };
  Projection<T> nearest = on_edge(0, 1);
  for (const Projection<T>& other : {on_edge(1, 2), on_edge(2, 0)}) {
    nearest = choose(other.squared_distance < nearest.squared_distance, other, nearest);
  }

  const Vector3<T> first = corners[1] - corners[0];
  const Vector3<T> second = corners[2] - corners[0];
  const Vector3<T> to_p = p - corners[0];
  const Vector3<T> normal = Cross(first, second);
  // Any length would do. This one keeps products in range, and is NaN if the normal is zero.
  const Vector3<T> up = normal * (one / LargestCoordinate(normal));
  const T area = Dot(normal, up);
  const T u = Dot(Cross(to_p, second), up) / area;
  const T v = Dot(Cross(first, to_p), up) / area;
  const Vector3<T> offset = up * (Dot(to_p, up) / Dot(up, up));
  // Right above an edge that two faces of one plane share, the formula of a face is the true one.
  const T rounding = Like(p[0], 1e-6);
  const auto is_inside = (u > zero - rounding) & (v > zero - rounding) & (u + v < one + rounding);
  nearest.surcharge =
      LargestCoordinate(nearest.offset) * LargestCoordinate(to_p) * Like(p[0], 2e-6);
  return choose(is_inside, {{{one - (u + v), u, v}}, offset, Dot(offset, offset), zero}, nearest);
}

}  // namespace tracejit::geometry

#endif  // ARRAY_GEOMETRY_TRIANGLE_H_
