// A small path tracer: spheres with virtual materials, under a sky.
//
// `Float` is tracejit::Float, with a path in each lane of one kernel, or a plain float.

#ifndef EXAMPLES_CPP_PATH_TRACER_H_
#define EXAMPLES_CPP_PATH_TRACER_H_

#include <tracejit/tracejit.h>

#include <cstdint>
#include <limits>
#include <memory>
#include <numbers>
#include <utility>
#include <vector>

namespace example {

namespace tj = tracejit;

template <typename Float>
using Vector = tj::Array<Float, 3>;

template <typename Float>
struct Bounce {
  Vector<Float> direction;
  Vector<Float> weight;
  TRACEJIT_STRUCT(direction, weight)
};

template <typename Float>
class Material {
 public:
  explicit Material(Vector<Float> tint) : color(std::move(tint)) {}
  virtual ~Material() = default;

  // Continues a path that arrives along `direction`. `noise` is uniform in the unit square.
  virtual Bounce<Float> sample(const Vector<Float>& direction, const Vector<Float>& normal,
                               const tj::Array<Float, 2>& noise) const = 0;
  TRACEJIT_METHODS(sample)

  Vector<Float> color;
};

template <typename Float>
class Diffuse : public Material<Float> {
 public:
  using Material<Float>::Material;

  // The normal plus a uniform unit vector is distributed as the cosine.
  Bounce<Float> sample(const Vector<Float>& /*direction*/, const Vector<Float>& normal,
                       const tj::Array<Float, 2>& noise) const override {
    const Float z = 1 - 2 * noise.x();
    const Float radius = tj::safe_sqrt(1 - z * z);
    const auto [sine, cosine] = tj::sincos(2 * std::numbers::pi_v<float> * noise.y());
    return {tj::normalize(normal + 0.999F * Vector<Float>(radius * cosine, radius * sine, z)),
            this->color};
  }
};

template <typename Float>
class Metal : public Material<Float> {
 public:
  using Material<Float>::Material;

  // A mirror, which turns white at grazing angles.
  Bounce<Float> sample(const Vector<Float>& direction, const Vector<Float>& normal,
                       const tj::Array<Float, 2>& /*noise*/) const override {
    const Float cosine = -tj::dot(direction, normal);
    return {direction + 2 * cosine * normal, tj::lerp(this->color, 1, tj::pow(1 - cosine, 5))};
  }
};

template <typename Float>
class Scene {
 public:
  using UInt32 = tj::uint32_array_t<Float>;
  using Bool = tj::mask_t<Float>;
  using MaterialPtr = tj::pointer_t<Float, const Material<Float>>;

  static constexpr uint32_t kBounces = 5;

  // The materials of the floor, and of the left and the right ball.
  explicit Scene(tj::buffer_t<MaterialPtr> materials) : materials_(std::move(materials)) {}

  // The light along one random path through `pixel`, of an image of `size` by `size`.
  Vector<Float> radiance(const UInt32& pixel, uint32_t size, tj::Pcg32<Float> generator) const {
    const Float x = Float(pixel % size) + generator.next_float32();
    const Float y = Float(pixel / size) + generator.next_float32();
    const auto width = static_cast<float>(size);
    Path start{
        .origin = {0, 0.8F, 4},
        .direction = tj::normalize(Vector<Float>(x / width - 0.5F, 0.45F - y / width, -1.5F)),
        .generator = std::move(generator)};
    return tj::while_loop(
               std::move(start),
               [](const Path& path) { return path.active && path.depth < kBounces; },
               [&](Path& path) { extend(path); })
        .light;
  }

 private:
  struct Sphere {
    Vector<float> center;
    float radius;
  };
  static inline const Sphere kSpheres[] = {
      {{0, -50, 0}, 50}, {{-0.65F, 0.6F, 0}, 0.6F}, {{0.65F, 0.6F, 0}, 0.6F}};

  struct Path {
    Vector<Float> origin;
    Vector<Float> direction;
    tj::Pcg32<Float> generator;
    Vector<Float> throughput = 1;
    Vector<Float> light = 0;
    UInt32 depth = 0;
    Bool active = true;
    TRACEJIT_STRUCT(origin, direction, generator, throughput, light, depth, active)
  };

  struct Hit {
    Float t = std::numeric_limits<float>::infinity();
    Vector<Float> center;
    UInt32 sphere = 0;
    TRACEJIT_STRUCT(t, center, sphere)
  };

  static Hit intersect(const Vector<Float>& origin, const Vector<Float>& direction) {
    Hit nearest;
    for (uint32_t i = 0; i < std::size(kSpheres); ++i) {
      const Vector<Float> offset = origin - kSpheres[i].center;
      const Float along = tj::dot(offset, direction);
      const Float discriminant =
          along * along - tj::squared_norm(offset) + tj::square(kSpheres[i].radius);
      const Float t = -along - tj::safe_sqrt(discriminant);
      nearest = tj::select(discriminant > 0 && t > 1e-3F && t < nearest.t,
                           Hit{t, kSpheres[i].center, i}, nearest);
    }
    return nearest;
  }

  void extend(Path& path) const {
    const Hit hit = intersect(path.origin, path.direction);
    path.active = tj::isfinite(hit.t);
    path.depth += 1;
    const auto bounce = [&] {
      path.origin += hit.t * path.direction;
      const tj::Array<Float, 2> noise{path.generator.next_float32(), path.generator.next_float32()};
      const MaterialPtr material = tj::gather<MaterialPtr>(materials_, hit.sphere);
      const Bounce<Float> next =
          material->sample(path.direction, tj::normalize(path.origin - hit.center), noise);
      path.direction = next.direction;
      path.throughput *= next.weight;
    };
    const auto escape = [&] {
      const Float height = 0.5F + 0.5F * path.direction.y();
      path.light = path.throughput * tj::lerp(1, Vector<float>(0.6F, 0.7F, 1), height);
    };
    tj::if_stmt(path.active, bounce, escape);
  }

  tj::buffer_t<MaterialPtr> materials_;
};

// The pixels of an image, row by row, each the mean of `samples` paths.
inline tj::Array3f render(const Scene<tj::Float>& scene, uint32_t size, uint32_t samples,
                          uint32_t seed) {
  const size_t paths = size_t{size} * size * samples;
  const tj::UInt32 pixel = tj::arange<tj::UInt32>(static_cast<int64_t>(paths)) / samples;
  // An opaque seed is no part of the kernel, so another seed compiles nothing.
  const tj::PCG32 generator(paths, tj::opaque<tj::UInt64>(uint64_t{seed} << 32));
  return tj::block_sum(scene.radiance(pixel, size, generator), samples) / samples;
}

}  // namespace example

#endif  // EXAMPLES_CPP_PATH_TRACER_H_
