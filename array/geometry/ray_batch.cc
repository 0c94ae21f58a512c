#include "array/geometry/ray_batch.h"

#include <emmintrin.h>

namespace tracejit::geometry {
namespace {

// Far more than the rounding of a ray's end, or of Embree's distances.
constexpr float kLonger = 1.001F;

template <typename Row>
void Fill(Row& row, int byte) {
  std::memset(&row, byte, sizeof(row));
}

}  // namespace

// Turns off the lanes whose rays begin and end beyond one side of the box. Where an end is NaN, as
// zero times infinity is, the ray stays.
void RayPacket::Cull(const Box& bounds) {
  const RTCRay8& rays = data.ray;
  const std::array origins = {rays.org_x, rays.org_y, rays.org_z};
  const std::array directions = {rays.dir_x, rays.dir_y, rays.dir_z};
  const __m128 zero = _mm_setzero_ps();
  int any = 0;
#pragma GCC unroll 2
  for (uint32_t lane = 0; lane < kSize; lane += 4) {
    auto* const mask = reinterpret_cast<__m128i*>(&valid[lane]);
    const __m128 limit = _mm_load_ps(rays.tfar + lane) * kLonger;
    __m128 stays = _mm_castsi128_ps(_mm_cmpgt_epi32(_mm_load_si128(mask), _mm_setzero_si128()));
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; ++axis) {
      const __m128 origin = _mm_load_ps(origins[axis] + lane);
      const __m128 reach = _mm_load_ps(directions[axis] + lane) * limit;
      const __m128 below = _mm_cmplt_ps(_mm_max_ps(zero, reach), bounds.low[axis] - origin);
      const __m128 above = _mm_cmpgt_ps(_mm_min_ps(zero, reach), bounds.high[axis] - origin);
      stays = _mm_andnot_ps(_mm_or_ps(below, above), stays);
    }
    _mm_store_si128(mask, _mm_castps_si128(stays));
    any |= _mm_movemask_ps(stays);
  }
  has_rays_ = any != 0;
}

void RayPacket::Load(const ExternalRows& rows, uint32_t first, const Box& bounds) {
  words_ = rows.row(0) + first;
  stride_ = rows.row(1) - rows.row(0);
  lanes_ = std::min(rows.lanes() - first, kSize);
  RTCRay8& rays = data.ray;
  if (lanes_ < kSize) {
    Fill(valid, 0);
    Fill(rays, 0);
  }
  Copy(valid.data(), words_);
  const std::array arguments = {rays.org_x, rays.org_y, rays.org_z, rays.dir_x,
                                rays.dir_y, rays.dir_z, rays.tfar};
#pragma GCC unroll 7
  for (size_t i = 0; i < arguments.size(); ++i) Copy(arguments[i], words_ + (1 + i) * stride_);
  Fill(rays.tnear, 0);
  Fill(rays.time, 0);
  Fill(rays.mask, 0xff);
  Fill(rays.flags, 0);
  Fill(data.hit.geomID, 0xff);
  Fill(data.hit.primID, 0);
  Fill(data.hit.u, 0);
  Fill(data.hit.v, 0);
  Cull(bounds);
}

}  // namespace tracejit::geometry
