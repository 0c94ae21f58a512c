#include "array/texture/texture.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "ad/function/access.h"
#include "ad/tape/ops.h"
#include "array/core/array.h"
#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/trace/memory.h"
#include "ir/trace/range_check.h"

namespace tracejit::array {
namespace {

using ad::Value;
using Channels = Texture::Channels;
using Weights = std::vector<Value>;

Value Clamp(const Value& x, double low, double high) {
  return ad::Apply(Op::kMin, ad::Apply(Op::kMax, x, ad::Like(x, low)), ad::Like(x, high));
}

// The remainder in [0, period), for negative `x` too.
Value Modulo(const Value& x, uint32_t period) {
  if (std::has_single_bit(period)) return x & (period - 1);
  const Value remainder = x % period;
  return ad::Select(remainder < 0, remainder + period, remainder);
}

// A position in [-2, 3] that looks up what `position` does. Nothing is rounded, so a far position
// keeps all its digits, and its texel's index fits. A NaN stays one, and its index is that of 0.
Value NearTexture(const Value& position, WrapMode mode) {
  // The widest filter reaches two texels, which are at most two widths of the texture.
  if (mode == WrapMode::kClamp) return Clamp(position, -2, 3);
  const double period = mode == WrapMode::kRepeat ? 1 : 2;
  return position - ad::Apply(Op::kTrunc, (Value(position.var()) / period).var()) * period;
}

Value Power(const Value& x, double exponent) {
  return ad::Apply(Op::kExp2, ad::Apply(Op::kLog2, x) * exponent);
}

Value Decode(const Value& texel, Type type, bool srgb) {
  Value x = ad::Cast(texel, type);
  if (IsFloat(texel.type())) return x;
  x = x / 255;
  return srgb ? ad::Select(x <= 0.04045, x / 12.92, Power((x + 0.055) / 1.055, 2.4)) : x;
}

Value Encode(const Value& value, Type type, bool srgb) {
  if (IsFloat(type)) return ad::Cast(value, type);
  Value x = Clamp(ad::Cast(value, Type::kFloat32), 0, 1);
  if (srgb) x = ad::Select(x <= 0.0031308, x * 12.92, 1.055 * Power(x, 1 / 2.4) - 0.055);
  return ad::Cast(x * 255 + 0.5, type);
}

// The four basis functions at `t`, or a derivative of them with respect to t / size.
Weights SplineWeights(const Value& t, size_t order, double size) {
  const Value s = 1 - t;
  if (order == 0) {
    const auto inner = [](const Value& x) { return (0.5 * x - 1) * x * x + 2.0 / 3; };
    const auto outer = [](const Value& x) { return x * x * x * (1.0 / 6); };
    return {outer(s), inner(t), inner(s), outer(t)};
  }
  if (order == 1) {
    const auto inner = [&](const Value& x) { return (1.5 * x - 2) * x * size; };
    const auto outer = [&](const Value& x) { return x * x * (0.5 * size); };
    return {-outer(s), inner(t), -inner(s), outer(t)};
  }
  const double scale = size * size;
  return {s * scale, (3 * t - 2) * scale, (3 * s - 2) * scale, t * scale};
}

// Sums out the fastest axis of `texels`.
std::vector<Channels> Blend(const std::vector<Channels>& texels, const Weights& weights) {
  std::vector<Channels> blended;
  for (size_t first = 0; first < texels.size(); first += weights.size()) {
    Channels& sums = blended.emplace_back();
    for (size_t channel = 0; channel < texels[first].size(); ++channel) {
      Value sum = texels[first][channel] * weights[0];
      for (size_t tap = 1; tap < weights.size(); ++tap) {
        sum = ad::Apply(Op::kFma, texels[first + tap][channel], weights[tap], sum);
      }
      sums.push_back(std::move(sum));
    }
  }
  return blended;
}

Channels Narrow(Channels channels, Type type) {
  for (Value& channel : channels) channel = ad::Cast(channel, type);
  return channels;
}

}  // namespace

Texture::Texture(Ref<ad::Slot> texels, absl::Span<const int64_t> shape, WrapMode wrap_mode,
                 bool srgb)
    : texels_(std::move(texels)), wrap_mode_(wrap_mode), srgb_(srgb) {
  const auto is_valid = [](int64_t size) { return size >= 1 && size <= kMaxSize; };
  if (shape.size() < 2 || shape.size() > 4 || !std::ranges::all_of(shape, is_valid) ||
      ElementCount(shape) != texels_->value.width()) {
    Fail(ErrorKind::kRuntime, "tracejit: ", texels_->value.width(),
         " values do not make a texture of shape ", ShapeText(shape),
         ". Each size must be from 1 to ", kMaxSize, ".");
  }
  channels_ = static_cast<uint32_t>(shape.back());
  sizes_.assign(shape.rbegin() + 1, shape.rend());
}

void Texture::CheckAxes(Position position) const {
  if (position.size() != sizes_.size()) {
    Fail(ErrorKind::kType, "tracejit: a position in this texture has ", axes(),
         " coordinates, not ", position.size(), ".");
  }
}

Value Texture::WrapAxis(const Value& coordinate, int axis) const {
  const uint32_t size = sizes_[axis];
  if (wrap_mode_ == WrapMode::kClamp) return Clamp(coordinate, 0, size - 1);
  if (wrap_mode_ == WrapMode::kRepeat) return Modulo(coordinate, size);
  const Value unfolded = Modulo(coordinate, 2 * size);
  return ad::Apply(Op::kMin, unfolded, (2 * size - 1) - unfolded);
}

std::vector<Value> Texture::Wrap(Position coordinates) const {
  CheckAxes(coordinates);
  std::vector<Value> wrapped;
  wrapped.reserve(coordinates.size());
  for (int axis = 0; axis < axes(); ++axis) wrapped.push_back(WrapAxis(coordinates[axis], axis));
  return wrapped;
}

Texture::Footprint Texture::Gather(Position position, const Var& active, int taps) const {
  CheckAxes(position);
  // Half precision cannot tell the texels of a long axis apart.
  const Type type = position[0].type() == Type::kFloat64 ? Type::kFloat64 : Type::kFloat32;

  Footprint footprint;
  std::vector<Value> offsets;
  uint32_t stride = channels_;
  for (int axis = 0; axis < axes(); stride *= sizes_[axis++]) {
    // An inactive lane may hold a NaN, which must reach neither the result nor a gradient.
    const Value given = ad::Cast(position[axis], type);
    const Value near = NearTexture(ad::Select(active, given, ad::Like(given, 0)), wrap_mode_);
    const Value x = ad::Apply(Op::kFma, near, ad::Like(given, sizes_[axis]),
                              ad::Like(given, taps > 1 ? -0.5 : 0));
    const Value floor = ad::Apply(Op::kFloor, x.var());
    const Value base = ad::Cast(floor, Type::kInt32);
    footprint.fractions.push_back(x - floor);

    std::vector<Value> wider;
    for (int tap = 0; tap < taps; ++tap) {
      const int shift = tap - (taps - 1) / 2;
      const Value step = ad::Cast(WrapAxis(base + shift, axis), Type::kUInt32) * stride;
      if (axis == 0) wider.push_back(step);
      for (const Value& offset : offsets) wider.push_back(offset + step);
    }
    offsets = std::move(wider);
  }

  for (const Value& offset : offsets) {
    Channels& texel = footprint.texels.emplace_back(
        ad::GatherNeighbours(*texels_, offset.var(), channels_, active, ad::Bounds::kTrusted));
    for (uint32_t channel = 0; channel < channels_; ++channel) {
      texel[channel] = Decode(texel[channel], type, IsSrgb(channel));
    }
  }
  return footprint;
}

Channels Texture::Nearest(Position position, const Var& active) const {
  Footprint footprint = Gather(position, active, 1);
  return Narrow(std::move(footprint.texels[0]), position[0].type());
}

Channels Texture::Linear(Position position, const Var& active) const {
  auto [texels, fractions] = Gather(position, active, 2);
  for (const Value& t : fractions) texels = Blend(texels, {1 - t, t});
  return Narrow(std::move(texels[0]), position[0].type());
}

std::vector<Channels> Texture::Corners(Position position, const Var& active) const {
  std::vector<Channels> corners = Gather(position, active, 2).texels;
  for (Channels& corner : corners) corner = Narrow(std::move(corner), position[0].type());
  return corners;
}

std::vector<Channels> Texture::Cubic(Position position, const Var& active,
                                     absl::Span<const std::vector<int>> derivatives) const {
  const Footprint footprint = Gather(position, active, 4);
  std::vector<Channels> results;
  for (const std::vector<int>& along : derivatives) {
    std::vector<Channels> texels = footprint.texels;
    for (int axis = 0; axis < axes(); ++axis) {
      const auto order = static_cast<size_t>(std::ranges::count(along, axis));
      texels = Blend(texels, SplineWeights(footprint.fractions[axis], order, sizes_[axis]));
    }
    results.push_back(Narrow(std::move(texels[0]), position[0].type()));
  }
  return results;
}

void Texture::Write(Position coordinates, absl::Span<const Value> channels,
                    const Var& active) const {
  CheckAxes(coordinates);
  if (channels.size() != channels_) {
    Fail(ErrorKind::kRuntime, "Texture.write(): the texture has ", channels_, " channels, but ",
         channels.size(), " values were given.");
  }
  Var mask = trace::RunningLanes(active);
  Value offset = ad::Like(coordinates[0], 0);
  for (int axis = axes() - 1; axis >= 0; --axis) {
    mask = trace::CheckRange(Access::kScatter, coordinates[axis].var(), sizes_[axis], mask);
    offset = offset * sizes_[axis] + coordinates[axis];
  }
  for (uint32_t channel = 0; channel < channels_; ++channel) {
    ad::Scatter(ReduceOp::kNone, *texels_,
                Encode(channels[channel].var(), texels_->value.type(), IsSrgb(channel)),
                (offset * channels_ + channel).var(), mask, /*disjoint=*/channel > 0);
  }
}

}  // namespace tracejit::array
