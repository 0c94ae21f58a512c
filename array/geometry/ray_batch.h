// Brings the rays of an external call into Embree's packets.
//
// Embree traces a packet's rays one by one, but shares the work of setting them up. So packets are
// filled: inactive lanes are left out, and so are the rays that plainly miss the scene's box.

#ifndef ARRAY_GEOMETRY_RAY_BATCH_H_
#define ARRAY_GEOMETRY_RAY_BATCH_H_

#include <array>
#include <cstdint>
#include <span>

#include "array/geometry/host_mesh.h"
#include "embree4/rtcore.h"
#include "ir/base/external.h"

namespace tracejit::geometry {

struct RayPacket {
  static constexpr uint32_t kSize = 8;

  alignas(32) std::array<int, kSize> valid;
  RTCRayHit8 data;  // Until a ray hits, its primID and its u and v are zero.
};

class RayBatch {
 public:
  // The arguments of `rows` are the origin, the direction and t_max.
  RayBatch(const ExternalRows& rows, const Box& bounds) : rows_(rows), bounds_(bounds) {}

  // Takes the next lanes, if there are any. Result 0 of those that it leaves out is zero.
  bool Next();

  std::span<RayPacket> packets() {
    return {packets_.data(), (count_ + RayPacket::kSize - 1) / RayPacket::kSize};
  }

  // Calls `visit(lane, packet, position in the packet)`.
  template <typename Visit>
  void ForEachRay(Visit visit) const {
    for (uint32_t i = 0; i < count_; ++i) {
      visit(lanes_[i], packets_[i / RayPacket::kSize].data, i % RayPacket::kSize);
    }
  }

 private:
  static constexpr uint32_t kLanes = 64;

  void Cull(uint32_t begin, uint32_t end) const;
  void Fill(RayPacket& packet, const uint32_t* lanes, uint32_t count) const;

  ExternalRows rows_;
  Box bounds_;
  uint32_t end_ = 0;
  uint32_t count_ = 0;
  std::array<uint32_t, kLanes + RayPacket::kSize> lanes_;
  std::array<RayPacket, kLanes / RayPacket::kSize> packets_;
};

}  // namespace tracejit::geometry

#endif  // ARRAY_GEOMETRY_RAY_BATCH_H_
