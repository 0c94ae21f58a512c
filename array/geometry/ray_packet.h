// Brings the rays of an external call into Embree's packets, and moves them through free space.
//
// A packet is eight lanes as they come. Embree traces its rays one by one, so moving them together
// into fewer packets costs more than it saves. What becomes of a ray depends on that ray alone.

#ifndef ARRAY_GEOMETRY_RAY_PACKET_H_
#define ARRAY_GEOMETRY_RAY_PACKET_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "embree4/rtcore.h"

namespace tracejit::geometry {

// Cubic cells around a mesh. A place x is at `(x - low) * scale + kInset` among them.
struct CubeGrid {
  // In cells: the least distance from a face to the outside, and to a free cell.
  static constexpr float kInset = 1.0F / 8;
  static constexpr float kMargin = 1.0F / 16;

  std::array<float, 3> low = {};
  float scale = 1;
  std::array<int32_t, 3> sizes = {1, 1, 1};
  std::array<int32_t, 4> strides = {1};  // The last is that of an octant.
  // For each octant of directions, the grid is mirrored so that they are positive. Each cell has
  // the size of the largest free cube that begins with it. Null if no cell is known to be free.
  const uint8_t* cubes = nullptr;
};

struct RayPacket {
  static constexpr uint32_t kSize = 8;

  // Rays that cannot hit are not valid.
  alignas(32) std::array<int32_t, kSize> valid;
  // Until a ray hits, its primID, u and v are zero. The rays of inactive lanes hold any numbers.
  RTCRayHit8 data;
};

struct PacketLoader {
  static constexpr uint32_t kMostPackets = 4;
  // Whether a lane is active, the origin, the direction and t_max.
  static constexpr uint32_t kRows = 8;

  // Fills `count` packets from rows of words. Gives a bit for each that has a valid ray.
  //
  // Embree closes edges, but its rounding leaves a pinhole at a vertex, which a ray finds only if
  // it is aimed there. With `turns`, oblique rays are turned by a few ulps, more than such a hole.
  uint32_t (*load)(const CubeGrid& grid, bool turns, const uint32_t* words, size_t stride,
                   uint32_t count, RayPacket* packets);
};

}  // namespace tracejit::geometry

#endif  // ARRAY_GEOMETRY_RAY_PACKET_H_
