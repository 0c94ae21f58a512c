// Moves elements along axes, and extends axes. Each is one gather, by a formula of the lane number.

#ifndef ARRAY_TENSOR_SHIFT_H_
#define ARRAY_TENSOR_SHIFT_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/tensor/filter.h"
#include "array/tensor/view.h"
#include "ir/registry/var.h"

namespace tracejit::array {

struct Shift {
  int64_t axis = 0;
  Var distance;  // An integer of width 1 and of any sign.
};

// Moves each element forwards, and those that pass the end to the start. An axis may come twice.
Dense Roll(absl::string_view call, const Dense& dense, absl::Span<const Shift> shifts);

// What is put before and after one axis. The constants have width 1, and serve Boundary::kZero.
struct Margins {
  int64_t before = 0;
  int64_t after = 0;
  ad::Value constant_before;
  ad::Value constant_after;
};

// `margins` has an entry for each axis. In a corner, the constant of the last axis wins.
Dense Pad(absl::string_view call, const Dense& dense, absl::Span<const Margins> margins,
          Boundary boundary);

// The Boundary for a `mode` of numpy.pad. Throws, naming `call` and the choices, if there is none.
Boundary PaddingNamed(absl::string_view call, absl::string_view mode);

}  // namespace tracejit::array

#endif  // ARRAY_TENSOR_SHIFT_H_
