#include "array/geometry/free_space.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace tracejit::geometry {
namespace {

// A smaller tree is walked too quickly for any steps to pay.
constexpr size_t kFewestQuads = 4096;
// The cubes take eight bytes for each, and should stay in the cache beside the top of the tree.
constexpr size_t kMostCells = 1 << 16;
constexpr float kMostCellsAcross = 256;
constexpr uint8_t kLargestCube = std::numeric_limits<uint8_t>::max();

// How far from a face the distance that is computed for a hit may put it. The plane of a sliver is
// uncertain, but is still one through its corner.
float Uncertainty(const std::array<Point, 4>& corners, bool is_lone, float length) {
  const auto area = [&](size_t k) {
    return LargestCoordinate(Cross(corners[1] - corners[k], corners[3] - corners[k]));
  };
  const float smaller = is_lone ? area(0) : Min(area(0), area(2));
  return length * Min(4, 8 * std::numeric_limits<float>::epsilon() * length * length / smaller);
}

}  // namespace

FreeSpace::FreeSpace(const Box& bounds, std::span<const Point> positions,
                     std::span<const QuadVertices> quads) {
  if (bounds.low[0] > bounds.high[0]) return;
  const Point extent = bounds.high - bounds.low;
  const size_t cells = std::clamp(quads.size(), kFewestQuads, kMostCells);
  grid_.low = bounds.low;
  const float longest = Max(LargestCoordinate(extent), 1e-20F);
  for (float across = kMostCellsAcross;; across *= 0.95F) {
    grid_.scale = across / longest;
    for (int i = 0; i < 3; ++i) {
      grid_.sizes[i] = static_cast<int32_t>(extent[i] * grid_.scale + 2 * CubeGrid::kInset) + 1;
      grid_.strides[i + 1] = grid_.strides[i] * (grid_.sizes[i] + 1);
    }
    if (static_cast<size_t>(grid_.strides[3]) <= cells) break;
  }
  if (quads.size() < kFewestQuads) return;
  const std::vector<int32_t> counts = CountQuads(positions, quads);
  cubes_.assign(8 * counts.size(), kLargestCube);
  for (int octant = 0; octant < 8; ++octant) GrowCubes(octant, counts);
}

// Each box marks only its corners, and sums along the axes fill it in. So long faces cost no more.
[[gnu::flatten]] std::vector<int32_t> FreeSpace::CountQuads(
    std::span<const Point> positions, std::span<const QuadVertices> quads) const {
  std::vector<int32_t> counts(grid_.strides[3]);
  for (const auto [a, b, c, d] : quads) {
    const std::array<Point, 4> corners = {positions[a], positions[b], positions[c], positions[d]};
    Box box;
#pragma GCC unroll 4
    for (const Point& corner : corners) box.Include({corner, corner});
    const float uncertainty = Uncertainty(corners, c == d, LargestCoordinate(box.high - box.low));
    const float margin = CubeGrid::kMargin + uncertainty * grid_.scale;
    std::array<std::array<int32_t, 2>, 3> ends;
#pragma GCC unroll 3
    for (int i = 0; i < 3; ++i) {
      const auto cell = [&](float x, float shift) {
        const float place = (x - grid_.low[i]) * grid_.scale + CubeGrid::kInset + shift;
        return std::clamp(static_cast<int32_t>(place), 0, grid_.sizes[i] - 1);
      };
      ends[i] = {cell(box.low[i], -margin) * grid_.strides[i],
                 (cell(box.high[i], margin) + 1) * grid_.strides[i]};
    }
#pragma GCC unroll 8
    for (int corner = 0; corner < 8; ++corner) {
      const int x = corner & 1;
      const int y = corner >> 1 & 1;
      const int z = corner >> 2;
      counts[ends[0][x] + ends[1][y] + ends[2][z]] += (x ^ y ^ z) != 0 ? -1 : 1;
    }
  }
  // Each line adds up to zero, so a sum may run on into the next.
  for (int i = 0; i < 3; ++i) {
    for (size_t k = grid_.strides[i]; k < counts.size(); ++k) {
      counts[k] += counts[k - grid_.strides[i]];
    }
  }
  return counts;
}

// A cube is one larger than the smallest of those at the seven cells ahead.
void FreeSpace::GrowCubes(int octant, const std::vector<int32_t>& counts) {
  const auto unmirrored = [&](int axis, int32_t cell) {
    return ((octant >> axis & 1) != 0 ? grid_.sizes[axis] - 1 - cell : cell) * grid_.strides[axis];
  };
  const int32_t row = grid_.strides[1];
  const int32_t layer = grid_.strides[2];
  for (int32_t z = grid_.sizes[2]; z-- > 0;) {
    for (int32_t y = grid_.sizes[1]; y-- > 0;) {
      uint8_t* const cubes = &cubes_[octant * grid_.strides[3] + z * layer + y * row];
      const int32_t* const line = &counts[unmirrored(1, y) + unmirrored(2, z)];
      int last = kLargestCube;  // Of the four cells at the next x.
      for (int32_t x = grid_.sizes[0]; x-- > 0;) {
        const int beside =
            std::min(cubes[x + row], std::min(cubes[x + layer], cubes[x + layer + row]));
        const int free = std::min<int>(std::min(last, beside) + 1, kLargestCube);
        const int size = line[unmirrored(0, x)] == 0 ? free : 0;
        cubes[x] = size;
        last = std::min(size, beside);
      }
    }
  }
}

}  // namespace tracejit::geometry
