// Filtered lookups in a grid of texels, which are differentiable by the texels and the position.

#ifndef TRACEJIT_TEXTURE_H_
#define TRACEJIT_TEXTURE_H_

#include <tracejit/array.h>
#include <tracejit/detail/call.h>
#include <tracejit/tensor.h>
#include <tracejit/traits.h>
#include <tracejit/tree.h>

#include <cstddef>
#include <cstdint>
#include <utility>

namespace tracejit::inline v0 {

enum class FilterMode : uint8_t { kNearest, kLinear, kCubic };
enum class WrapMode : uint8_t { kRepeat, kClamp, kMirror };

// It has one to three axes, and is a tree. T is a flat array of floats, or a plain float.
template <Floating T, size_t kAxes>
  requires(detail::IsLanes<T> && kAxes >= 1 && kAxes <= 3)
class Texture {
 public:
  using Texels = Tensor<scalar_t<T>, backend_v<T>>;

  // `texels` has one more axis, the last, for the channels.
  explicit Texture(Texels texels, FilterMode filter_mode = FilterMode::kLinear,
                   WrapMode wrap_mode = WrapMode::kClamp)
      : tensor(std::move(texels)), filter(filter_mode), wrap(wrap_mode) {
    detail::Invoke<"check_texture">(tensor, kAxes);
  }

  // All channels at `position`, which is in [0, 1] along each axis. Its first coordinate belongs to
  // the tensor's last axis before the channels. Inactive lanes give zeros.
  template <size_t kChannels>
  Array<T, kChannels> eval(const Array<T, kAxes>& position, const mask_t<T>& active = true) const {
    return detail::Call<Array<T, kChannels>, "sample_texture">(tensor, filter, wrap, position,
                                                               active, kChannels);
  }

  Texels tensor;
  FilterMode filter;
  WrapMode wrap;
  TRACEJIT_STRUCT(tensor, filter, wrap)
};

}  // namespace tracejit::inline v0

#endif  // TRACEJIT_TEXTURE_H_
