// Multiresolution hash encodings (Mueller, Evans, Schied and Keller, 2022).
//
// Each level lays a grid over [0, 1] along every axis, and has a table with some features for each
// vertex. A table that is too small for all vertices is addressed by a hash. The encoding of a
// point is, level by level, a blend of the features of the vertices around it.

#ifndef ARRAY_NN_HASH_ENCODING_H_
#define ARRAY_NN_HASH_ENCODING_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/types/span.h"
#include "ad/tape/slot.h"
#include "ad/tape/value.h"
#include "ir/registry/var.h"

namespace tracejit::array {

enum class Lattice : uint8_t {
  kCubes,      // Blends the 2^D corners of a cell.
  kSimplices,  // Cuts each cell along its diagonal, and blends the D + 1 corners of a simplex.
};

struct HashEncodingOptions {
  Lattice lattice = Lattice::kCubes;
  int64_t dimension = 0;
  int64_t levels = 0;
  int64_t features = 0;    // Of each vertex.
  int64_t table_size = 0;  // The most vertices that a level stores.
  double base_resolution = 0;
  double growth = 0;  // Of the resolution, from one level to the next.
  // Whether the ends of [0, 1] are vertices, or else the middles of cells.
  bool aligns_corners = false;
  // Each weight w gets this multiple of the derivative of (1 - cos(pi w)) / 2 besides its own.
  double smoothing = 0;
};

class HashEncoding {
 public:
  // A vertex has a UInt32 for each axis.
  using Vertex = absl::Span<const ad::Value>;
  // Gives the UInt32 number of a vertex among those of all levels.
  using Indexer = std::function<ad::Value(Vertex vertex, int64_t level)>;

  explicit HashEncoding(const HashEncodingOptions& options);

  // The number of the first vertex of each level, and then the count of all.
  std::vector<uint32_t> LevelOffsets() const;

  ad::Value Hash(Vertex vertex) const;
  // Whether the level has room for all vertices.
  bool IsDense(int64_t level) const { return LevelAt(level).is_dense; }
  // What an Indexer gives by default. `hash` replaces Hash(vertex) unless it is empty.
  ad::Value Index(Vertex vertex, int64_t level, const ad::Value& hash = {}) const;

  // The features of each level in turn, in the type of `table` and zero in inactive lanes. The
  // results of an `indexer` are range-checked.
  std::vector<ad::Value> Encode(ad::Slot& table, absl::Span<const ad::Value> position,
                                const Var& active, const Indexer& indexer = {}) const;

 private:
  struct Level {
    double scale;  // The cells across [0, 1].
    uint32_t resolution;
    uint32_t offset;
    uint32_t size;
    bool is_dense;
  };

  const Level& LevelAt(int64_t level) const;
  void CheckAxes(size_t count) const;
  uint32_t vertex_count() const { return levels_.back().offset + levels_.back().size; }

  HashEncodingOptions options_;
  std::vector<Level> levels_;
};

}  // namespace tracejit::array

#endif  // ARRAY_NN_HASH_ENCODING_H_
