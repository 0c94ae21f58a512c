// A cell list: points sorted by the cell that they are in, for finding those near a place.
//
// Cells are at least as wide as the radius, and the table of them repeats along each axis, so it
// has room for any coordinates. Its shape follows the points' extent, but is computed by kernels
// and its size depends only on their number. Nothing is read back, so frozen functions can build
// one.
//
// The neighbours of a place are among the points of 3^(d-1) rows of three cells, each a run of the
// sorted points that may wrap around once.

#ifndef ARRAY_GEOMETRY_GRID_H_
#define ARRAY_GEOMETRY_GRID_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/core/array.h"

namespace tracejit::geometry {

struct GridSettings {
  double radius = 0;
  std::vector<double> periods;  // For each axis. It is infinite if the axis does not repeat.
};

struct GridTables {
  array::ArrayRef order;   // The indices of the points, cell by cell.
  array::ArrayRef starts;  // Where each cell begins in that order, and where the last ends.
  array::ArrayRef sorted;  // A vector like the points, in that order.
  array::ArrayRef sizes;   // A vector of single Float64 numbers: the table's cells along each axis.
};

class Grid {
 public:
  // UInt32 values. Its candidate number k is at `first + k`, less `length` if that reaches `end`.
  struct Row {
    ad::Value first, count, end, length;
  };

  struct Candidate {
    ad::Value is_near;
    ad::Value index;
    std::vector<ad::Value> offset;  // To its nearest image, with derivatives by both points.
  };

  // `points` is a vector of one to three Float32 or Float64 arrays. Throws for bad settings.
  static GridTables Build(const array::Array& points, const GridSettings& settings);

  Grid(array::ArrayRef points, GridSettings settings, GridTables tables);

  // `p` is like the points. `number` counts the rows around it.
  Row FindRow(absl::Span<const ad::Value> p, const ad::Value& number,
              const ad::Value& active) const;
  // For the running lanes of a loop over k < row.count.
  Candidate Test(absl::Span<const ad::Value> p, const Row& row, const ad::Value& k) const;

 private:
  array::ArrayRef points_;
  GridSettings settings_;
  GridTables tables_;
};

}  // namespace tracejit::geometry

#endif  // ARRAY_GEOMETRY_GRID_H_
