#include "array/geometry/ray_packet.h"

#include <algorithm>
#include <limits>

#include "backends/cpu/simd/vector.h"

namespace tracejit::geometry {
namespace {

constexpr uint32_t kLanes = std::min<uint32_t>(cpu::kVectorBytes / 4, RayPacket::kSize);
constexpr uint32_t kParts = RayPacket::kSize / kLanes;
using Floats = cpu::Vector<float, kLanes>;
using Ints = cpu::Vector<int32_t, kLanes>;

// Further ones cost as much as they save.
constexpr int kSteps = 3;
// In cells. A step ends this far past its cube, so that the next begins in another cell.
constexpr float kOvershoot = CubeGrid::kMargin / 4;
// From further away, a ray's places are rounded by too much of the margin.
constexpr float kFarthestOrigin = 4096;
constexpr float kTurn = 5 * std::numeric_limits<float>::epsilon();

// Both give `b` if `a` is NaN.
Floats Min(Floats a, Floats b) { return a < b ? a : b; }
Floats Max(Floats a, Floats b) { return a > b ? a : b; }
Floats Splat(float x) { return x - Floats{}; }
Floats Abs(Floats x) { return reinterpret_cast<Floats>(reinterpret_cast<Ints>(x) & INT32_MAX); }
Floats ToFloats(Ints x) { return __builtin_convertvector(x, Floats); }
Ints ToInts(Floats x) { return __builtin_convertvector(x, Ints); }
Floats LoadRow(const uint32_t* words) {
  return reinterpret_cast<Floats>(cpu::LoadVector<kLanes>(words));
}

bool Any(Ints mask) {
#ifdef __AVX2__
  return _mm256_movemask_ps(reinterpret_cast<__m256>(mask)) != 0;
#else
  return _mm_movemask_ps(reinterpret_cast<__m128>(mask)) != 0;
#endif
}

// Rays in the coordinates of their octant's grid, and how far they are known to be free.
class March {
 public:
  void Start(const CubeGrid& grid, const uint32_t* words, size_t stride) {
    const auto row = [&](size_t i) { return LoadRow(words + i * stride); };
    Floats farthest = {};
    Floats speed = {};
    table_ = Ints{};
#pragma GCC unroll 3
    for (int i = 0; i < 3; ++i) {
      const Floats place = (row(1 + i) - grid.low[i]) * grid.scale + CubeGrid::kInset;
      const Ints is_mirrored = row(4 + i) < 0;
      origin_[i] = is_mirrored ? static_cast<float>(grid.sizes[i]) - place : place;
      direction_[i] = Abs(row(4 + i)) * grid.scale;
      table_ += is_mirrored & (grid.strides[3] << i);
      farthest = Max(farthest, Abs(place));
      speed = Max(speed, direction_[i]);
    }
    entry_ = Floats{};
    end_ = row(7);
#pragma GCC unroll 3
    for (int i = 0; i < 3; ++i) {
      inverse_[i] = 1 / Max(direction_[i], speed * 1e-12F);
      entry_ = Max(-origin_[i] * inverse_[i], entry_);
      end_ = Min((static_cast<float>(grid.sizes[i]) - origin_[i]) * inverse_[i], end_);
    }
    is_active_ = reinterpret_cast<Ints>(row(0)) != 0;
    is_precise_ = (farthest < kFarthestOrigin) & (speed > 1e-15F) & (speed < 1e15F);
    free_ = entry_;
  }

  // Gives the lanes that have moved, and could move on.
  Ints Step(const CubeGrid& grid) {
    std::array<Floats, 3> cell;
    Floats offset = {};
#pragma GCC unroll 3
    for (int i = 0; i < 3; ++i) {
      const Floats place = Max(origin_[i] + direction_[i] * free_, Floats{});
      cell[i] = ToFloats(ToInts(Min(place, Splat(static_cast<float>(grid.sizes[i] - 1)))));
      offset = i == 0 ? cell[i] : offset + cell[i] * static_cast<float>(grid.strides[i]);
    }
    const Ints index = table_ + ToInts(offset);
    Ints size;
#pragma GCC unroll 8
    for (uint32_t lane = 0; lane < kLanes; ++lane) size[lane] = grid.cubes[index[lane]];
    const Floats reach = ToFloats(size) + kOvershoot;
    const auto leaves = [&](int i) { return (cell[i] - origin_[i] + reach) * inverse_[i]; };
    const Ints moves = size > 0;
    free_ = moves ? Max(Min(Min(leaves(0), leaves(1)), leaves(2)), free_) : free_;
    return moves & is_active_ & (free_ <= end_);
  }

  Ints may_hit() const { return is_active_ & (~is_precise_ | (free_ <= end_)); }
  // Outside of the grid, no cell tells of a face whose plane is uncertain.
  Floats t_min() const { return (is_precise_ & (free_ > entry_)) ? free_ : Floats{}; }

 private:
  std::array<Floats, 3> origin_;
  std::array<Floats, 3> direction_;
  std::array<Floats, 3> inverse_;
  Ints table_;
  Ints is_active_;
  Ints is_precise_;
  Floats entry_;
  Floats free_;
  Floats end_;
};

// The largest coordinate stays, and with it a ray along an axis, for which Embree is exact enough.
std::array<Floats, 3> Turned(const std::array<Floats, 3>& direction) {
  const auto [x, y, z] = direction;
  const Ints along_x = Abs(x) >= Max(Abs(y), Abs(z));
  const Ints along_z = ~along_x & (Abs(z) > Abs(y));
  const auto more = [](Floats a) { return a * (1 + kTurn); };
  const auto less = [](Floats a) { return a * (1 - kTurn); };
  return {along_x ? x : more(x), along_x ? more(y) : along_z ? less(y) : y, along_z ? z : less(z)};
}

void Fill(const March& march, bool turns, const uint32_t* words, size_t stride, RayPacket& packet,
          uint32_t lane) {
  RTCRay8& rays = packet.data.ray;
  RTCHit8& hits = packet.data.hit;
  const auto put = [&](auto* target, auto value) { cpu::StoreVector(target + lane, value); };
  const auto row = [&](size_t i) { return LoadRow(words + i * stride); };
  std::array direction = {row(4), row(5), row(6)};
  if (turns) direction = Turned(direction);
  put(packet.valid.data(), march.may_hit());
  put(rays.org_x, row(1));
  put(rays.org_y, row(2));
  put(rays.org_z, row(3));
  put(rays.dir_x, direction[0]);
  put(rays.dir_y, direction[1]);
  put(rays.dir_z, direction[2]);
  put(rays.tnear, march.t_min());
  // To Embree's test for occlusion, a ray without length has not even its origin.
  put(rays.tfar, Max(row(7), Splat(std::numeric_limits<float>::min())));
  put(rays.time, Ints{});
  put(rays.mask, ~Ints{});
  put(rays.flags, Ints{});
  put(hits.geomID, ~Ints{});
  put(hits.primID, Ints{});
  put(hits.u, Ints{});
  put(hits.v, Ints{});
}

[[gnu::flatten]] uint32_t Load(const CubeGrid& grid, bool turns, const uint32_t* words,
                               size_t stride, uint32_t count, RayPacket* packets) {
  std::array<March, size_t{PacketLoader::kMostPackets} * kParts> marches;
  const size_t parts = size_t{count} * kParts;
  for (size_t i = 0; i < parts; ++i) marches[i].Start(grid, words + i * kLanes, stride);
  // A step waits for the one before, so the parts take turns.
  for (int step = 0; step < kSteps && grid.cubes != nullptr; ++step) {
    Ints goes_on = {};
    for (size_t i = 0; i < parts; ++i) goes_on |= marches[i].Step(grid);
    if (!Any(goes_on)) break;
  }
  uint32_t has_rays = 0;
  for (size_t i = 0; i < parts; ++i) {
    Fill(marches[i], turns, words + i * kLanes, stride, packets[i / kParts], i % kParts * kLanes);
    has_rays |= static_cast<uint32_t>(Any(marches[i].may_hit())) << i / kParts;
  }
  return has_rays;
}

constexpr PacketLoader kLoader = {&Load};

}  // namespace
}  // namespace tracejit::geometry

template <>
const tracejit::geometry::PacketLoader&
tracejit::cpu::CompiledTable<tracejit::geometry::PacketLoader, tracejit::cpu::kTarget>() {
  return geometry::kLoader;
}
