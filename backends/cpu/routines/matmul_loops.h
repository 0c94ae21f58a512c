// The vector loops of a matrix product. Get them with TableFor<MatmulLoops>().

#ifndef BACKENDS_CPU_ROUTINES_MATMUL_LOOPS_H_
#define BACKENDS_CPU_ROUTINES_MATMUL_LOOPS_H_

#include <array>
#include <cstddef>

#include "ir/base/type.h"

namespace tracejit::cpu::routines {

// The distances, in elements, between the matrices of a batch, their rows and their columns.
struct Strides {
  size_t batch = 0;
  size_t row = 0;
  size_t column = 0;
};

// A part of b, or none.
struct Block {
  bool operator==(const Block& other) const = default;

  const void* first = nullptr;
  size_t rows = 0;
  size_t columns = 0;
};

// `count` products c = a b, where c is m by n with consecutive columns, and the sums have k terms.
struct Product {
  const void* a = nullptr;
  const void* b = nullptr;
  void* c = nullptr;
  Strides a_strides;
  Strides b_strides;
  Strides c_strides;
  size_t count = 0;
  size_t m = 0;
  size_t n = 0;
  size_t k = 0;  // Not zero.
  // What the scratch memory has a copy of. The general method keeps it up to date.
  Block* packed = nullptr;
};

// Within each method, an element of c does not depend on which others are computed with it.
struct MatmulLoops {
  // The general method does best with a multiple of this many rows, and sums this many terms at a
  // time.
  static constexpr size_t kRows = 12;
  static constexpr size_t kDepth = 384;
  // It works on this many rows of a at a time, and copies those of a transposed one.
  static constexpr size_t kPackedRows = 4 * kRows;

  static constexpr size_t kShortestDot = 16;

  using Method = void (*)(const Product& product, void* scratch);

  struct Methods {
    // `n` is at most `block_bytes` long. With d = min(k, kDepth), `scratch` is aligned to 64 and
    // holds d * (block_bytes + kPackedRows * the element's size) bytes.
    Method general = nullptr;
    Method narrow = nullptr;  // `n` is at most 4.
    Method dots = nullptr;    // `n` is 1, and the terms are consecutive in both a and b.
    // `n` is at most 4, `k` at least kShortestDot, and a has consecutive columns. `scratch` has
    // room for b. Null if a vector has more elements than that.
    Method short_dots = nullptr;
    Method rows = nullptr;  // `m` is 1, and b has consecutive columns.
  };

  std::array<Methods, kTypeCount> by_type = {};
  size_t block_bytes = 0;
};

}  // namespace tracejit::cpu::routines

#endif  // BACKENDS_CPU_ROUTINES_MATMUL_LOOPS_H_
