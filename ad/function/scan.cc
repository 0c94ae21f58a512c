// The problem: reverse mode needs the carry of each step, last first, and they may not all fit.
//
// The method: every derivative of a scan is a scan, so there is one rule for all orders.
//  - Forward: the same scan, with a tangent beside each carry, row and output that seeds reach.
//  - Reverse: the scan also gives as outputs the carries that its partial derivatives read. A scan
//    in the other direction takes those as rows, computes the rest of each step again, and carries
//    the cotangents.
//  - If those outputs would exceed the budget, the steps are first grouped into a scan of scans.
//    Only the carries between groups are then stored, and one group's at a time. Each such level
//    costs one more run of the steps.
// Checkpoints that the runtime kept for itself would need no copies, but nothing could
// differentiate them again.

#include "ad/function/scan.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ad/function/scan_rule.h"
#include "ad/tape/ops.h"
#include "ad/tape/recording.h"
#include "ad/tape/rule.h"
#include "ad/tape/vars_of.h"
#include "ir/registry/scope.h"
#include "ir/schedule/iterate.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"
#include "ir/trace/placeholder.h"

namespace tracejit::ad {
namespace {

// A level of a scan whose count is likely to be small allocates no more rows than this.
constexpr uint32_t kMostLooseRows = 256;

Value Number(BackendId backend, uint32_t value) {
  return trace::Literal(backend, Type::kUInt32, value);
}

uint32_t DivideUp(uint32_t a, uint32_t b) { return a / b + (a % b != 0 ? 1 : 0); }

bool IsSingleStep(const ScanOptions& options) { return options.length == 1 && !options.count; }

uint32_t OutputWidth(const ScanBody& body, size_t i, const ScanOptions& options) {
  if (i < options.widths.size()) return options.widths[i];
  return trace::CheckedWidth(uint64_t{options.length} * body.outputs[i].var.width());
}

// The elements of one row, in an array of `total` elements.
struct Row {
  Row(const Var& number, uint32_t width, uint32_t total, uint32_t length)
      : index((Value(number) * width + trace::Lanes(number.backend(), width)).var()),
        mask(trace::CheckedWidth(uint64_t{length} * width) <= total
                 ? trace::True(number.backend())
                 : (Value(index) < total).var()) {}

  Var index;
  Var mask;
};

schedule::IterationBody CarriesOf(const ScanBody& body, BackendId backend) {
  schedule::IterationBody iteration;
  iteration.number = trace::Placeholder(backend, Type::kUInt32, 1);
  for (const Edge& carry : body.carries) iteration.states.push_back(carry.var);
  for (const Edge& next : body.next) iteration.next.push_back(next.var);
  return iteration;
}

std::vector<Var> RunPrimal(const ScanBody& body, absl::Span<const Value> initial,
                           absl::Span<const Value> xs, const ScanOptions& options) {
  const auto context = ScopedContext::NotStrict();
  const BackendId backend = (body.next.empty() ? body.outputs : body.next)[0].var.backend();
  schedule::IterationBody iteration = CarriesOf(body, backend);
  for (size_t i = 0; i < xs.size(); ++i) {
    Var value = xs[i].var();
    if (const Var& row = body.rows[i].var; !IsSingleStep(options) || row.width() != value.width()) {
      const Row at(iteration.number, row.width(), value.width(), options.length);
      value = trace::Broadcast(trace::Gather(value, at.index, at.mask), row.width());
    }
    iteration.definitions.emplace_back(body.rows[i].var, std::move(value));
  }
  for (size_t i = 0; i < body.outputs.size(); ++i) {
    Var value = body.outputs[i].var;
    const uint32_t width = OutputWidth(body, i, options);
    iteration.states.push_back(trace::Placeholder(backend, value.type(), width));
    if (!IsSingleStep(options) || width != value.width()) {
      const Row at(iteration.number, value.width(), width, options.length);
      value = trace::Scatter(ReduceOp::kNone, iteration.states.back(), value, at.index, at.mask);
    }
    iteration.next.push_back(std::move(value));
  }
  return schedule::RecordIteration(
      iteration, VarsOf(initial), options.count,
      {.most = options.length, .is_reversed = options.is_reversed, .progress = options.progress});
}

// How to store the carries within the budget.
struct Grouping {
  uint32_t groups = 1;
  size_t bytes = 0;  // That the carries between the groups take.
};

Grouping ChooseGrouping(const ScanBody& body, const std::vector<bool>& residuals,
                        const ScanOptions& options) {
  double all_bytes = 0;
  double residual_bytes = 0;
  uint32_t most_rows = options.is_length_loose ? kMostLooseRows : options.length;
  for (size_t i = 0; i < residuals.size(); ++i) {
    if (body.IsConstant(i)) continue;
    const Var& carry = body.carries[i].var;
    const uint64_t lanes = uint64_t{carry.width()} * trace::ScopedBatchSize::Current();
    const auto bytes = static_cast<double>(lanes * SizeOf(carry.type()));
    all_bytes += bytes;
    residual_bytes += residuals[i] ? bytes : 0;
    most_rows = std::min<uint32_t>(most_rows, kMaxWidth / std::max<uint64_t>(lanes, 1));
  }
  const auto budget = static_cast<double>(options.budget);
  if (options.length <= 2 ||
      (options.length <= most_rows && options.length * residual_bytes <= budget)) {
    return {};
  }
  for (int levels = 2;; ++levels) {
    const double rows = std::ceil(std::pow(options.length, 1.0 / levels));
    // The innermost level stores only what the derivative reads.
    const double bytes = rows * ((levels - 1) * all_bytes + residual_bytes);
    if (rows <= 2 || (rows <= most_rows && bytes <= budget)) {
      return {static_cast<uint32_t>(rows), static_cast<size_t>(rows * all_bytes)};
    }
  }
}

std::vector<Value> ScanInGroups(const ScanBody& body, absl::Span<const Value> initial,
                                absl::Span<const Value> xs, const ScanOptions& options,
                                Grouping grouping) {
  const BackendId backend = initial[0].backend();
  ScanOptions inner = {.length = DivideUp(options.length, grouping.groups),
                       .is_length_loose = options.is_length_loose,
                       .is_reversed = options.is_reversed,
                       .budget = options.budget - std::min(options.budget, grouping.bytes)};
  ScanOptions outer = {.length = DivideUp(options.length, inner.length),
                       .is_reversed = options.is_reversed,
                       .budget = ~size_t{0},
                       .progress = options.progress};
  for (size_t i = 0; i < body.outputs.size(); ++i) {
    outer.widths.push_back(OutputWidth(body, i, options));
  }

  ScanBody group;
  std::vector<Value> carries;
  std::vector<Value> rows;
  carries.reserve(initial.size());
  rows.reserve(xs.size());
  std::vector<Value> arrays(xs.begin(), xs.end());
  for (const Value& value : initial) carries.push_back(group.AddCarry(value, /*may_get_one=*/true));
  for (size_t i = 0; i < xs.size(); ++i) {
    rows.push_back(group.AddRow(
        xs[i], trace::CheckedWidth(uint64_t{inner.length} * body.rows[i].var.width())));
  }
  if (options.count || options.length % inner.length != 0) {
    const Value count = options.count ? options.count : Number(backend, options.length);
    const Value size = Number(backend, inner.length);
    arrays.push_back(Apply(Op::kMin, size, count - size * trace::Lanes(backend, outer.length)));
    inner.count = group.AddRow(arrays.back(), 1).var();
    if (options.count) outer.count = (count / size + Cast(count % size > 0, Type::kUInt32)).var();
  }
  for (const Value& result : Scan(body, carries, rows, inner)) {
    (group.next.size() < carries.size() ? group.next : group.outputs).emplace_back(result);
  }
  return Scan(group, initial, arrays, outer);
}

}  // namespace

std::vector<Value> Scan(const ScanBody& body, absl::Span<const Value> initial,
                        absl::Span<const Value> xs, const ScanOptions& options) {
  const size_t carries = body.carries.size();
  const size_t count = carries + body.outputs.size();
  if (count == 0 || options.length == 0) {
    std::vector<Value> results(initial.begin(), initial.end());
    for (const Edge& output : body.outputs) {
      results.emplace_back(trace::Literal(output.var.backend(), output.var.type(), 0, 0));
    }
    return results;
  }

  ScanFlow flow(body);
  std::vector<Value> inputs(initial.begin(), initial.end());
  inputs.insert(inputs.end(), xs.begin(), xs.end());
  for (Value& capture : flow.Captures()) inputs.push_back(std::move(capture));
  std::vector<bool> recorded;
  recorded.reserve(inputs.size());
  for (const Value& input : inputs) recorded.push_back(RecordingScope::Records(input.tape()));
  std::vector<bool> active = flow.From(std::move(recorded)).results;
  for (size_t i = 0; i < carries; ++i) active[i] = active[i] && !body.IsConstant(i);
  const bool any_active = std::ranges::count(active, true) != 0;

  std::vector<bool> residuals(carries);
  if (any_active && !IsSingleStep(options)) {
    residuals = flow.Residuals(body);
    if (const Grouping grouping = ChooseGrouping(body, residuals, options); grouping.groups > 1) {
      return ScanInGroups(body, initial, xs, options, grouping);
    }
  }
  ScanBody storing = body;
  for (size_t i = 0; i < carries; ++i) {
    if (residuals[i]) storing.outputs.push_back(body.carries[i]);
  }
  std::vector<Var> primal = RunPrimal(storing, initial, xs, options);
  std::vector<Var> histories(carries);
  for (size_t i = 0, next = count; i < carries; ++i) {
    if (residuals[i]) histories[i] = primal[next++];
  }

  std::vector<Value> results(primal.begin(), primal.begin() + static_cast<ptrdiff_t>(count));
  for (size_t i = 0; i < carries; ++i) {
    if (body.IsConstant(i)) results[i] = initial[i];
  }
  if (!any_active) return results;
  primal.resize(count);
  for (size_t i = 0; i < count; ++i) {
    if (!active[i]) primal[i] = Var();
  }
  const std::vector<Value> attached =
      Attach(MakeScanRule(body, std::move(flow), options, std::move(histories)), inputs, primal);
  for (size_t i = 0; i < count; ++i) {
    if (active[i]) results[i] = attached[i];
  }
  return results;
}

bool HasDerivative(const ScanBody& body, absl::Span<const Value> initial) {
  return NeedsRecording(initial) || NeedsRecording(ScanFlow(body).Captures());
}

std::vector<Var> RunWhile(const ScanBody& body, absl::Span<const Value> initial, uint32_t condition,
                          const ScanOptions& options) {
  const BackendId backend = initial[condition].backend();
  schedule::IterationBody iteration = CarriesOf(body, backend);
  iteration.states.push_back(trace::Placeholder(backend, Type::kUInt32, 1));
  iteration.next.push_back((Value(iteration.states.back()) + 1).var());
  std::vector<Var> first = VarsOf(initial);
  first.push_back(Number(backend, 0).var());
  return schedule::RecordIteration(
      iteration, first, {},
      {.most = options.length, .condition = condition, .progress = options.progress});
}

}  // namespace tracejit::ad
