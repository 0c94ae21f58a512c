#include "array/nn/hash_encoding.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

#include "ad/function/access.h"
#include "ad/tape/ops.h"
#include "ir/base/error.h"

namespace tracejit::array {
namespace {

using ad::Value;
using Values = std::vector<Value>;

// Tables trained with other implementations need the same hashes.
constexpr std::array<uint32_t, 7> kAxisFactors = {1,          2654435761, 805459861, 3674653429,
                                                  2097192037, 1434869437, 2165219737};
constexpr uint32_t kRollingFactor = 2531011;
constexpr int64_t kMostSimplexAxes = 64;
constexpr int64_t kMostOutputs = 1 << 12;
constexpr double kLargestScale = 1 << 30;

struct Corner {
  Values vertex;
  Value weight;
};

// `fractions` tell where the point lies in the cell that starts at `first`.
std::vector<Corner> CubeCorners(const Values& first, const Values& fractions) {
  std::vector<Corner> corners = {{first, ad::Like(fractions[0], 1)}};
  for (size_t axis = 0; axis < first.size(); ++axis) {
    const Value next = first[axis] + 1;
    const Value rest = 1 - fractions[axis];
    for (size_t i = 0, count = corners.size(); i < count; ++i) {
      corners.push_back({corners[i].vertex, corners[i].weight * fractions[axis]});
      corners.back().vertex[axis] = next;
      corners[i].weight = corners[i].weight * rest;
    }
  }
  return corners;
}

// The path from the cell's first corner to its last steps along the axes in the order of falling
// fractions. A corner weighs the difference between the fractions of the steps before and after it.
std::vector<Corner> SimplexCorners(const Values& first, const Values& fractions) {
  const size_t axes = first.size();
  Values ranks(axes, ad::Like(first[0], 0));
  for (size_t i = 0; i < axes; ++i) {
    for (size_t j = i + 1; j < axes; ++j) {
      const Value overtakes = fractions[j] > fractions[i];
      ranks[i] = ranks[i] + ad::Cast(overtakes, Type::kUInt32);
      ranks[j] = ranks[j] + ad::Cast(~overtakes, Type::kUInt32);
    }
  }
  std::vector<Corner> corners = {{first, ad::Like(fractions[0], 1)}};
  for (size_t step = 0; step < axes; ++step) {
    Corner next = {corners.back().vertex, fractions[0]};
    for (size_t axis = 0; axis < axes; ++axis) {
      const Value moves = ad::Equal(ranks[axis], static_cast<double>(step));
      next.vertex[axis] = next.vertex[axis] + ad::Cast(moves, Type::kUInt32);
      if (axis != 0) next.weight = ad::Select(moves, fractions[axis], next.weight);
    }
    corners.back().weight = corners.back().weight - next.weight;
    corners.push_back(std::move(next));
  }
  return corners;
}

Value Smoothed(const Value& weight, double smoothing) {
  if (smoothing == 0 || weight.tape() == nullptr) return weight;
  return ad::ReplaceGrad(weight,
                         weight - smoothing / 2 * ad::Apply(Op::kCos, std::numbers::pi * weight));
}

// The last bit can decide a level's resolution. The powers of a factor such as 1.5 are exact, and
// any other is mostly a root of two, which gives whole octaves this way.
double Power(double growth, int64_t level) {
  const auto exponent = static_cast<double>(level);
  const bool is_short = std::fmod(growth, 0x1p-10) == 0;
  return is_short ? std::pow(growth, exponent) : std::exp2(exponent * std::log2(growth));
}

void CheckOptions(const HashEncodingOptions& options) {
  const auto require = [](bool holds, const char* name, auto value, const auto&... wanted) {
    if (holds) return;
    Fail(ErrorKind::kValue, "tracejit: `", name, "` must be ", wanted..., ", but is ", value, ".");
  };
  const auto count = [&](const char* name, int64_t value, int64_t most) {
    require(value >= 1 && value <= most, name, value, "between 1 and ", most);
  };
  count("dimension", options.dimension,
        options.lattice == Lattice::kCubes ? std::ssize(kAxisFactors) : kMostSimplexAxes);
  count("n_features_per_level", options.features, kMostOutputs);
  count("n_levels", options.levels, kMostOutputs / options.features);
  count("hashmap_size", options.table_size, kMaxWidth);
  require(options.base_resolution >= 1, "base_resolution", options.base_resolution, "at least 1");
  require(options.growth > 0, "per_level_scale", options.growth, "positive");
}

}  // namespace

HashEncoding::HashEncoding(const HashEncodingOptions& options) : options_(options) {
  CheckOptions(options);
  const auto features = static_cast<double>(options.features);
  double offset = 0;
  for (int64_t level = 0; level < options.levels; ++level) {
    const double scale = Power(options.growth, level) * options.base_resolution - 1;
    const double resolution = std::ceil(scale) + 1;
    const double vertices = std::pow(resolution, options.dimension);
    const double size = std::min(std::ceil(vertices / features) * features,
                                 static_cast<double>(options.table_size));
    if (!(scale >= 0 && scale <= kLargestScale) || (offset + size) * features > kMaxWidth) {
      Fail(ErrorKind::kValue, "tracejit: level ", level, " would have the resolution ", scale + 1,
           " and end at parameter ", (offset + size) * features, ". The limits are 1 to ",
           kLargestScale, " and ", kMaxWidth, ": use fewer levels.");
    }
    levels_.push_back({scale, static_cast<uint32_t>(resolution), static_cast<uint32_t>(offset),
                       static_cast<uint32_t>(size), vertices <= size});
    offset += size;
  }
}

std::vector<uint32_t> HashEncoding::LevelOffsets() const {
  std::vector<uint32_t> offsets = {0};
  for (const Level& level : levels_) offsets.push_back(level.offset + level.size);
  return offsets;
}

const HashEncoding::Level& HashEncoding::LevelAt(int64_t level) const {
  if (level < 0 || level >= options_.levels) {
    Fail(ErrorKind::kIndex, "tracejit: there is no level ", level, " among ", options_.levels, ".");
  }
  return levels_[level];
}

void HashEncoding::CheckAxes(size_t count) const {
  if (std::cmp_not_equal(count, options_.dimension)) {
    Fail(ErrorKind::kRuntime, "tracejit: the encoding takes ", options_.dimension,
         " coordinates, not ", count, ".");
  }
}

Value HashEncoding::Hash(Vertex vertex) const {
  CheckAxes(vertex.size());
  Value hash = ad::Like(vertex[0], 0);
  for (size_t axis = 0; axis < vertex.size(); ++axis) {
    hash = options_.lattice == Lattice::kCubes ? hash ^ (vertex[axis] * kAxisFactors[axis])
                                               : (hash + vertex[axis]) * kRollingFactor;
  }
  return hash;
}

Value HashEncoding::Index(Vertex vertex, int64_t level, const Value& hash) const {
  CheckAxes(vertex.size());
  const Level& grid = LevelAt(level);
  Value index;
  if (grid.is_dense) {
    index = vertex.back();
    for (size_t axis = vertex.size() - 1; axis-- > 0;)
      index = index * grid.resolution + vertex[axis];
  } else {
    index = hash ? hash : Hash(vertex);
  }
  return (std::has_single_bit(grid.size) ? index & (grid.size - 1) : index % grid.size) +
         grid.offset;
}

Values HashEncoding::Encode(ad::Slot& table, absl::Span<const Value> position, const Var& active,
                            const Indexer& indexer) const {
  CheckAxes(position.size());
  const auto features = static_cast<size_t>(options_.features);
  const Type stored = table.value.type();
  if (table.value.width() != vertex_count() * features) {
    Fail(ErrorKind::kRuntime, "tracejit: the encoding needs ", vertex_count() * features,
         " parameters, not ", table.value.width(), ".");
  }
  const bool is_wide = stored == Type::kFloat64 || position[0].type() == Type::kFloat64;
  const Type type = is_wide ? Type::kFloat64 : Type::kFloat32;

  Values outputs;
  for (int64_t level = 0; level < options_.levels; ++level) {
    Values first;
    Values fractions;
    for (const Value& coordinate : position) {
      const Value x = ad::Cast(coordinate, type);
      const Value scaled = ad::Apply(Op::kFma, x, ad::Like(x, levels_[level].scale),
                                     ad::Like(x, options_.aligns_corners ? 0 : 0.5));
      const Value whole = ad::Apply(Op::kFloor, scaled.var());
      first.push_back(ad::Bitcast(ad::Cast(whole, Type::kInt32), Type::kUInt32));
      fractions.push_back(scaled - whole);
    }
    Values sums(features);
    for (const auto& [vertex, weight] : options_.lattice == Lattice::kCubes
                                            ? CubeCorners(first, fractions)
                                            : SimplexCorners(first, fractions)) {
      const Value index = indexer ? indexer(vertex, level) : Index(vertex, level);
      // An index that is too large stays so, and does not wrap around.
      const Value bounded =
          indexer ? ad::Apply(Op::kMin, index, ad::Like(index, vertex_count())) : index;
      const Values terms =
          ad::GatherNeighbours(table, (bounded * static_cast<double>(features)).var(), features,
                               active, indexer ? ad::Bounds::kChecked : ad::Bounds::kTrusted);
      const Value factor = Smoothed(weight, options_.smoothing);
      for (size_t i = 0; i < features; ++i) {
        const Value term = ad::Cast(terms[i], type);
        sums[i] = sums[i] ? ad::Apply(Op::kFma, factor, term, sums[i]) : factor * term;
      }
    }
    for (const Value& sum : sums) {
      outputs.push_back(ad::Cast(ad::Select(active, sum, ad::Like(sum, 0)), stored));
    }
  }
  return outputs;
}

}  // namespace tracejit::array
