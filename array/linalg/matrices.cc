#include "array/linalg/matrices.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "ad/tape/ops.h"
#include "ad/tape/rule.h"
#include "array/core/array.h"
#include "array/tensor/matmul.h"
#include "array/tensor/reduce.h"
#include "array/tensor/view.h"
#include "ir/base/scalar.h"
#include "ir/trace/builder.h"

namespace tracejit::array::linalg {
namespace {

using ad::Value;

Shape ShapeOf(const Layout& layout) {
  return {layout.batch.value_or(1), layout.rows, layout.columns};
}

uint32_t WidthOf(const Layout& layout) { return layout.batch ? ElementCount(ShapeOf(layout)) : 1; }

// Matrices of `layout` with the elements of `like`, unless a value has others.
Matrices Generate(const Matrices& like, const Layout& layout,
                  absl::FunctionRef<Value(int64_t index)> value) {
  std::vector<Value> values(layout.value_count());
  for (int64_t i = 0; i < layout.value_count(); ++i) values[i] = value(i);
  if (std::ranges::none_of(values, &Value::operator bool)) {
    return {layout, like.backend(), like.type()};
  }
  return {layout, std::move(values)};
}

Layout CommonLayout(const Layout& a, const Layout& b) {
  return a.Resized(a.rows == 1 ? b.rows : a.rows, a.columns == 1 ? b.columns : a.columns);
}

// Zip, for a function that takes and gives empty values for zeros.
Matrices ZipSparse(const Matrices& a, const Matrices& b,
                   absl::FunctionRef<Value(const Value&, const Value&)> function) {
  const Layout layout = CommonLayout(a.layout(), b.layout());
  const Matrices x = Repeated(a, layout.rows, layout.columns);
  const Matrices y = Repeated(b, layout.rows, layout.columns);
  return Generate(a, layout, [&](int64_t i) { return function(x.values()[i], y.values()[i]); });
}

// Keeps the entries with low <= column - row <= high.
Matrices Band(const Matrices& a, int64_t low, int64_t high) {
  if (a.is_zero()) return a;
  if (!a.is_packed()) {
    return Generate(a, a.layout(), [&](int64_t i) {
      const int64_t offset = i % a.columns() - i / a.columns();
      return low <= offset && offset <= high ? a.values()[i] : Value();
    });
  }
  if (low > high) return a.Zeros(a.rows(), a.columns());
  // Offsets before the band wrap round to large ones.
  const Value place = Positions(a.backend(), {ShapeOf(a.layout()), {0, -1, 1}, -low});
  const Value& x = a.values()[0];
  return {a.layout(), {ad::Select(place <= static_cast<double>(high - low), x, ad::Like(x, 0))}};
}

}  // namespace

Matrices::Matrices(const Layout& layout, BackendId backend, Type type)
    : layout_(layout), backend_(backend), type_(type), values_(layout.value_count()) {}

Matrices::Matrices(const Layout& layout, std::vector<Value> values)
    : layout_(layout), values_(std::move(values)) {
  const Value& some = *std::ranges::find_if(values_, &Value::operator bool);
  backend_ = some.backend();
  type_ = some.type();
  if (is_packed()) values_[0] = ad::Broadcast(values_[0], WidthOf(layout));
}

Matrices Matrices::Zeros(int64_t rows, int64_t columns) const {
  return {layout_.Resized(rows, columns), backend_, type_};
}

Matrices Matrices::Full(int64_t rows, int64_t columns, double entry) const {
  const Var literal = trace::Literal(backend_, type_, FromDouble(type_, entry));
  return Generate(*this, layout_.Resized(rows, columns), [&](int64_t) { return Value(literal); });
}

Matrices Matrices::Identity(int64_t size) const { return Band(Full(size, size, 1), 0, 0); }

bool Matrices::is_zero() const { return std::ranges::none_of(values_, &Value::operator bool); }

Value Matrices::Filled(int64_t index) const {
  return values_[index] ? values_[index] : trace::Literal(backend_, type_, 0, WidthOf(layout_));
}

Matrices Map(const Matrices& a, absl::FunctionRef<Value(const Value&)> function) {
  return Generate(a, a.layout(), [&](int64_t i) { return function(a.Filled(i)); });
}

Matrices Map(Op op, const Matrices& a) {
  return Map(a, [op](const Value& x) { return ad::Apply(op, x); });
}

Matrices Zip(const Matrices& a, const Matrices& b,
             absl::FunctionRef<Value(const Value&, const Value&)> function) {
  const auto filled = [](const Matrices& x) {
    return Map(x, [](const Value& each) { return each; });
  };
  return ZipSparse(filled(a), filled(b), function);
}

Matrices Select(const Matrices& mask, const Matrices& a, const Matrices& b) {
  const Layout layout = CommonLayout(CommonLayout(a.layout(), b.layout()), mask.layout());
  const Matrices chosen = Repeated(mask, layout.rows, layout.columns);
  const Matrices x = Repeated(a, layout.rows, layout.columns);
  const Matrices y = Repeated(b, layout.rows, layout.columns);
  return Generate(a, layout, [&](int64_t i) {
    if (!x.values()[i] && !y.values()[i]) return Value();
    return ad::Select(chosen.Filled(i), x.Filled(i), y.Filled(i));
  });
}

Matrices operator+(const Matrices& a, const Matrices& b) {
  return ZipSparse(a, b, [](const Value& x, const Value& y) { return x && y ? x + y : x ? x : y; });
}

Matrices operator-(const Matrices& a, const Matrices& b) {
  return ZipSparse(a, b, [](const Value& x, const Value& y) { return !y ? x : x ? x - y : -y; });
}

Matrices operator-(const Matrices& a) { return a.Zeros(a.rows(), a.columns()) - a; }

Matrices operator*(double factor, const Matrices& a) {
  return Hadamard(a.Full(a.rows(), a.columns(), factor), a);
}

Matrices Hadamard(const Matrices& a, const Matrices& b) {
  return ZipSparse(a, b, [](const Value& x, const Value& y) { return x && y ? x * y : Value(); });
}

Matrices Detach(const Matrices& a) {
  return Generate(a, a.layout(), [&](int64_t i) { return a.values()[i].var(); });
}

Matrices ReplaceGrad(const Matrices& primal, const Matrices& source) {
  return Zip(primal, source, ad::ReplaceGrad);
}

bool IsRecorded(const Matrices& a) { return ad::NeedsRecording(a.values()); }

Matrices operator*(const Matrices& a, const Matrices& b) {
  if (a.is_zero() || b.is_zero()) return a.Zeros(a.rows(), b.columns());
  const Layout layout = a.layout().Resized(a.rows(), b.columns());
  if (a.is_packed()) {
    return {layout,
            {MatrixProduct("tracejit.matmul()", Dense{ShapeOf(a.layout()), a.values()[0]},
                           Dense{ShapeOf(b.layout()), b.values()[0]})
                 .value}};
  }
  return Generate(a, layout, [&](int64_t i) {
    Value sum;
    for (int64_t k = 0; k < a.columns(); ++k) {
      const Value& x = a.values()[i / b.columns() * a.columns() + k];
      const Value& y = b.values()[k * b.columns() + i % b.columns()];
      if (x && y) sum = sum ? ad::Apply(Op::kFma, x, y, sum) : x * y;
    }
    return sum;
  });
}

Matrices Combine(ReduceOp op, const Matrices& a) {
  Value result = a.Filled(0);
  if (a.is_packed()) {
    result = ReduceAxis(op, result, AxisSplit({ShapeOf(a.layout())[0], a.rows() * a.columns()}, 1));
  }
  for (int64_t i = 1; i < a.layout().value_count(); ++i) {
    result = ad::Apply(CombiningOp(op), result, a.Filled(i));
  }
  return {a.layout().Resized(1, 1), {result}};
}

Matrices Rearrange(const Matrices& a, const Window& window) {
  const Layout layout = a.layout().Resized(window.rows, window.columns);
  return Generate(a, layout, [&](int64_t i) {
    if (!a.is_packed()) {
      return a.values()[window.offset + i / window.columns * window.row_step +
                        i % window.columns * window.column_step];
    }
    if (a.is_zero()) return Value();
    const Shape strides = {a.rows() * a.columns(), window.row_step, window.column_step};
    return Read(a.values()[0], {ShapeOf(layout), strides, window.offset});
  });
}

Matrices Transposed(const Matrices& a) {
  return Rearrange(a, {a.columns(), a.rows(), 1, a.columns()});
}

Matrices Repeated(const Matrices& a, int64_t rows, int64_t columns) {
  if (a.rows() == rows && a.columns() == columns) return a;
  return Rearrange(a, {rows, columns, a.rows() == 1 ? 0 : a.columns(), a.columns() == 1 ? 0 : 1});
}

Matrices Columns(const Matrices& a, int64_t first, int64_t count) {
  return Rearrange(a, {a.rows(), count, a.columns(), 1, first});
}

Matrices TopRows(const Matrices& a, int64_t count) {
  return Rearrange(a, {count, a.columns(), a.columns(), 1});
}

Matrices Diagonal(const Matrices& a) {
  return Rearrange(a, {std::min(a.rows(), a.columns()), 1, a.columns() + 1, 1});
}

Matrices DiagonalMatrix(const Matrices& column) {
  return Band(Repeated(column, column.rows(), column.rows()), 0, 0);
}

Matrices Lower(const Matrices& a, bool strict) { return Band(a, -a.rows(), strict ? -1 : 0); }
Matrices Upper(const Matrices& a, bool strict) { return Band(a, strict ? 1 : 0, a.columns()); }

Matrices Mirrored(const Matrices& a) { return Lower(a) + Transposed(Lower(a, /*strict=*/true)); }

}  // namespace tracejit::array::linalg
