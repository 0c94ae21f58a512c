#include "array/geometry/ray_batch.h"

#include <emmintrin.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace tracejit::geometry {
namespace {

constexpr uint32_t kOrigin = 1;
constexpr uint32_t kDirection = 4;
constexpr uint32_t kLimit = 7;
// Far more than the rounding of a ray's end, or of Embree's distances.
constexpr float kLonger = 1.001F;

}  // namespace

// Turns off the lanes whose rays begin and end beyond one side of the box. Where an end is NaN, as
// zero times infinity is, the ray stays.
void RayBatch::Cull(uint32_t begin, uint32_t end) const {
  for (uint32_t lane = begin; lane + 4 <= end; lane += 4) {
    const auto at = [&](uint32_t row) { return reinterpret_cast<float*>(rows_.row(row) + lane); };
    const __m128 limit = _mm_loadu_ps(at(kLimit)) * kLonger;
    __m128 active = _mm_loadu_ps(at(0));
    for (uint32_t axis = 0; axis < 3; ++axis) {
      const __m128 origin = _mm_loadu_ps(at(kOrigin + axis));
      const __m128 reach = _mm_loadu_ps(at(kDirection + axis)) * limit;
      const __m128 zero = _mm_setzero_ps();
      active =
          _mm_andnot_ps(_mm_cmplt_ps(_mm_max_ps(zero, reach), bounds_.low[axis] - origin), active);
      active =
          _mm_andnot_ps(_mm_cmpgt_ps(_mm_min_ps(zero, reach), bounds_.high[axis] - origin), active);
    }
    _mm_storeu_ps(at(0), active);
  }
}

void RayBatch::Fill(RayPacket& packet, const uint32_t* lanes, uint32_t count) const {
  RTCRay8& rays = packet.data.ray;
  const std::array<float*, 7> targets = {rays.org_x, rays.org_y, rays.org_z, rays.dir_x,
                                         rays.dir_y, rays.dir_z, rays.tfar};
  const bool is_run = count == RayPacket::kSize && lanes[count - 1] - lanes[0] == count - 1;
  for (uint32_t k = 0; k < targets.size(); ++k) {
    if (is_run) {
      std::memcpy(targets[k], rows_.row(kOrigin + k) + lanes[0], sizeof(rays.tfar));
      continue;
    }
#pragma GCC unroll 8
    for (uint32_t i = 0; i < RayPacket::kSize; ++i)
      targets[k][i] = rows_.argument<float>(k, lanes[i]);
  }
  for (uint32_t i = 0; i < RayPacket::kSize; ++i) packet.valid[i] = i < count ? -1 : 0;
  const auto fill = [](auto& row, int byte) { std::memset(row, byte, sizeof(row)); };
  fill(rays.tnear, 0);
  fill(rays.time, 0);
  fill(rays.mask, 0xff);
  fill(rays.flags, 0);
  RTCHit8& hits = packet.data.hit;
  fill(hits.geomID, 0xff);
  fill(hits.primID, 0);
  fill(hits.u, 0);
  fill(hits.v, 0);
}

bool RayBatch::Next() {
  if (end_ == rows_.lanes()) return false;
  const uint32_t begin = std::exchange(end_, std::min(end_ + kLanes, rows_.lanes()));
  Cull(begin, end_);
  uint32_t count = 0;
  for (uint32_t lane = begin; lane < end_; ++lane) {
    lanes_[count] = lane;
    count += rows_.is_active(lane) ? 1 : 0;
  }
  std::fill_n(&lanes_[count], RayPacket::kSize, lanes_[0]);
  for (uint32_t i = 0; i < count; i += RayPacket::kSize) {
    Fill(packets_[i / RayPacket::kSize], &lanes_[i], std::min(count - i, RayPacket::kSize));
  }
  count_ = count;
  return true;
}

}  // namespace tracejit::geometry
