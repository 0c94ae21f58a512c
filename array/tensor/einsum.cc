#include "array/tensor/einsum.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "ad/tape/ops.h"
#include "array/tensor/matmul.h"
#include "array/tensor/reduce.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"

namespace tracejit::array {
namespace {

// A label is a letter, or a small number for an axis under the ellipsis, counted from its end.
using Labels = std::string;

bool Contains(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels Filter(const Labels& labels, absl::FunctionRef<bool(char)> keep) {
  Labels kept;
  std::ranges::copy_if(labels, std::back_inserter(kept), keep);
  return kept;
}

Labels EllipsisLabels(size_t count) {
  Labels labels;
  for (; count > 0; --count) labels.push_back(static_cast<char>(count));
  return labels;
}

// The letters of one operand, or of the result.
struct Subscript {
  Subscript(absl::string_view call, absl::string_view text) : ellipsis(text.find("...")) {
    letters = ellipsis == text.npos
                  ? Labels(text)
                  : absl::StrCat(text.substr(0, ellipsis), text.substr(ellipsis + 3));
    if (!std::ranges::all_of(letters, absl::ascii_isalpha)) {
      Fail(ErrorKind::kValue, call, ": '", absl::CHexEscape(text),
           "' is no subscript. Use letters, and at most one '...'.");
    }
  }

  bool has_ellipsis() const { return ellipsis != Labels::npos; }
  Labels Expanded(size_t hidden_axes) const {
    return has_ellipsis() ? Labels(letters).insert(ellipsis, EllipsisLabels(hidden_axes)) : letters;
  }

  size_t ellipsis;
  Labels letters;
};

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
};

Equation Parse(absl::string_view call, absl::string_view subscripts,
               absl::Span<const Dense> operands) {
  const std::vector<std::string> sides =
      absl::StrSplit(absl::StrReplaceAll(subscripts, {{" ", ""}}), absl::MaxSplits("->", 1));
  const std::vector<absl::string_view> texts = absl::StrSplit(sides[0], ',');
  if (texts.size() != operands.size()) {
    Fail(ErrorKind::kValue, call, ": there are subscripts for ", texts.size(), " operands, but ",
         operands.size(), " are given.");
  }
  Equation equation;
  Labels letters;
  size_t hidden_axes = 0;
  for (size_t i = 0; i < texts.size(); ++i) {
    const Subscript subscript(call, texts[i]);
    const size_t rank = operands[i].shape.size();
    const size_t named = subscript.letters.size();
    if (subscript.has_ellipsis() ? named > rank : named != rank) {
      Fail(ErrorKind::kValue, call, ": '", texts[i], "' does not name the axes of operand ", i,
           ", whose shape is ", ShapeText(operands[i].shape), ".");
    }
    hidden_axes = std::max(hidden_axes, rank - named);
    letters += subscript.letters;
    equation.inputs.push_back(subscript.Expanded(rank - named));
  }
  if (sides.size() == 1) {
    Labels single = Filter(letters, [&](char c) { return std::ranges::count(letters, c) == 1; });
    std::ranges::sort(single);
    equation.output = EllipsisLabels(hidden_axes) + single;
    return equation;
  }
  const Subscript result(call, sides[1]);
  for (const char letter : result.letters) {
    if (!Contains(letters, letter) || std::ranges::count(result.letters, letter) > 1) {
      Fail(ErrorKind::kValue, call, ": the result's '", Labels(1, letter),
           "' must come once there, and also in an operand.");
    }
  }
  if (hidden_axes != 0 && !result.has_ellipsis()) {
    Fail(ErrorKind::kValue, call,
         ": the operands have axes under '...', so the result needs it too.");
  }
  equation.output = result.Expanded(hidden_axes);
  return equation;
}

// A tensor whose labels differ. It lacks the axes along which it is broadcast.
struct Factor {
  Labels labels;
  ad::Value value;
};

class Contraction {
 public:
  Contraction(absl::string_view call, Equation equation, absl::Span<const Dense> operands)
      : call_(call), output_(std::move(equation.output)) {
    sizes_.fill(1);
    for (size_t i = 0; i < operands.size(); ++i) AddFactor(equation.inputs[i], operands[i]);
  }

  Dense Run() && {
    for (size_t i = 0; i < factors_.size(); ++i) SumOwnAxes(i);
    while (factors_.size() > 1) {
      const auto [i, j] = CheapestPair();
      factors_[i] = Contract(factors_[i], factors_[j], NeededBesides(i, j));
      factors_.erase(factors_.begin() + static_cast<ptrdiff_t>(j));
    }
    return {ShapeFor(output_), Arranged(factors_[0], output_)};
  }

 private:
  int64_t SizeOf(char label) const { return sizes_[static_cast<uint8_t>(label)]; }

  Shape ShapeFor(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(SizeOf(label));
    return shape;
  }

  int64_t Count(const Labels& labels) const { return ElementCount(ShapeFor(labels)); }

  // Takes the diagonal of axes that have the same label.
  void AddFactor(const Labels& labels, const Dense& operand) {
    const Shape strides = View::RowMajor(operand.shape).strides;
    Labels distinct;
    View view;
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      const char label = labels[axis];
      const int64_t size = operand.shape[axis];
      if (size != operand.shape[labels.find(label)] ||
          (size != 1 && SizeOf(label) != 1 && size != SizeOf(label))) {
        Fail(ErrorKind::kValue, call_, ": axis ", axis, " of operand ", factors_.size(),
             " has size ", size, ", but another axis named '",
             absl::ascii_isalpha(label) ? Labels(1, label) : "...", "' has size ", SizeOf(label),
             ".");
      }
      if (size == 1) continue;
      sizes_[static_cast<uint8_t>(label)] = size;
      if (Contains(distinct, label)) {
        view.strides[distinct.find(label)] += strides[axis];
        continue;
      }
      distinct.push_back(label);
      view.shape.push_back(size);
      view.strides.push_back(strides[axis]);
    }
    factors_.push_back({distinct, Read(operand.value, view)});
  }

  // The elements of `factor` with the axes `order`, which has all of its own.
  ad::Value Arranged(const Factor& factor, const Labels& order) const {
    const Shape strides = View::RowMajor(ShapeFor(factor.labels)).strides;
    View view{.shape = ShapeFor(order)};
    for (const char label : order) {
      view.strides.push_back(Contains(factor.labels, label) ? strides[factor.labels.find(label)]
                                                            : 0);
    }
    return Read(factor.value, view);
  }

  // The labels of the result and of the other factors.
  Labels NeededBesides(size_t i, size_t j) const {
    Labels needed = output_;
    for (size_t k = 0; k < factors_.size(); ++k) {
      if (k != i && k != j) needed += factors_[k].labels;
    }
    return needed;
  }

  Factor Summed(const Factor& factor, const Labels& needed) const {
    AxisSet axes = 0;
    for (size_t axis = 0; axis < factor.labels.size(); ++axis) {
      if (!Contains(needed, factor.labels[axis])) axes |= AxisSet{1} << axis;
    }
    if (axes == 0) return factor;
    const ArrayType& type = ArrayType::Flat(factor.value.backend(), true, factor.value.type());
    const ArrayRef tensor = MakeTensor(type.tensor(), ShapeFor(factor.labels), factor.value);
    return {Filter(factor.labels, [&](char c) { return Contains(needed, c); }),
            DenseOf(*Reduce(call_, ReduceOp::kAdd, *tensor, axes)).value};
  }

  void SumOwnAxes(size_t i) { factors_[i] = Summed(factors_[i], NeededBesides(i, i)); }

  std::pair<size_t, size_t> CheapestPair() const {
    std::pair<size_t, size_t> best = {0, 1};
    double least = std::numeric_limits<double>::infinity();
    for (size_t j = 1; j < factors_.size(); ++j) {
      for (size_t i = 0; i < j; ++i) {
        const Labels needed = NeededBesides(i, j);
        const Labels both = factors_[i].labels + factors_[j].labels;
        double count = 1;
        for (size_t k = 0; k < both.size(); ++k) {
          if (both.find(both[k]) == k && Contains(needed, both[k]))
            count *= static_cast<double>(SizeOf(both[k]));
        }
        if (count >= least) continue;
        least = count;
        best = {i, j};
      }
    }
    return best;
  }

  Factor Contract(const Factor& a, const Factor& b, const Labels& needed) const {
    const Labels common = Filter(a.labels, [&](char c) { return Contains(b.labels, c); });
    const Labels batch = Filter(common, [&](char c) { return Contains(needed, c); });
    const Labels summed = Filter(common, [&](char c) { return !Contains(needed, c); });
    const Labels left = Filter(a.labels, [&](char c) { return !Contains(common, c); });
    const Labels right = Filter(b.labels, [&](char c) { return !Contains(common, c); });
    if (summed.empty() || (left.empty() && right.empty())) {
      // In the order of the result where there is a choice, so that no transposition follows.
      const Labels all = a.labels + right;
      const Labels order = summed.empty()
                               ? Filter(output_, [&](char c) { return Contains(all, c); }) +
                                     Filter(all, [&](char c) { return !Contains(output_, c); })
                               : all;
      return Summed({order, Arranged(a, order) * Arranged(b, order)}, needed);
    }
    const auto matrices = [&](const Factor& factor, const Labels& rows, const Labels& columns) {
      return Dense{{Count(batch), Count(rows), Count(columns)},
                   Arranged(factor, batch + rows + columns)};
    };
    const bool transpose_a = a.labels == batch + summed + left;
    const bool transpose_b = b.labels == batch + right + summed && !right.empty();
    return {
        batch + left + right,
        MatrixProduct(call_, transpose_a ? matrices(a, summed, left) : matrices(a, left, summed),
                      transpose_b ? matrices(b, right, summed) : matrices(b, summed, right),
                      transpose_a, transpose_b)
            .value};
  }

  absl::string_view call_;
  Labels output_;
  std::array<int64_t, 128> sizes_ = {};  // By label.
  std::vector<Factor> factors_;
};

}  // namespace

Dense Einsum(absl::string_view call, absl::string_view subscripts,
             absl::Span<const Dense> operands) {
  Equation equation = Parse(call, subscripts, operands);
  const Type type = operands[0].value.type();
  // Masks combine by `and` and `or`, which their counts tell. Float16 is rounded only at the end.
  const Type wide = type == Type::kBool || type == Type::kFloat16 ? Type::kFloat32 : type;
  std::vector<Dense> widened;
  for (const Dense& operand : operands)
    widened.push_back({operand.shape, ad::Cast(operand.value, wide)});
  Dense result = Contraction(call, std::move(equation), widened).Run();
  return {std::move(result.shape), ad::Cast(result.value, type)};
}

Dense Eye(BackendId backend, Type type, int64_t rows, int64_t columns, int64_t diagonal) {
  const uint32_t count = ElementCount({rows, columns});
  if (count == 0 || diagonal <= -rows || diagonal >= columns) {
    return {{rows, columns}, trace::Literal(backend, type, 0, count)};
  }
  const ad::Value lane = trace::Lanes(backend, count);
  const ad::Value row = lane / static_cast<double>(columns);
  const ad::Value column = lane - row * static_cast<double>(columns);
  return {{rows, columns},
          ad::Cast(ad::Equal(row + IndexLiteral(backend, diagonal), column), type)};
}

}  // namespace tracejit::array
