// The register-blocked loops of products. They give the same bits with every instruction set.

#ifndef BACKENDS_CPU_PRODUCTS_MICROKERNELS_H_
#define BACKENDS_CPU_PRODUCTS_MICROKERNELS_H_

#include <cstddef>
#include <cstdint>

#include "ir/base/half.h"

namespace tracejit::cpu {

// An element of a vector, for each lane of a tile. Transposed, it is 16 elements of one lane.
struct alignas(64) Row {
  static constexpr uint32_t kSize = 16;

  float at[kSize];
};

// c[i] = fma(a(i, k), b[k], c[i]) for each k in turn. Both products are of this form.
struct RowProduct {
  const float* a;
  size_t row_step;
  size_t depth_step;
  size_t rows;
  size_t depth;
  const Row* b;
};

struct Microkernels {
  // Start with zeros, and with what `c` holds.
  void (*multiply)(const RowProduct& product, Row* c);
  void (*resume)(const RowProduct& product, Row* c);
  // Starts with zeros, and adds row i of the results to the 16 floats at `c + i * step`.
  void (*add)(const RowProduct& product, float* c, size_t step);

  // Transposes `count` rows, and zeros in place of further ones, into 16 rows.
  void (*transpose)(const Row* rows, size_t count, Row* target);
  // Sets the lanes of `lanes` to those of `source`. The others become zero, or else stay.
  void (*select)(const Row* source, size_t count, uint32_t lanes, bool keeps_others, Row* target);
  bool (*all_finite)(const Row* rows, size_t count);
  // Converts `lines` runs of `length` elements, which are `step` apart, into consecutive ones.
  void (*widen)(const Half* source, size_t step, size_t lines, size_t length, float* target);
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_PRODUCTS_MICROKERNELS_H_
