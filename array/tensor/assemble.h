// Builds one array out of several.

#ifndef ARRAY_TENSOR_ASSEMBLE_H_
#define ARRAY_TENSOR_ASSEMBLE_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/tensor/view.h"

namespace tracejit::array {

// An array of `width` elements in which pieces[i] fills places[i]. The places cover it once. There
// is at least one piece, and each has its place's size or width 1.
ad::Value Assemble(uint32_t width, absl::Span<const ad::Value> pieces, std::vector<View> places);

// Joins one or more `parts` of one element type along `axis`. Throws, naming `call`, unless their
// other sizes agree.
Dense Concatenate(absl::string_view call, absl::Span<const Dense> parts, int64_t axis);

}  // namespace tracejit::array

#endif  // ARRAY_TENSOR_ASSEMBLE_H_
