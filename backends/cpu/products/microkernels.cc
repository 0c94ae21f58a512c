// A block of rows keeps its sums in twelve registers. For each k it loads one row of b, and
// broadcasts an element of a for each of its own.

#include "backends/cpu/products/microkernels.h"

#include <cstddef>
#include <cstdint>

#include "backends/cpu/simd/instruction_set.h"
#include "backends/cpu/simd/vector.h"

namespace tracejit::cpu {
namespace {

constexpr size_t kLanes = kVectorBytes / sizeof(float);
constexpr size_t kVectors = Row::kSize / kLanes;
constexpr size_t kBlockRows = 12 / kVectors;
using V = Vector<float, kLanes>;
using Words = Vector<int32_t, kLanes>;

enum class Mode : uint8_t { kMultiply, kResume, kAdd };

V Fused(V a, V b, V c) {
  if constexpr (kTarget == InstructionSet::kBaseline) {
    for (size_t i = 0; i < kLanes; ++i) c[i] = __builtin_fmaf(a[i], b[i], c[i]);
    return c;
  } else {
    return MultiplyAdd(a, b, c);
  }
}

template <Mode kMode, size_t kRows>
[[gnu::noinline, gnu::flatten]] void Block(const RowProduct& p, const float* a, float* c,
                                           size_t step) {
  V sums[kRows][kVectors];
#pragma GCC unroll 12
  for (size_t i = 0; i < kRows * kVectors; ++i) {
    const float* start = c + i / kVectors * step + i % kVectors * kLanes;
    sums[i / kVectors][i % kVectors] = kMode == Mode::kResume ? LoadVector<kLanes>(start) : V{};
  }
  const size_t row_step = p.row_step;
  const size_t depth_step = p.depth_step;
  for (const Row *b = p.b, *end = b + p.depth; b != end; ++b, a += depth_step) {
#pragma GCC unroll 12
    for (size_t i = 0; i < kRows; ++i) {
      // Subtracting zero changes no value, where adding it would change a negative zero.
      const V factor = a[i * row_step] - V{};
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v) {
        sums[i][v] = Fused(factor, LoadVector<kLanes>(b->at + v * kLanes), sums[i][v]);
      }
    }
  }
#pragma GCC unroll 12
  for (size_t i = 0; i < kRows * kVectors; ++i) {
    float* target = c + i / kVectors * step + i % kVectors * kLanes;
    const V sum = sums[i / kVectors][i % kVectors];
    StoreVector(target, kMode == Mode::kAdd ? LoadVector<kLanes>(target) + sum : sum);
  }
}

template <Mode kMode, size_t kRows = kBlockRows - 1>
void LastBlock(const RowProduct& p, size_t rows, const float* a, float* c, size_t step) {
  if constexpr (kRows > 0) {
    rows == kRows ? Block<kMode, kRows>(p, a, c, step)
                  : LastBlock<kMode, kRows - 1>(p, rows, a, c, step);
  }
}

template <Mode kMode>
[[gnu::flatten]] void Blocks(const RowProduct& p, float* c, size_t step) {
  size_t i = 0;
  for (; i + kBlockRows <= p.rows; i += kBlockRows) {
    Block<kMode, kBlockRows>(p, p.a + i * p.row_step, c + i * step, step);
  }
  if (i < p.rows) LastBlock<kMode>(p, p.rows - i, p.a + i * p.row_step, c + i * step, step);
}

template <Mode kMode>
[[gnu::flatten]] void IntoRows(const RowProduct& p, Row* c) {
  Blocks<kMode>(p, c->at, Row::kSize);
}

// In squares of four, two of them side by side.
[[gnu::flatten]] void Transpose(const Row* rows, size_t count, Row* target) {
  using Quad = Vector<float, 4>;
  using Pair = Vector<float, 8>;
  for (size_t first = 0; first < Row::kSize; first += 8) {
    for (size_t lane = 0; lane < Row::kSize; lane += 4) {
      const auto load = [&](size_t i) {
        return first + i < count ? LoadVector<4>(rows[first + i].at + lane) : Quad{};
      };
      Pair r[4];
#pragma GCC unroll 4
      for (size_t i = 0; i < 4; ++i) {
        r[i] = __builtin_shufflevector(load(i), load(i + 4), 0, 1, 2, 3, 4, 5, 6, 7);
      }
      const Pair halves[4] = {__builtin_shufflevector(r[0], r[1], 0, 8, 1, 9, 4, 12, 5, 13),
                              __builtin_shufflevector(r[2], r[3], 0, 8, 1, 9, 4, 12, 5, 13),
                              __builtin_shufflevector(r[0], r[1], 2, 10, 3, 11, 6, 14, 7, 15),
                              __builtin_shufflevector(r[2], r[3], 2, 10, 3, 11, 6, 14, 7, 15)};
#pragma GCC unroll 2
      for (size_t i = 0; i < 4; i += 2) {
        const Pair even =
            __builtin_shufflevector(halves[i], halves[i + 1], 0, 1, 8, 9, 4, 5, 12, 13);
        const Pair odd =
            __builtin_shufflevector(halves[i], halves[i + 1], 2, 3, 10, 11, 6, 7, 14, 15);
        __builtin_memcpy(target[lane + i].at + first, &even, sizeof(even));
        __builtin_memcpy(target[lane + i + 1].at + first, &odd, sizeof(odd));
      }
    }
  }
}

[[gnu::flatten]] void Select(const Row* source, size_t count, uint32_t lanes, bool keeps_others,
                             Row* target) {
  for (size_t first = 0; first < Row::kSize; first += kLanes) {
    Words mask = {};
    for (size_t i = 0; i < kLanes; ++i) mask[i] = static_cast<int32_t>(lanes >> (first + i) & 1);
    for (size_t i = 0; i < count; ++i) {
      const V others = keeps_others ? LoadVector<kLanes>(target[i].at + first) : V{};
      StoreVector(target[i].at + first,
                  mask != 0 ? LoadVector<kLanes>(source[i].at + first) : others);
    }
  }
}

[[gnu::flatten]] bool AllFinite(const Row* rows, size_t count) {
  constexpr int32_t kExponent = 0x7f800000;
  Words found = {};
  for (size_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
    for (size_t first = 0; first < Row::kSize; first += kLanes) {
      const auto bits = reinterpret_cast<Words>(LoadVector<kLanes>(rows[i].at + first));
      found |= (bits & kExponent) == kExponent;
    }
  }
  int32_t any = 0;
  for (size_t i = 0; i < kLanes; ++i) any |= found[i];
  return any == 0;
}

[[gnu::flatten]] void Widen(const Half* source, size_t step, size_t lines, size_t length,
                            float* target) {
  for (size_t line = 0; line < lines; ++line, source += step, target += length) {
    size_t i = 0;
#ifdef __F16C__
    for (; i + 8 <= length; i += 8) {
      StoreVector(target + i,
                  _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(source + i))));
    }
    for (; i < length; ++i) target[i] = _cvtsh_ss(static_cast<uint16_t>(source[i]));
#endif
    for (; i < length; ++i) target[i] = HalfToFloat(source[i]);
  }
}

constexpr Microkernels kMicrokernels = {.multiply = &IntoRows<Mode::kMultiply>,
                                        .resume = &IntoRows<Mode::kResume>,
                                        .add = &Blocks<Mode::kAdd>,
                                        .transpose = &Transpose,
                                        .select = &Select,
                                        .all_finite = &AllFinite,
                                        .widen = &Widen};

}  // namespace

template <>
const Microkernels& CompiledTable<Microkernels, kTarget>() {
  return kMicrokernels;
}

}  // namespace tracejit::cpu
