#include "array/geometry/free_space.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>
#include <vector>

#include "array/geometry/ray_packet.h"
#include "backends/cpu/simd/instruction_set.h"

namespace tracejit::geometry {
namespace {

constexpr uint32_t kSide = 64;

// The floor and the ceiling of the unit cube, covered in small faces.
FreeSpace Room() {
  std::vector<Point> positions;
  std::vector<QuadVertices> quads;
  for (uint32_t face = 0; face < 2 * kSide * kSide; ++face) {
    const uint32_t y = face / kSide % kSide;
    const float z = face < kSide * kSide ? 0 : 1;
    const auto corner = [&](uint32_t i, uint32_t j) {
      return Point{{static_cast<float>(i) / kSide, static_cast<float>(j) / kSide, z}};
    };
    const uint32_t x = face % kSide;
    positions.insert(positions.end(), {corner(x, y), corner(x + 1, y), corner(x, y + 1)});
    quads.push_back({3 * face, 3 * face + 1, 3 * face + 2, 3 * face + 2});
  }
  return {{{{0, 0, 0}}, {{1, 1, 1}}}, positions, quads};
}

TEST(FreeSpaceTest, RaysMoveUpToTheFacesAndThoseThatLeaveAreDroppedOnEveryInstructionSet) {
  const FreeSpace room = Room();
  std::mt19937 random(0);
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (int trial = 0; trial < 300; ++trial) {
    const Point origin = Point::Generate([&](int) { return 0.5F + 0.1F * uniform(random); });
    const Point direction = Point::Generate([&](int) { return uniform(random); });
    const float t = ((direction[2] > 0 ? 1.0F : 0.0F) - origin[2]) / direction[2];
    const Point end = origin + direction * t;
    const float off_centre = Max(std::abs(end[0] - 0.5F), std::abs(end[1] - 0.5F));
    std::vector<uint32_t> words;
    for (const float x : {1.0F, origin[0], origin[1], origin[2], direction[0], direction[1],
                          direction[2], kInfinity}) {
      words.insert(words.end(), RayPacket::kSize, std::bit_cast<uint32_t>(x));
    }
    words[0] = 0;

    for (const cpu::InstructionSet instructions :
         {cpu::InstructionSet::kBaseline, cpu::InstructionSet::kAvx2,
          cpu::InstructionSet::kAvx512}) {
      if (instructions > cpu::HostInstructionSet()) continue;
      RayPacket packet;
      const uint32_t has_rays =
          cpu::TableFor<PacketLoader>(instructions)
              .load(room.grid(), /*turns=*/false, words.data(), RayPacket::kSize, 1, &packet);
      EXPECT_EQ(packet.valid[0], 0);
      EXPECT_EQ(packet.valid[7], -static_cast<int32_t>(has_rays));
      if (off_centre <= 0.5) {
        EXPECT_EQ(has_rays, 1);
        EXPECT_LT(packet.data.ray.tnear[7], t);
        EXPECT_GT(packet.data.ray.tnear[7], 0.5 * t);
      } else if (off_centre > 5) {
        EXPECT_EQ(has_rays, 0);
      }
    }
  }
}

}  // namespace
}  // namespace tracejit::geometry
