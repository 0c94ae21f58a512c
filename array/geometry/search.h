// The part of a mesh's queries that finds a face. Nothing here has a derivative.
//
// Active lanes hold coordinates below kLargestCoordinate, directions that are not zero, and limits
// that are not negative. Inactive lanes miss, and the other results of a miss are arbitrary.

#ifndef ARRAY_GEOMETRY_SEARCH_H_
#define ARRAY_GEOMETRY_SEARCH_H_

#include "ad/tape/value.h"
#include "array/geometry/triangle.h"

namespace tracejit::geometry {

struct Ray {
  Vector origin;
  Vector direction;
  ad::Value t_max;
};

struct Crossing {
  ad::Value valid, t, face, u, v;
};

class Search {
 public:
  virtual ~Search() = default;

  virtual Crossing Intersect(const Ray& ray, const ad::Value& active) const = 0;
  virtual ad::Value Occluded(const Ray& ray, const ad::Value& active) const = 0;
  // The index of the face plus one, or zero.
  virtual ad::Value Nearest(const Vector& p, const ad::Value& max_distance,
                            const ad::Value& active) const = 0;
};

}  // namespace tracejit::geometry

#endif  // ARRAY_GEOMETRY_SEARCH_H_
