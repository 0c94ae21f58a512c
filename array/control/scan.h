// Loops and checkpoints over whole arrays, whose steps may couple the lanes in any way.
//
// The function is traced on placeholders, which cannot be read. It gets copies of the carry. If it
// changes an array from outside, or widens a carry of one element, it is traced again with that as
// part of the carry. An exception undoes everything.

#ifndef ARRAY_CONTROL_SCAN_H_
#define ARRAY_CONTROL_SCAN_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "ad/function/scan_body.h"
#include "array/control/state.h"

namespace tracejit::array {

struct ScanResult {
  Arrays carry;
  Arrays outputs;
};

struct ScanOptions {
  // Of a scan, whose `xs` must agree with it. For Iterate, a bound.
  std::optional<int64_t> length = std::nullopt;
  bool reverse = false;
  std::optional<size_t> memory_budget = std::nullopt;  // In bytes, for reverse mode.
  bool progress = false;
  // Of the carry's arrays and then of the `xs`, for messages.
  std::vector<std::string> names = {};
};

using ScanFunction = absl::FunctionRef<ScanResult(const Arrays& carry, const Arrays& x)>;

// A tensor among `xs` is taken apart along its first axis, and any other array along its lanes.
// Each output becomes a tensor with a new first axis.
ScanResult Scan(const Arrays& init, const Arrays& xs, ScanFunction function,
                const ScanOptions& options);

// Repeats `step` for as long as the last array of the state, which is one Bool, is true.
Arrays Iterate(const Arrays& state, absl::FunctionRef<Arrays(const Arrays&)> step,
               const ScanOptions& options);

// Traces `map` once, as a step that can be applied to any arrays like `like`. Throws, naming
// `call`, unless it gives such arrays and changes no others.
ad::ScanBody TraceMap(absl::string_view call, const Arrays& like,
                      absl::FunctionRef<Arrays(const Arrays&)> map, std::vector<std::string> names);

// Makes a call on the slots of `arguments`, so that its derivative keeps only their values and
// computes the rest again. `call` returns all arrays that outlive it, whose slots get the results.
void Checkpoint(const Arrays& arguments, absl::FunctionRef<Arrays()> call);

}  // namespace tracejit::array

#endif  // ARRAY_CONTROL_SCAN_H_
