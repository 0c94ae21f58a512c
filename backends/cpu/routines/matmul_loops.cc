// The general method copies a block of b into panels that stay in the second-level cache. A few
// rows of a, which stay in the first level, then meet each panel in turn, with their part of c in
// registers.

#include "backends/cpu/routines/matmul_loops.h"

#include <algorithm>
#include <cstddef>

#include "backends/cpu/simd/combine.h"
#include "backends/cpu/simd/instruction_set.h"
#include "backends/cpu/simd/vector.h"
#include "ir/base/op.h"
#include "ir/base/primitives.h"
#include "ir/base/type.h"

namespace tracejit::cpu::routines {
namespace {

constexpr size_t kRows = MatmulLoops::kRows;
constexpr size_t kDepth = MatmulLoops::kDepth;
constexpr size_t kPackedRows = MatmulLoops::kPackedRows;
// The vectors across a panel. Their totals take three quarters of the registers.
constexpr size_t kPanelVectors = kTarget == InstructionSet::kAvx512 ? 4 : 2;
constexpr size_t kBlockBytes = kTarget == InstructionSet::kAvx512 ? 1024 : 512;
// So much of a transposed a stays in the first-level cache as it is.
constexpr size_t kNearBytes = size_t{32} << 10;

template <typename T>
struct Matrix {
  T& operator()(size_t i, size_t j) const { return data[i * row + j * column]; }
  Matrix From(size_t i, size_t j) const { return {&(*this)(i, j), row, column}; }

  T* data;
  size_t row;
  size_t column;
};

template <typename T>
struct Methods {
  using In = Matrix<const T>;
  using Out = Matrix<T>;
  static constexpr size_t kLanes = kVectorBytes / sizeof(T);
  static constexpr size_t kPanel = kPanelVectors * kLanes;
  static constexpr size_t kBlock = kBlockBytes / sizeof(T);
  using V = Vector<T, kLanes>;

  // Subtracting zero changes no value, where adding it would change a negative zero.
  static V Broadcast(T value) { return value - V{}; }

  static T AddProduct(T total, T a, T b) {
    return Combine<ReduceOp::kAdd>(total, Combine<ReduceOp::kMul>(a, b));
  }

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

  // The vectors across the panel that holds `columns`.
  static size_t VectorsFor(size_t columns) {
    return columns <= kLanes ? 1 : columns <= 2 * kLanes ? 2 : kPanelVectors;
  }

  // What lands right of `columns` is arbitrary, since its products are dropped.
  static void PackPanel(In b, size_t depth, size_t columns, T* panel) {
    const size_t width = VectorsFor(columns) * kLanes;
    size_t k = 0;
    if (b.column == 1) {
      // Whole vectors may run over into later rows, but not past the last.
      for (; k < depth && (depth - 1 - k) * b.row + columns >= width; ++k) {
        for (size_t j = 0; j < width; j += kLanes) {
          StoreVector(panel + k * width + j, LoadVector<kLanes>(b.data + k * b.row + j));
        }
      }
    }
    if (columns != width) {
      for (size_t i = k * width; i < depth * width; i += kLanes) StoreVector(panel + i, V{});
    }
    if (b.column == 1) {
      for (; k < depth; ++k) CopyRow(&b(k, 0), panel + k * width, columns);
      return;
    }
    // Squares keep both sides of a transposition in the cache.
    constexpr size_t kSide = 16;
    for (; k < depth; k += kSide) {
      const size_t last = std::min(k + kSide, depth);
      for (size_t j = 0; j < columns; ++j) {
#pragma GCC unroll 4
        for (size_t l = k; l < last; ++l) panel[l * width + j] = b(l, j);
      }
    }
  }

  static void CopyRow(const T* source, T* target, size_t count) {
    __builtin_memcpy(target, source, count * sizeof(T));
  }

  // Sets c, or adds to it, for up to kRows rows and one panel. A copy of `a` or `c` in the call
  // would wait for the stores of the tile before.
  template <size_t kVectors>
  [[gnu::noinline, gnu::flatten]] static void Tile(const In& a, const T* panel, const Out& c,
                                                   size_t rows, size_t columns, size_t depth,
                                                   bool add) {
    const T* a_rows[kRows];
    V totals[kRows][kVectors];
#pragma GCC unroll 8
    for (size_t i = 0; i < kRows; ++i) {
      // Missing rows repeat the last one, and are then dropped.
      const size_t row = std::min(i, rows - 1);
      a_rows[i] = &a(row, 0);
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v) {
        totals[i][v] = V{};
        __builtin_prefetch(c.data + row * c.row + std::min(v * kLanes, columns), 1, 2);
      }
    }
    const size_t step = a.column;
#pragma GCC unroll 2
    for (size_t k = 0; k < depth; ++k, panel += kVectors * kLanes) {
#pragma GCC unroll 8
      for (size_t i = 0; i < kRows; ++i) {
        const V factor = Broadcast(a_rows[i][k * step]);
#pragma GCC unroll 4
        for (size_t v = 0; v < kVectors; ++v) {
          totals[i][v] = MultiplyAdd(factor, LoadVector<kLanes>(panel + v * kLanes), totals[i][v]);
        }
      }
    }
    if (rows == kRows && columns == kVectors * kLanes) {
      T* const first = c.data;
      const size_t stride = c.row;
#pragma GCC unroll 8
      for (size_t i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
        for (size_t v = 0; v < kVectors; ++v) {
          T* target = first + i * stride + v * kLanes;
          StoreVector(target, add ? LoadVector<kLanes>(target) + totals[i][v] : totals[i][v]);
        }
      }
      return;
    }
    T results[kRows][kVectors * kLanes];
#pragma GCC unroll 8
    for (size_t i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v) StoreVector(&results[i][v * kLanes], totals[i][v]);
    }
    for (size_t i = 0; i < rows; ++i) WriteRow(results[i], c.data + i * c.row, columns, add);
  }

  static void WriteRow(const T* results, T* target, size_t count, bool add) {
    size_t j = 0;
    for (; j + kLanes <= count; j += kLanes) {
      const V result = LoadVector<kLanes>(results + j);
      StoreVector(target + j, add ? LoadVector<kLanes>(target + j) + result : result);
    }
    if (j == count) return;
    if (!add) return CopyRow(results + j, target + j, count - j);
    for (; j < count; ++j) target[j] += results[j];
  }

  // Multiplies `m` rows by all the panels.
  static void Sweep(In a, const T* panels, Out c, size_t m, size_t n, size_t depth, bool add) {
    for (size_t i = 0; i < m; i += kRows) {
      for (size_t j = 0; j < n; j += kPanel) {
        const size_t columns = std::min(kPanel, n - j);
        const size_t vectors = VectorsFor(columns);
        const auto tile = vectors == 1 ? &Tile<1> : vectors == 2 ? &Tile<2> : &Tile<kPanelVectors>;
        tile(a.From(i, 0), panels + j * depth, c.From(i, j), std::min(kRows, m - i), columns, depth,
             add);
      }
    }
  }

  [[gnu::flatten]] static void General(const Product& p, void* scratch) {
    T* panels = static_cast<T*>(scratch);
    T* packed = panels + std::min(p.k, kDepth) * kBlock;
    ForEachProduct(p, [&](In a, In b, Out c) {
      for (size_t k = 0; k < p.k; k += kDepth) {
        const size_t depth = std::min(kDepth, p.k - k);
        for (size_t j = 0; j < p.n && !p.repeats_b; j += kPanel) {
          PackPanel(b.From(k, j), depth, std::min(kPanel, p.n - j), panels + j * depth);
        }
        for (size_t i = 0; i < p.m; i += kPackedRows) {
          const size_t rows = std::min(kPackedRows, p.m - i);
          In part = a.From(i, k);
          if (part.column > kPackedRows && part.column * depth * sizeof(T) > kNearBytes) {
            for (size_t l = 0; l < depth; ++l) CopyRow(&part(0, l), packed + l * kPackedRows, rows);
            part = {packed, 1, kPackedRows};
          }
          Sweep(part, panels, c.From(i, 0), rows, p.n, depth, k > 0);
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
      loops.by_type[static_cast<size_t>(type)] = {&M::General, &M::Narrow, &M::Dots, &M::Rows};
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
