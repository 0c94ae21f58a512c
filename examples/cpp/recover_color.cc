// Recovers the color of a ball from a picture of it, by gradient descent through a path tracer.
// It fails unless the color is found, and plain floats give the picture that the kernel does.

#include <tracejit/tracejit.h>

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <vector>

#include "path_tracer.h"

namespace {

namespace tj = tracejit;
using example::Vector;

constexpr uint32_t kSize = 24;
constexpr uint32_t kSamples = 8;

template <typename Float>
struct Room {
  example::Diffuse<Float> floor{0.6F};
  example::Diffuse<Float> ball{{0.8F, 0.3F, 0.1F}};
  example::Metal<Float> mirror{0.9F};
  example::Scene<Float> scene{tj::buffer_t<typename example::Scene<Float>::MaterialPtr>(
      std::vector<const example::Material<Float>*>{&floor, &ball, &mirror})};
};

// The mean color of the picture for the seed 0, from one path at a time.
Vector<float> PlainMean() {
  const Room<float> room;
  constexpr uint32_t kPaths = kSize * kSize * kSamples;
  Vector<float> total;
  for (uint32_t path = 0; path < kPaths; ++path) {
    const tj::Pcg32<float> generator(1, path, tj::PCG32::kDefaultSequence + path);
    total += room.scene.radiance(path / kSamples, kSize, generator);
  }
  return total / kPaths;
}

}  // namespace

int main() try {
  Room<tj::Float> room;
  const tj::Array3f truth = room.ball.color;

  const tj::Array3f picture = render(room.scene, kSize, kSamples, 0);
  const tj::Array3f mean(tj::mean(picture.x()), tj::mean(picture.y()), tj::mean(picture.z()));
  const float disagreement = tj::item(tj::norm(mean - PlainMean()));
  std::cout << "The kernel and plain floats differ by " << disagreement << ".\n";

  const tj::Array3f target = render(room.scene, kSize, 256, 1);
  tj::eval(target);
  tj::Array3f& color = room.ball.color;
  color = 0.5F;
  for (uint32_t step = 0; step < 40; ++step) {
    tj::make_opaque(color);
    tj::enable_grad(color);
    const tj::Array3f image = render(room.scene, kSize, kSamples, 2 + step);
    tj::backward(tj::mean(tj::squared_norm(image - target)));
    color = tj::clip(tj::detach(color) - 2 * tj::grad(color), 0, 1);
  }
  const float error = tj::item(tj::norm(color - truth));
  std::cout << "The color is " << color << ", which is off by " << error << ".\n";
  return disagreement < 1e-3F && error < 0.03F ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const tj::Error& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
