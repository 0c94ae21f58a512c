// Brings the rays of an external call into Embree's packets.
//
// A packet is eight lanes as they come, less the rays that plainly miss the scene's box. Embree
// traces its rays one by one, so moving them together into fewer packets costs more than it saves.

#ifndef ARRAY_GEOMETRY_RAY_BATCH_H_
#define ARRAY_GEOMETRY_RAY_BATCH_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "array/geometry/host_mesh.h"
#include "embree4/rtcore.h"
#include "ir/base/external.h"

namespace tracejit::geometry {

class RayPacket {
 public:
  static constexpr uint32_t kSize = 8;
  template <typename T>
  using Row = std::array<T, kSize>;

  // Takes the lanes from `first` on. The arguments of `rows` are the origin, the direction and
  // t_max.
  void Load(const ExternalRows& rows, uint32_t first, const Box& bounds);

  bool has_rays() const { return has_rays_; }
  // As in ExternalRows.
  uint32_t needed_results() const { return *std::max_element(words_, words_ + lanes_); }

  // Sets a result of all its lanes.
  template <typename T>
  void Store(uint32_t number, const T* values) const {
    Copy(words_ + number * stride_, values);
  }

  alignas(32) Row<int> valid;
  // Until a ray hits, its primID is zero. The lanes that are not valid hold any numbers.
  RTCRayHit8 data;

 private:
  void Copy(void* target, const void* source) const {
    if (lanes_ == kSize) {
      std::memcpy(target, source, sizeof(valid));
    } else {
      std::memcpy(target, source, lanes_ * sizeof(uint32_t));
    }
  }
  void Cull(const Box& bounds);

  uint32_t* words_;
  size_t stride_;
  uint32_t lanes_;
  bool has_rays_;
};

// Calls `trace` for each packet that has a ray, and then `store` for every packet.
template <typename Trace, typename Store>
void TracePackets(const ExternalRows& rows, const Box& bounds, Trace trace, Store store) {
  // Words that were just written are slow to read in pieces of another size, so each step is taken
  // for several packets before the next.
  std::array<RayPacket, 8> packets;
  for (uint32_t lane = 0; lane < rows.lanes();) {
    auto end = packets.begin();
    for (; end != packets.end() && lane < rows.lanes(); ++end, lane += RayPacket::kSize) {
      end->Load(rows, lane, bounds);
    }
    std::for_each(packets.begin(), end, [&](RayPacket& packet) {
      if (packet.has_rays()) trace(packet);
    });
    std::for_each(packets.begin(), end, store);
  }
}

}  // namespace tracejit::geometry

#endif  // ARRAY_GEOMETRY_RAY_BATCH_H_
