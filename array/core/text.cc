#include "array/core/text.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "array/core/layout.h"
#include "ir/base/scalar.h"

namespace tracejit::array {
namespace {

constexpr int64_t kEdgeEntries = 3;

class Printer {
 public:
  Printer(const Array& array, Shape shape, int64_t limit)
      : array_(array), shape_(std::move(shape)), limit_(std::max(limit, 2 * kEdgeEntries)) {
    const ArrayType& type = array.type();
    index_.resize(shape_.size());
    const bool lanes_first = type.is_nested() && type.is_jit();
    if (lanes_first) axes_.push_back(shape_.size() - 1);
    // A complex number or a quaternion is printed as one word.
    is_word_ = type.kind() == Kind::kComplex || type.kind() == Kind::kQuaternion;
    for (size_t axis = 0; !is_word_ && axes_.size() < shape_.size(); ++axis) axes_.push_back(axis);
  }

  std::string Run() {
    PrintLevel(0);
    return std::move(text_);
  }

 private:
  void PrintLevel(size_t level) {
    if (level == axes_.size()) return is_word_ ? PrintWord() : PrintElement();
    const bool one_line = level + 1 == axes_.size() && !is_word_;
    const std::string separator = one_line ? ", " : ",\n" + std::string(level + 1, ' ');
    const int64_t size = shape_[axes_[level]];
    text_ += '[';
    for (int64_t i = 0; i < size; ++i) {
      if (i != 0) text_ += separator;
      if (size > limit_ && i == kEdgeEntries) {
        absl::StrAppend(&text_, ".. ", size - 2 * kEdgeEntries, " skipped ..", separator);
        i = size - kEdgeEntries;
      }
      index_[axes_[level]] = i;
      PrintLevel(level + 1);
    }
    text_ += ']';
  }

  Bits Read() const {
    if (array_.type().is_tensor()) {
      int64_t offset = 0;
      for (size_t axis = 0; axis < shape_.size(); ++axis)
        offset = offset * shape_[axis] + index_[axis];
      return ReadElement(array_.storage().value, static_cast<uint32_t>(offset));
    }
    const Array* node = &array_;
    for (size_t axis = 0; node->type().is_nested(); ++axis) {
      node = &(*node)[node->size() == 1 ? 0 : index_[axis]];
    }
    return ReadElement(node->value,
                       node->value.width() == 1 ? 0 : static_cast<uint32_t>(index_.back()));
  }

  void PrintElement() {
    const Type type = array_.type().element();
    const Bits bits = Read();
    if (type == Type::kBool) {
      text_ += bits != 0 ? "True" : "False";
    } else if (IsFloat(type)) {
      absl::StrAppend(&text_, ToDouble(type, bits));
    } else if (IsSignedInt(type)) {
      absl::StrAppend(&text_, ToInt(type, bits));
    } else {
      absl::StrAppend(&text_, bits);
    }
  }

  void PrintWord() {
    static constexpr const char* kComplexUnits[] = {"", "j"};
    static constexpr const char* kQuaternionUnits[] = {"i", "j", "k", ""};
    const size_t start = text_.size();
    for (index_[0] = 0; index_[0] < shape_[0]; ++index_[0]) {
      const double value = ToDouble(array_.type().element(), Read());
      if (value == 0) continue;
      if (text_.size() != start && !(value < 0)) text_ += '+';
      absl::StrAppend(&text_, value,
                      shape_[0] == 2 ? kComplexUnits[index_[0]] : kQuaternionUnits[index_[0]]);
    }
    if (text_.size() == start) text_ += '0';
  }

  const Array& array_;
  Shape shape_;
  int64_t limit_;
  Shape index_;
  absl::InlinedVector<size_t, 4> axes_;  // From the outermost bracket inwards.
  bool is_word_;
  std::string text_;
};

}  // namespace

std::string ToString(const Array& array, int64_t limit) {
  // A copy, which no other thread can change while this one waits for a kernel.
  const ArrayRef copy = Copy(array);
  Shape shape;
  if (!TryShapeOf(*copy, shape)) return "[ragged array]";
  if (copy->type().is_tensor()) CheckStorage(*copy);
  Evaluate(*copy);
  return Printer(*copy, std::move(shape), limit).Run();
}

}  // namespace tracejit::array
