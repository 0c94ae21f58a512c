#include "array/geometry/ray_batch.h"

#include "backends/cpu/simd/instruction_set.h"

namespace tracejit::geometry {

bool RayBatch::Next() {
  static const auto load = cpu::TableFor<PacketLoader>(cpu::HostInstructionSet()).load;
  begin_ = end_;
  const uint32_t left = rows_.lanes() - begin_;
  if (left == 0) return false;
  count_ = std::clamp(left / RayPacket::kSize, 1U, PacketLoader::kMostPackets);
  end_ += std::min(left, count_ * RayPacket::kSize);
  if (left >= RayPacket::kSize) {
    const size_t stride = rows_.row(1) - rows_.row(0);
    has_rays_ = load(grid_, turns_, rows_.row(0) + begin_, stride, count_, packets_.data());
    return true;
  }
  std::array<uint32_t, size_t{PacketLoader::kRows} * RayPacket::kSize> padded = {};
  for (size_t row = 0; row < PacketLoader::kRows; ++row) {
    std::copy_n(rows_.row(row) + begin_, left, &padded[row * RayPacket::kSize]);
  }
  has_rays_ = load(grid_, turns_, padded.data(), RayPacket::kSize, 1, packets_.data());
  return true;
}

}  // namespace tracejit::geometry
