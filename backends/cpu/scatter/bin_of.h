// Deals the elements of a target to bins.

#ifndef BACKENDS_CPU_SCATTER_BIN_OF_H_
#define BACKENDS_CPU_SCATTER_BIN_OF_H_

#include <bit>
#include <cstddef>
#include <cstdint>

namespace tracejit::cpu {

// A range of neighbouring elements has one bin, so no cache line of an aligned target has two. A
// hash picks it, so that the busy part of a target, or one that is written with a stride, has many.
class BinOf {
 public:
  static constexpr uint32_t kRangeElements = 256;

  // `bins` is a power of two, and at least 2.
  explicit BinOf(size_t bins) : shift_(32 - std::countr_zero(bins)) {}

  size_t operator()(uint32_t index) const {
    constexpr uint32_t kGoldenRatio = 0x9e3779b9;
    return index / kRangeElements * kGoldenRatio >> shift_;
  }

 private:
  int shift_;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_SCATTER_BIN_OF_H_
