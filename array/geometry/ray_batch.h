// Takes the lanes of an external call a few packets at a time, and gives their results back.

#ifndef ARRAY_GEOMETRY_RAY_BATCH_H_
#define ARRAY_GEOMETRY_RAY_BATCH_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>

#include "array/geometry/ray_packet.h"
#include "ir/base/external.h"

namespace tracejit::geometry {

class RayBatch {
 public:
  // The arguments of `rows` are the origin, the direction and t_max.
  RayBatch(const ExternalRows& rows, const CubeGrid& grid, size_t face_count)
      : rows_(rows), grid_(grid), turns_(face_count >= 3) {}

  // Takes the next lanes, if there are any.
  bool Next();

  std::span<RayPacket> packets() { return {packets_.data(), count_}; }
  bool has_rays(const RayPacket& packet) const { return (has_rays_ >> NumberOf(packet) & 1) != 0; }
  // As in ExternalRows.
  uint32_t needed_results() const {
    return *std::max_element(rows_.row(0) + begin_, rows_.row(0) + end_);
  }

  // Sets a result in all lanes of a packet, from as many words.
  void Store(const RayPacket& packet, uint32_t number, const void* words) const {
    const uint32_t first = begin_ + NumberOf(packet) * RayPacket::kSize;
    uint32_t* target = rows_.row(number) + first;
    if (end_ - first >= RayPacket::kSize) {
      std::memcpy(target, words, RayPacket::kSize * sizeof(uint32_t));
    } else {
      std::memcpy(target, words, (end_ - first) * sizeof(uint32_t));
    }
  }

 private:
  uint32_t NumberOf(const RayPacket& packet) const { return &packet - packets_.data(); }

  ExternalRows rows_;
  CubeGrid grid_;
  bool turns_;  // As for PacketLoader. It takes three faces to surround a vertex.
  uint32_t begin_ = 0;
  uint32_t end_ = 0;
  uint32_t count_ = 0;
  uint32_t has_rays_ = 0;
  std::array<RayPacket, PacketLoader::kMostPackets> packets_;
};

}  // namespace tracejit::geometry

#endif  // ARRAY_GEOMETRY_RAY_BATCH_H_
