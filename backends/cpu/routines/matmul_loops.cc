// The general method cuts a block of b into panels, and copies them unless they lie close together.
// A few rows of a then meet each panel in turn, with their part of c in registers.

#include "backends/cpu/routines/matmul_loops.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "backends/cpu/simd/combine.h"
#include "backends/cpu/simd/instruction_set.h"
#include "backends/cpu/simd/vector.h"
#include "ir/base/op.h"
#include "ir/base/primitives.h"
#include "ir/base/type.h"

namespace tracejit::cpu::routines {
namespace {

constexpr size_t kDepth = MatmulLoops::kDepth;
constexpr size_t kPackedRows = MatmulLoops::kPackedRows;
// The vectors across most panels, and across the widest. Their totals take three quarters of the
// registers.
constexpr size_t kPanelVectors = kTarget == InstructionSet::kAvx512 ? 4 : 2;
constexpr size_t kMostPanelVectors = kTarget == InstructionSet::kAvx512 ? 4 : 3;
constexpr size_t kBlockBytes = kTarget == InstructionSet::kAvx512 ? 1024 : 512;
// Shorter sums end before a prefetch of their results would.
constexpr size_t kPrefetchedDepth = 64;
// They make one tile, which reads b once.
constexpr size_t kFewRows = 4;
// So much of a matrix stays in the first-level cache as it is.
constexpr size_t kNearBytes = size_t{32} << 10;

// The vectors across the next panel, of those that are `left`. One never remains alone.
constexpr size_t NextPanelVectors(size_t left) {
  if (left <= kMostPanelVectors) return left;
  return std::min(left - 2, kPanelVectors);
}

constexpr size_t TileRows(size_t vectors) {
  return vectors == 1 ? 8 : vectors <= kPanelVectors ? 6 : 4;
}

template <typename T>
struct Matrix {
  T& operator()(size_t i, size_t j) const { return data[i * row + j * column]; }
  Matrix From(size_t i, size_t j) const { return {&(*this)(i, j), row, column}; }

  T* data;
  size_t row;
  size_t column;
};

// Fetches memory that is needed next into the second-level cache, a little for each tile.
class Lookahead {
 public:
  Lookahead() = default;
  Lookahead(const void* first, size_t bytes, size_t tiles)
      : next_(reinterpret_cast<uintptr_t>(first)), lines_(bytes / kLine / tiles + 1) {}

  void Advance() {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside of any object.
    for (size_t i = 0; i < lines_; ++i, next_ += kLine)
      __builtin_prefetch(reinterpret_cast<void*>(next_), 0, 2);
  }

 private:
  static constexpr size_t kLine = 64;

  uintptr_t next_ = 0;
  size_t lines_ = 0;
};
using Lookaheads = std::array<Lookahead, 2>;

template <typename T>
struct Methods {
  using In = Matrix<const T>;
  using Out = Matrix<T>;
  static constexpr size_t kLanes = kVectorBytes / sizeof(T);
  static constexpr size_t kBlock = kBlockBytes / sizeof(T);
  using V = Vector<T, kLanes>;

  // Subtracting zero changes no value, where adding it would change a negative zero.
  static V Broadcast(T value) { return value - V{}; }

  static T AddProduct(T total, T a, T b) { return AddTo(total, Combine<ReduceOp::kMul>(a, b)); }

  static T AddTo(T total, T term) { return Combine<ReduceOp::kAdd>(total, term); }

  template <typename Body>
  static void ForEachProduct(const Product& p, Body body) {
    for (size_t i = 0; i < p.count; ++i) {
      const auto open = [i]<typename E>(E* data, const Strides& strides) {
        return Matrix<E>{data + i * strides.batch, strides.row, strides.column};
      };
      body(open(static_cast<const T*>(p.a), p.a_strides),
           open(static_cast<const T*>(p.b), p.b_strides), open(static_cast<T*>(p.c), p.c_strides));
    }
  }

  // Some columns of b. If they do not fill the last vector, it overlaps the one before it.
  struct Panel {
    size_t first = 0;
    size_t columns = 0;
    size_t vectors = 0;
    const T* data = nullptr;
    size_t row = 0;   // The distance between its rows.
    size_t last = 0;  // Where the last vector is in a row.
  };

  static size_t LastVector(size_t columns) { return std::max(columns, kLanes) - kLanes; }

  // What lands right of the columns is arbitrary, since its products are dropped.
  static void Pack(In b, size_t depth, const Panel& panel, T* target) {
    const size_t width = panel.row;
    const size_t last = LastVector(panel.columns);
    size_t k = 0;
    // A vector may run over into later rows, but not past the last.
    for (; b.column == 1 && k < depth && (depth - 1 - k) * b.row + panel.columns >= kLanes; ++k) {
      for (size_t j = 0; j < width; j += kLanes)
        StoreVector(target + k * width + j, LoadVector<kLanes>(&b(k, std::min(j, last))));
    }
    if (panel.columns < kLanes) {
      for (size_t l = k; l < depth; ++l) StoreVector(target + l * width, V{});
    }
    // Squares keep both sides of a transposition in the cache.
    constexpr size_t kSide = 16;
    for (; k < depth; k += kSide) {
      const size_t end = std::min(k + kSide, depth);
      for (size_t j = 0; j < (panel.columns < kLanes ? panel.columns : width); ++j) {
        const size_t column = j < panel.last ? j : j - panel.last + last;
#pragma GCC unroll 4
        for (size_t l = k; l < end; ++l) target[l * width + j] = b(l, column);
      }
    }
  }

  static void CopyRow(const T* source, T* target, size_t count) {
    if (count < kLanes) return void(std::copy_n(source, count, target));
    for (size_t j = 0; j < count; j += kLanes) {
      const size_t at = std::min(j, count - kLanes);
      StoreVector(target + at, LoadVector<kLanes>(source + at));
    }
  }

  template <size_t kVectors>
  static void WriteRow(V (&totals)[kVectors], T* target, size_t columns, bool add) {
    if (kVectors == 1 && columns < kLanes) {
      T results[kLanes];
      StoreVector(results, totals[0]);
#pragma GCC unroll 16
      for (size_t j = 0; j + 1 < kLanes && j < columns; ++j)
        target[j] = add ? AddTo(target[j], results[j]) : results[j];
      return;
    }
    const auto at = [&](size_t v) {
      return target + (v + 1 < kVectors ? v * kLanes : columns - kLanes);
    };
    if (add) {
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v) totals[v] += LoadVector<kLanes>(at(v));
    }
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) StoreVector(at(v), totals[v]);
  }

  // Sets `m` rows of c, or adds to them, for one panel.
  template <size_t kVectors>
  [[gnu::noinline, gnu::flatten]] static void Tiles(const In& all_a, const Panel& b,
                                                    const Out& all_c, size_t m, size_t depth,
                                                    bool add, Lookaheads& ahead) {
    constexpr size_t kTileRows = TileRows(kVectors);
    const In a = all_a;
    const Out c = all_c.From(0, b.first);
    const Panel panel = b;
    for (size_t first = 0; first < m; first += kTileRows) {
      const size_t rows = std::min(kTileRows, m - first);
      const T* a_rows[kTileRows];
      V totals[kTileRows][kVectors];
#pragma GCC unroll 8
      for (size_t i = 0; i < kTileRows; ++i) {
        // Missing rows repeat the last one, and are then dropped.
        const size_t row = first + std::min(i, rows - 1);
        a_rows[i] = &a(row, 0);
#pragma GCC unroll 4
        for (size_t v = 0; v < kVectors; ++v) totals[i][v] = V{};
        if (depth < kPrefetchedDepth) continue;
#pragma GCC unroll 4
        for (size_t v = 0; v < kVectors; ++v)
          __builtin_prefetch(c.data + row * c.row + v * kLanes, 1, 2);
      }
      for (Lookahead& each : ahead) each.Advance();
      const T* terms = panel.data;
#pragma GCC unroll 2
      for (size_t k = 0; k < depth; ++k, terms += panel.row) {
        V factors[kVectors];
#pragma GCC unroll 4
        for (size_t v = 0; v < kVectors; ++v)
          factors[v] = LoadVector<kLanes>(terms + (v + 1 < kVectors ? v * kLanes : panel.last));
#pragma GCC unroll 8
        for (size_t i = 0; i < kTileRows; ++i) {
          const V factor = Broadcast(a_rows[i][k * a.column]);
#pragma GCC unroll 4
          for (size_t v = 0; v < kVectors; ++v)
            totals[i][v] = MultiplyAdd(factor, factors[v], totals[i][v]);
        }
      }
#pragma GCC unroll 8
      for (size_t i = 0; i < kTileRows; ++i) {
        if (i < rows) WriteRow(totals[i], c.data + (first + i) * c.row, panel.columns, add);
      }
    }
  }

  static void Multiply(const In& a, const Panel& b, const Out& c, size_t m, size_t depth, bool add,
                       Lookaheads& ahead) {
    switch (b.vectors) {
      case 1: return Tiles<1>(a, b, c, m, depth, add, ahead);
      case 2: return Tiles<2>(a, b, c, m, depth, add, ahead);
      case 3: return Tiles<3>(a, b, c, m, depth, add, ahead);
      default: return Tiles<kMostPanelVectors>(a, b, c, m, depth, add, ahead);
    }
  }

  using Panels = std::array<Panel, kBlock / kLanes / 2>;

  // Gives their number.
  static size_t MakePanels(In b, const Product& p, size_t depth, T* scratch, Panels& panels) {
    const size_t n = p.n;
    const bool is_near = b.column == 1 && n >= kLanes &&
                         (p.m <= kFewRows || b.row * depth * sizeof(T) <= kNearBytes);
    const Block block = {b.data, depth, n};
    const bool is_packed = !is_near && std::exchange(*p.packed, block) == block;
    size_t count = 0;
    for (size_t j = 0; j < n; j += panels[count++].columns) {
      const size_t vectors = NextPanelVectors((n - j + kLanes - 1) / kLanes);
      const size_t columns = std::min(vectors * kLanes, n - j);
      if (is_near) {
        panels[count] = {j, columns, vectors, &b(0, j), b.row, LastVector(columns)};
        continue;
      }
      T* copy = scratch + j * depth;
      panels[count] = {j, columns, vectors, copy, vectors * kLanes, (vectors - 1) * kLanes};
      if (!is_packed) Pack(b.From(0, j), depth, panels[count], copy);
    }
    return count;
  }

  [[gnu::flatten]] static void General(const Product& p, void* scratch) {
    T* packed = static_cast<T*>(scratch) + std::min(p.k, kDepth) * kBlock;
    Panels panels;
    ForEachProduct(p, [&](In a, In b, Out c) {
      for (size_t k = 0; k < p.k; k += kDepth) {
        const size_t depth = std::min(kDepth, p.k - k);
        const size_t count = MakePanels(b.From(k, 0), p, depth, static_cast<T*>(scratch), panels);
        // The gradient of a weight matrix reads two long arrays once, and would wait for them.
        Lookaheads ahead;
        if (a.row == 1 && a.column == p.m && b.row == p.n && b.column == 1 && p.m > kFewRows) {
          const size_t tiles = count * (p.m / TileRows(kPanelVectors) + 1);
          ahead = {Lookahead(&a(0, k + depth), depth * p.m * sizeof(T), tiles),
                   Lookahead(&b(k + depth, 0), depth * p.n * sizeof(T), tiles)};
        }
        for (size_t i = 0; i < p.m; i += kPackedRows) {
          const size_t rows = std::min(kPackedRows, p.m - i);
          In part = a.From(i, k);
          if (count > 1 && part.column > kPackedRows &&
              part.column * depth * sizeof(T) > kNearBytes) {
            for (size_t l = 0; l < depth; ++l) CopyRow(&part(0, l), packed + l * kPackedRows, rows);
            part = {packed, 1, kPackedRows};
          }
          for (size_t j = 0; j < count; ++j)
            Multiply(part, panels[j], c.From(i, 0), rows, depth, k > 0, ahead);
        }
      }
    });
  }

  template <size_t kColumns>
  static void NarrowBy(const Product& p) {
    ForEachProduct(p, [m = p.m, depth = p.k](In a, In b, Out c) {
      for (size_t i = 0; i < m; ++i) {
        T totals[kColumns] = {};
        for (size_t k = 0; k < depth; ++k) {
#pragma GCC unroll 4
          for (size_t j = 0; j < kColumns; ++j) totals[j] = AddProduct(totals[j], a(i, k), b(k, j));
        }
#pragma GCC unroll 4
        for (size_t j = 0; j < kColumns; ++j) c.data[i * c.row + j] = totals[j];
      }
    });
  }

  [[gnu::flatten]] static void Narrow(const Product& p, void*) {
    switch (p.n) {
      case 1: return NarrowBy<1>(p);
      case 2: return NarrowBy<2>(p);
      case 3: return NarrowBy<3>(p);
      default: return NarrowBy<4>(p);
    }
  }

  static T Dot(const T* a, const T* b, size_t count) {
    constexpr size_t kChains = 4;
    V totals[kChains] = {};
    size_t i = 0;
    const auto add = [&](V& total) {
      total = MultiplyAdd(LoadVector<kLanes>(a + i), LoadVector<kLanes>(b + i), total);
      i += kLanes;
    };
    while (i + kChains * kLanes <= count) {
#pragma GCC unroll 4
      for (V& total : totals) add(total);
    }
    V total = (totals[0] + totals[1]) + (totals[2] + totals[3]);
    while (i + kLanes <= count) add(total);
    T lanes[kLanes];
    StoreVector(lanes, total);
    T rest = 0;
    for (; i < count; ++i) rest = AddProduct(rest, a[i], b[i]);
    return FoldLanes<ReduceOp::kAdd, kLanes>(lanes) + rest;
  }

  [[gnu::flatten]] static void Dots(const Product& p, void*) {
    ForEachProduct(p, [&](In a, In b, Out c) {
      for (size_t i = 0; i < p.m; ++i) c(i, 0) = Dot(&a(i, 0), b.data, p.k);
    });
  }

  // Lane i of the result is the sum of the lanes of `vectors[i]`, in the same order for each.
  template <size_t kCount>
  static V SumEach(V* vectors) {
    if constexpr (kCount == 1) {
      return vectors[0];
    } else {
      constexpr size_t kHalf = kCount / 2;
#pragma GCC unroll 8
      for (size_t i = 0; i < kHalf; ++i) {
        vectors[i] = [&]<size_t... j>(V x, V y, std::index_sequence<j...>) {
          return __builtin_shufflevector(x, y, ((j & kHalf) == 0 ? j : j + kLanes)...) +
                 __builtin_shufflevector(x, y,
                                         ((j & kHalf) == 0 ? j + kHalf : j - kHalf + kLanes)...);
        }(vectors[i], vectors[i + kHalf], std::make_index_sequence<kLanes>());
      }
      return SumEach<kHalf>(vectors);
    }
  }

  // The dot products of `terms` with the first kLanes of the `m` rows of a, or with all.
  static V DotRows(In a, size_t m, const T* terms, size_t depth) {
    V totals[kLanes];
    // The first vector has what is left over, in its first lanes.
    const size_t rest = (depth - 1) % kLanes + 1;
    const auto is_kept = [&]<size_t... j>(std::index_sequence<j...>) {
      return V{T(j)...} < T(rest);
    }(std::make_index_sequence<kLanes>());
    const auto row = [&](size_t i) { return &a(std::min(i, m - 1), 0); };
#pragma GCC unroll 16
    for (size_t i = 0; i < kLanes; ++i)
      totals[i] = is_kept ? LoadVector<kLanes>(row(i)) * LoadVector<kLanes>(terms) : V{};
    for (size_t k = rest; k < depth; k += kLanes) {
      const V factor = LoadVector<kLanes>(terms + k);
#pragma GCC unroll 16
      for (size_t i = 0; i < kLanes; ++i)
        totals[i] = MultiplyAdd(LoadVector<kLanes>(row(i) + k), factor, totals[i]);
    }
    return SumEach<kLanes>(totals);
  }

  [[gnu::flatten]] static void ShortDots(const Product& p, void* scratch) {
    T* columns = static_cast<T*>(scratch);
    ForEachProduct(p, [&](In a, In b, Out c) {
      for (size_t j = 0; j < p.n; ++j) {
        for (size_t k = 0; k < p.k; ++k) columns[j * p.k + k] = b(k, j);
      }
      for (size_t i = 0; i < p.m; i += kLanes) {
        for (size_t j = 0; j < p.n; ++j) {
          const V sums = DotRows(a.From(i, 0), p.m - i, columns + j * p.k, p.k);
#pragma GCC unroll 16
          for (size_t l = 0; l < kLanes; ++l) {
            if (i + l < p.m) c.data[(i + l) * c.row + j] = sums[l];
          }
        }
      }
    });
  }

  // Adds `kCount` rows of b, each times its element of a.
  template <size_t kCount>
  static void AddRows(In a, In b, T* c, size_t n) {
    T factors[kCount];
    for (size_t k = 0; k < kCount; ++k) factors[k] = a(0, k);
#pragma omp simd
    for (size_t j = 0; j < n; ++j) {
      T total = 0;
#pragma GCC unroll 8
      for (size_t k = 0; k < kCount; ++k)
        total = AddProduct(total, factors[k], b.data[k * b.row + j]);
      c[j] += total;
    }
  }

  [[gnu::flatten]] static void Rows(const Product& p, void*) {
    constexpr size_t kGroup = 8;
    ForEachProduct(p, [&](In a, In b, Out c) {
      __builtin_memset(c.data, 0, p.n * sizeof(T));
      size_t k = 0;
      for (; k + kGroup <= p.k; k += kGroup)
        AddRows<kGroup>(a.From(0, k), b.From(k, 0), c.data, p.n);
      for (; k < p.k; ++k) AddRows<1>(a.From(0, k), b.From(k, 0), c.data, p.n);
    });
  }
};

constexpr MatmulLoops kLoops = [] {
  MatmulLoops loops = {.block_bytes = kBlockBytes};
  ForEachConstant<Type, kTypeCount>([&]<Type type>() {
    if constexpr (IsIn(type, kNumbers) && type != Type::kFloat16) {
      using M = Methods<Combined<ReduceOp::kAdd, primitives::Native<type>>>;
      MatmulLoops::Methods& methods = loops.by_type[static_cast<size_t>(type)];
      methods = {.general = &M::General, .narrow = &M::Narrow, .dots = &M::Dots, .rows = &M::Rows};
      if constexpr (M::kLanes <= MatmulLoops::kShortestDot) methods.short_dots = &M::ShortDots;
    }
  });
  return loops;
}();

}  // namespace
}  // namespace tracejit::cpu::routines

namespace tracejit::cpu {

template <>
const routines::MatmulLoops& CompiledTable<routines::MatmulLoops, kTarget>() {
  return routines::kLoops;
}

}  // namespace tracejit::cpu
