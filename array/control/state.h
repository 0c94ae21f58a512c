// What loops and branches share: their condition, and the arrays that pass through them.

#ifndef ARRAY_CONTROL_STATE_H_
#define ARRAY_CONTROL_STATE_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "ir/registry/var.h"

namespace tracejit::array {

using Arrays = std::vector<ArrayRef>;

// kDefault follows the thread's flags, and is symbolic inside symbolic code.
enum class Mode : uint8_t { kDefault, kSymbolic, kEvaluated };

// The bits of the thread's flags that choose what a statement does by default.
enum class ControlFlag : uint32_t {
  kSymbolicLoops = 1U << 5,
  kCompressLoops = 1U << 7,
  kSymbolicCalls = 1U << 8,
  kSymbolicConditionals = 1U << 11,
};
bool HasControlFlag(ControlFlag flag);
bool IsSymbolic(Mode mode, ControlFlag flag);

class Condition {
 public:
  // Throws, naming `call`, unless `array` is a flat array or a tensor of Bool.
  Condition(absl::string_view call, const Array& array);
  explicit Condition(Var mask, Shape shape = {})
      : mask_(std::move(mask)), shape_(std::move(shape)) {}

  const Var& mask() const { return mask_; }
  Condition WithMask(Var mask) const { return Condition(std::move(mask), shape_); }

  // Whether `leaf` may differ between the lanes. Numbers, arrays of another backend and empty
  // arrays pass through control flow as constants.
  bool Governs(const Array& leaf) const;

  // An array like `like` in new slots, with one of `values` in each. A tensor of one element that
  // has got more lanes takes the condition's shape.
  ArrayRef Assemble(const Array& like, absl::Span<const ad::Value> values) const;

 private:
  Var mask_;
  Shape shape_;
};

std::vector<Array*> LeavesOf(Array& array);
Arrays CopyAll(const Arrays& arrays);

// Whether two arrays of one type hold the very same values.
bool SameValues(Array& a, Array& b);
// Whether a scatter gave one of the leaves its value.
bool WasScatteredTo(Array& array);

// Throws if two versions of the variable `name` differ in type or size. `where` is as below.
void CheckSameType(absl::string_view call, absl::string_view name, absl::string_view where,
                   const Array& a, const Array& b);

// Of two versions of the variable `name`, the one whose shape their mixture has. Throws if they
// differ in type or shape, or in a leaf that `condition` does not govern. `where` ends the sentence
// "x is a Float, but a UInt32 ...".
Array& CommonLayout(absl::string_view call, absl::string_view name, absl::string_view where,
                    const Condition& condition, Array& a, Array& b);

// The width that `lanes` and `value` broadcast to. Throws, naming the variable, if there is none.
uint32_t JoinLanes(absl::string_view call, absl::string_view name, uint32_t lanes,
                   const ad::Value& value);

}  // namespace tracejit::array

#endif  // ARRAY_CONTROL_STATE_H_
