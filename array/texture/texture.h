// Filtered lookups in a grid of texels with one to three axes.
//
// A position is in [0, 1] along each axis, with the texel centers at (i + 0.5) / size. Its first
// coordinate belongs to the axis that is contiguous in memory. Results have the float type of the
// position, are zero in inactive lanes, and are differentiable by texels and by position.

#ifndef ARRAY_TEXTURE_TEXTURE_H_
#define ARRAY_TEXTURE_TEXTURE_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ad/tape/slot.h"
#include "ad/tape/value.h"
#include "ir/base/ref.h"
#include "ir/base/type.h"
#include "ir/registry/var.h"

namespace tracejit::array {

// The values are those of the Python enum.
enum class WrapMode : uint8_t { kRepeat, kClamp, kMirror };

class Texture {
 public:
  // The longest axis. It leaves room for index arithmetic in 32 bits.
  static constexpr int64_t kMaxSize = 1 << 29;

  using Position = absl::Span<const ad::Value>;
  using Channels = std::vector<ad::Value>;

  // `shape` is that of the row-major tensor in `texels`, with the channels last. Texels are floats,
  // or UInt8 values that stand for [0, 1]: in sRGB if `srgb`, apart from each fourth channel.
  Texture(Ref<ad::Slot> texels, absl::Span<const int64_t> shape, WrapMode wrap_mode, bool srgb);

  Channels Nearest(Position position, const Var& active) const;
  Channels Linear(Position position, const Var& active) const;
  // The texels that Linear blends, with the first axis changing fastest.
  std::vector<Channels> Corners(Position position, const Var& active) const;
  // The uniform cubic B-spline over the texels, once for each of `derivatives`. Each lists up to
  // two axes to differentiate along; the empty list gives the value.
  std::vector<Channels> Cubic(Position position, const Var& active,
                              absl::Span<const std::vector<int>> derivatives) const;

  // Int32 texel coordinates, brought into the grid.
  std::vector<ad::Value> Wrap(Position coordinates) const;

  // Stores floats at UInt32 texel coordinates, which are range-checked.
  void Write(Position coordinates, absl::Span<const ad::Value> channels, const Var& active) const;

 private:
  // The texels around a position, and where it lies between the middle two along each axis.
  struct Footprint {
    std::vector<Channels> texels;
    std::vector<ad::Value> fractions;
  };

  Footprint Gather(Position position, const Var& active, int taps) const;
  ad::Value WrapAxis(const ad::Value& coordinate, int axis) const;
  bool IsSrgb(uint32_t channel) const { return srgb_ && channel % 4 != 3; }
  int axes() const { return static_cast<int>(sizes_.size()); }
  void CheckAxes(Position position) const;

  Ref<ad::Slot> texels_;
  std::vector<uint32_t> sizes_;  // In the order of a position's coordinates.
  uint32_t channels_ = 0;
  WrapMode wrap_mode_;
  bool srgb_;
};

}  // namespace tracejit::array

#endif  // ARRAY_TEXTURE_TEXTURE_H_
