// Random numbers and textures.

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "array/random/pcg32.h"
#include "array/random/philox.h"
#include "array/texture/texture.h"
#include "capi/subjects.h"
#include "capi/table.h"
#include "ir/base/error.h"

namespace tracejit::capi {
namespace {

using array::Pcg32;

constexpr int64_t kMostRounds = 64;

// The values are those of the public enumeration.
enum class Filter : uint8_t { kNearest, kLinear, kCubic };

Arrays Draw(Call, const ArrayType& type, const ArrayRef& state, const ArrayRef& increment,
            bool is_normal, const ArrayRef& active) {
  Pcg32 generator(state->value, increment->value);
  const ad::Value& mask = active->value;
  const ad::Value variate =
      is_normal ? generator.Normal(type.element(), mask) : generator.Uniform(type.element(), mask);
  return MakeFlats({generator.state(), variate});
}

Arrays Philox(Call call, const ArrayType& type, const ArrayRef& key, const ArrayRef& counter,
              int64_t rounds, bool is_normal) {
  if (rounds < 0 || rounds > kMostRounds) {
    Fail(ErrorKind::kValue, call, ": the iterations must be from 0 to ", kMostRounds, ", not ",
         rounds, ".");
  }
  const std::vector<ad::Value> words = ValuesOf({key, counter});
  const array::PhiloxBlock block =
      array::Philox({words.at(0), words.at(1)},
                    {words.at(2), words.at(3), words.at(4), words.at(5)}, static_cast<int>(rounds));
  return MakeFlats(is_normal ? array::NormalsFromBlock(block, type.element())
                             : array::UniformsFromBlock(block, type.element()));
}

array::Texture MakeTexture(const ArrayRef& tensor, int64_t axes, array::WrapMode wrap) {
  if (std::ssize(tensor->shape) != axes + 1) {
    Fail(ErrorKind::kValue, "tracejit::Texture(): the texels have the shape ",
         array::ShapeText(tensor->shape), ", but need ", axes,
         " axes and one more for the channels.");
  }
  return {tensor->entries[0], tensor->shape, wrap, /*srgb=*/false};
}

Arrays Sample(Call, const ArrayRef& tensor, Filter filter, array::WrapMode wrap,
              const ArrayRef& position, const ArrayRef& active, int64_t channels) {
  const std::vector<ad::Value> coordinates = ValuesOf({position});
  const array::Texture texture = MakeTexture(tensor, std::ssize(coordinates), wrap);
  if (tensor->shape.back() != channels) {
    Fail(ErrorKind::kValue, "tracejit::Texture::eval(): the texture has ", tensor->shape.back(),
         " channels, not ", channels, ".");
  }
  const Var& mask = active->value.var();
  if (filter == Filter::kCubic)
    return MakeFlats(texture.Cubic(coordinates, mask, {std::vector<int>()})[0]);
  return MakeFlats(filter == Filter::kLinear ? texture.Linear(coordinates, mask)
                                             : texture.Nearest(coordinates, mask));
}

}  // namespace

void DefineSampling() {
  Define("pcg32_seed", [](Call, const ArrayRef& state, const ArrayRef& sequence) {
    const Pcg32 generator = Pcg32::Seeded(state->value, sequence->value);
    return MakeFlats({generator.state(), generator.increment()});
  });
  Define("pcg32_advance",
         [](Call, const ArrayRef& state, const ArrayRef& increment, const ArrayRef& steps) {
           Pcg32 generator(state->value, increment->value);
           generator.Advance(steps->value);
           return MakeFlat(generator.state());
         });
  Define<Draw>("pcg32_draw");
  Define<Philox>("philox");
  Define("check_texture", [](Call, const ArrayRef& tensor, int64_t axes) {
    MakeTexture(tensor, axes, array::WrapMode::kClamp);
  });
  Define<Sample>("sample_texture");
}

}  // namespace tracejit::capi
