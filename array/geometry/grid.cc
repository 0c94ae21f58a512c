#include "array/geometry/grid.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ad/function/access.h"
#include "ad/tape/ops.h"
#include "array/geometry/traced_mesh.h"
#include "ir/base/error.h"
#include "ir/base/flags.h"
#include "ir/base/routine.h"
#include "ir/base/scalar.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::geometry {
namespace {

using ad::Value;
using array::Array;
using array::ArrayRef;

// Two points that rounding brings within the radius are still in neighbouring cells.
constexpr double kCellMargin = 1 + 1e-5;
constexpr uint64_t kCellsPerPoint = 2;
constexpr uint64_t kFewestCells = 64;
constexpr uint64_t kMostCells = 1U << 30;

Value Floor(const Value& x) { return ad::Apply(Op::kFloor, x); }
Value Wide(const Value& x) { return ad::Cast(x.var(), Type::kFloat64); }

// One axis of the table. Its numbers are Float64, which tells the cells of far points apart.
class Axis {
 public:
  Axis(const GridSettings& settings, size_t axis, Type type)
      : cell_(settings.radius * kCellMargin),
        period_(ToDouble(type, FromDouble(type, settings.periods[axis]))) {}

  // The cells that would hold all of `x` without repeating, from 1 to `most`.
  Value WantedSize(const Value& x, double most) const {
    if (std::isfinite(period_)) return Like(Wide(x), std::min(CellsInPeriod(), most));
    const auto extreme = [&](ReduceOp op) {
      return Floor(Wide(trace::Reduce(op, x.var())) / cell_);
    };
    const Value span = extreme(ReduceOp::kMax) - extreme(ReduceOp::kMin) + 1;
    return ad::Apply(Op::kFMin, span, Like(span, most));
  }

  // The UInt32 cell of `x` in a table of `size`. That of a NaN is zero.
  Value CellOf(const Value& x, const Value& size) const {
    const ScopedFlag exact(Flag::kFastMath, false);
    // A period holds the table a whole number of times.
    const Value scale = std::isfinite(period_) ? size * Floor(CellsInPeriod() / size) / period_
                                               : Like(size, 1 / cell_);
    const Value cell = Floor(Wide(x) * scale);
    return ad::Cast(Min(cell - size * Floor(cell / size), size - 1), Type::kUInt32);
  }

  Value NearestImage(const Value& offset) const {
    if (!std::isfinite(period_)) return offset;
    return offset - ad::Apply(Op::kRound, Value(offset.var()) * (1 / period_)) * period_;
  }

 private:
  double CellsInPeriod() const { return std::clamp(std::floor(period_ / cell_), 1.0, 1e15); }

  double cell_;
  double period_;
};

void Check(const Array& points, const GridSettings& settings) {
  constexpr absl::string_view kCall = "tracejit.geometry.Grid(): ";
  if (!(settings.radius > 0) || std::isinf(settings.radius)) {
    Fail(ErrorKind::kValue, kCall, "the radius must be positive and finite, not ", settings.radius,
         ".");
  }
  const double squared = settings.radius * settings.radius;
  if (points.type().element() == Type::kFloat32 ? !std::isnormal(static_cast<float>(squared))
                                                : !std::isnormal(squared)) {
    Fail(ErrorKind::kValue, kCall, "the square of the radius ", settings.radius,
         " is out of the range of ", Name(points.type().element()),
         ". Use another unit of length.");
  }
  for (const ArrayRef& coordinate : points.entries) {
    if (Scope::BodyOf(coordinate->value.var().scope()) == nullptr) continue;
    Fail(ErrorKind::kRuntime, kCall,
         "it needs all the points, and these are computed lane by lane in a symbolic loop. Write "
         "time steps with scan(), iterate() or a Python loop.");
  }
  if (settings.periods.size() != points.size()) {
    Fail(ErrorKind::kValue, kCall, "the points have ", points.size(),
         " coordinates, and the period ", settings.periods.size(),
         ". Give one number, or one for each axis.");
  }
  for (const double period : settings.periods) {
    if (period >= 2 * settings.radius) continue;
    Fail(ErrorKind::kValue, kCall, "the period ", period, " is less than twice the radius ",
         settings.radius, ", so a point would be a neighbour twice. Use a smaller radius.");
  }
}

// The largest limit for `wanted` under which their product is at most `cells`. Some axes keep what
// they want, and the others share the rest evenly.
Value SizeLimit(absl::Span<const Value> wanted, double cells) {
  const size_t axes = wanted.size();
  Value limit = Like(wanted[0], std::floor(std::pow(cells, 1.0 / static_cast<double>(axes))));
  for (size_t i = 0; i < axes && axes > 1; ++i) {
    const Value rest = cells / wanted[i];
    limit = Max(limit, axes == 2 ? rest : ad::Apply(Op::kSqrt, rest));
    if (axes == 3) limit = Max(limit, rest / wanted[(i + 1) % 3]);
  }
  return Floor(limit);
}

ArrayRef Leaf(const Value& value) {
  return array::MakeLeaf(array::ArrayType::Flat(value.backend(), false, value.type()), value);
}

ArrayRef Nested(const Array& like, absl::Span<const Value> values) {
  const array::ArrayType& type =
      like.type().WithBackend(values[0].backend(), false).WithElement(values[0].type());
  return array::Generate(type, values.size(), [&](size_t i) { return Leaf(values[i]); });
}

}  // namespace

GridTables Grid::Build(const Array& points, const GridSettings& settings) {
  Check(points, settings);
  const BackendId backend = points.type().backend();
  const Type type = points.type().element();
  // No points are stood in for by one that is near nothing.
  const bool is_empty = array::Width(points) == 0;
  const uint32_t count = is_empty ? 1 : array::Width(points);
  const auto cells =
      static_cast<uint32_t>(std::clamp(kCellsPerPoint * count, kFewestCells, kMostCells));

  std::vector<Value> coordinates;
  std::vector<Value> sizes;
  for (size_t i = 0; i < points.size(); ++i) {
    coordinates.emplace_back(is_empty ? trace::Literal(backend, type, FromDouble(type, NAN))
                                      : trace::Broadcast(points[i].value.var(), count));
    sizes.push_back(Axis(settings, i, type).WantedSize(coordinates[i], cells));
  }
  const Value limit = SizeLimit(sizes, cells);
  Value key = Index(limit, 0);
  for (size_t i = points.size(); i-- > 0;) {
    sizes[i] = Min(sizes[i], limit);
    key = key * ad::Cast(sizes[i], Type::kUInt32) +
          Axis(settings, i, type).CellOf(coordinates[i], sizes[i]);
  }
  key = ad::Broadcast(key, count);

  const Var all = trace::True(backend);
  const Var order = trace::RunRoutine(
      {.kind = Routine::Kind::kArgsort, .type = Type::kUInt32, .length = count}, {key.var()});
  const Var counts =
      trace::Scatter(ReduceOp::kAdd, trace::Literal(backend, Type::kUInt32, 0, cells + 1),
                     Index(key, 1).var(), key.var(), all);
  const Var starts = trace::RunRoutine({.kind = Routine::Kind::kScan,
                                        .type = Type::kUInt32,
                                        .op = ReduceOp::kAdd,
                                        .exclusive = true,
                                        .length = cells + 1},
                                       {counts});
  for (Value& x : coordinates) x = trace::Gather(x.var(), order, all);
  return {Leaf(order), Leaf(starts), Nested(points, coordinates), Nested(points, sizes)};
}

Grid::Grid(ArrayRef points, GridSettings settings, GridTables tables)
    : points_(std::move(points)), settings_(std::move(settings)), tables_(std::move(tables)) {}

Grid::Row Grid::FindRow(absl::Span<const Value> p, const Value& number, const Value& active) const {
  const auto size_of = [&](size_t i) { return ad::Cast((*tables_.sizes)[i].value, Type::kUInt32); };
  const auto wrapped = [](const Value& cell, const Value& size) {
    return Select(cell >= size, cell - size, cell);
  };
  const auto cell_before = [&](size_t i) {
    const Value cell = Axis(settings_, i, p[i].type()).CellOf(p[i], (*tables_.sizes)[i].value);
    return wrapped(cell + size_of(i) - 1, size_of(i));
  };

  // An axis of fewer than three cells has each visited once.
  Value mask = trace::RunningLanes(active.var());
  // All places that are not finite are in one cell, and would each be tested against the others.
  for (const Value& x : p) mask = mask & (Magnitude(x) < Like(x, INFINITY));
  Value row = Index(number, 0);
  Value digits = number;
  for (size_t i = p.size(); i-- > 1; digits = digits / 3) {
    mask = mask & (digits % 3 < size_of(i));
    row = row * size_of(i) + wrapped(cell_before(i) + digits % 3, size_of(i));
  }
  const Value size = size_of(0);
  const auto start = [&](const Value& cell) {
    return Lookup(tables_.starts->value.var(), row * size + cell, mask);
  };
  const Value after = cell_before(0) + Min(size, Index(size, 3));
  const Value first = start(cell_before(0));
  const Value end = start(size);
  const Value length = end - start(Index(size, 0));
  const Value count =
      start(wrapped(after, size)) - first + Select(after >= size, length, Index(size, 0));
  return {first, count, end, length};
}

Grid::Candidate Grid::Test(absl::Span<const Value> p, const Row& row, const Value& k) const {
  const Value mask = trace::RunningLanes((k < row.count).var());
  const Value unwrapped = row.first + k;
  const Value position = Select(unwrapped >= row.end, unwrapped - row.length, unwrapped);
  std::vector<Value> offset;
  Value squared = Like(p[0], 0);
  for (size_t i = 0; i < p.size(); ++i) {
    const Value x = Lookup((*tables_.sorted)[i].value.var(), position, mask);
    offset.push_back(Axis(settings_, i, x.type()).NearestImage(x - p[i].var()));
    squared = i == 0 ? offset[i] * offset[i] : squared + offset[i] * offset[i];
  }
  const Value is_near = mask & (squared <= settings_.radius * settings_.radius);
  const Value index = Lookup(tables_.order->value.var(), position, is_near);

  for (size_t i = 0; i < p.size(); ++i) {
    Array& coordinate = (*points_)[i];
    if (coordinate.value.free_width() == 0 ||
        (coordinate.value.tape() == nullptr && p[i].tape() == nullptr))
      continue;
    const Value x =
        ad::GatherNeighbours(coordinate, index.var(), 1, is_near.var(), ad::Bounds::kTrusted)[0];
    offset[i] = ad::ReplaceGrad(offset[i], x - p[i]);
  }
  return {is_near, index, std::move(offset)};
}

}  // namespace tracejit::geometry
