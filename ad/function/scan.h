// Loops over whole arrays, differentiable in both modes and to any order.

#ifndef AD_FUNCTION_SCAN_H_
#define AD_FUNCTION_SCAN_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "ad/function/scan_body.h"
#include "ad/tape/value.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

inline constexpr size_t kDefaultScanBudget = size_t{256} << 20;

struct ScanOptions {
  uint32_t length = 0;
  // If there is one, the number of steps: a UInt32 of at most `length`. Rows of the outputs beyond
  // it are arbitrary.
  Var count = {};
  bool is_length_loose = false;  // The count is likely to be far less.
  bool is_reversed = false;
  // The bytes that reverse mode may fill with carries. It keeps at least two for each doubling of
  // the length.
  size_t budget = kDefaultScanBudget;
  // For each output, the width of its array if that ends within the last row. May be empty.
  std::vector<uint32_t> widths = {};
  std::string progress = {};  // The label of a progress bar.
};

// Gives the last carries, and then an array for each output. Step i gets row i of each of `xs`,
// with zeros beyond the array's end, and gives row i of each output.
std::vector<Value> Scan(const ScanBody& body, absl::Span<const Value> initial,
                        absl::Span<const Value> xs, const ScanOptions& options);

// Whether a derivative can reach a result of a body without rows.
bool HasDerivative(const ScanBody& body, absl::Span<const Value> initial);

// Runs a body without rows or outputs for as long as carry number `condition` is true. Gives the
// last carries without their derivatives, and then the number of steps.
std::vector<Var> RunWhile(const ScanBody& body, absl::Span<const Value> initial, uint32_t condition,
                          const ScanOptions& options);

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_SCAN_H_
