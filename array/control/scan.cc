#include "array/control/scan.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ad/function/region.h"
#include "ad/function/scan.h"
#include "ad/sweep/isolation.h"
#include "ad/sweep/open_step.h"
#include "ad/tape/ops.h"
#include "ad/tape/recording.h"
#include "ad/tape/vars_of.h"
#include "array/core/convert.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/base/flags.h"
#include "ir/trace/placeholder.h"

namespace tracejit::array {
namespace {

using ad::Value;

constexpr int kMostTraces = 32;
constexpr auto kKernelFreezing = static_cast<Flag>(1U << 20);

// Numbers and empty arrays pass as constants.
bool IsTraced(const Array& leaf) {
  return leaf.type().is_jit() && leaf.value.free_width() != 0 && leaf.value.var().length() == 0;
}

// What is in force while a body is traced.
class OpenBody {
 public:
  OpenBody(absl::string_view call, const ad::ScanBody& body, bool repeats)
      : call_(call), step_(body.first_node, repeats) {}

  // A traversal can give a derivative within one step only.
  void Close() {
    if (isolation_.Release().empty()) return;
    Fail(ErrorKind::kRuntime, call_,
         ": a backward pass inside the function reaches a variable from outside it. Use grad(f) or "
         "vjp() there, and set_grad() to give the result to an optimizer.");
  }

 private:
  absl::string_view call_;
  ScopedFlag inline_frozen_functions_{kKernelFreezing, false};
  ad::Isolation isolation_;
  ad::OpenStep step_;
};

// A step may resume the gradients that are suspended around its scan. So the scan is put together
// with them resumed, and only the step runs as the caller would have run it.
class LiftedSuspension {
 public:
  LiftedSuspension() {
    if (ad::RecordingScope::AllSuspended()) resumed_.emplace(ad::RecordingScope::Kind::kResume);
  }

  ScanResult Call(absl::FunctionRef<ScanResult()> step) const {
    std::optional<ad::RecordingScope> suspended;
    if (resumed_) suspended.emplace(ad::RecordingScope::Kind::kSuspend);
    return step();
  }

  // Ends early if the step has recorded nothing.
  void EndUnlessResumed(const ad::ScanBody& body) {
    const auto is_recorded = [&](const ad::Edge& edge) {
      return edge.node() != nullptr && edge.node()->id() >= body.first_node &&
             edge.node()->kind() != ad::Operation::Kind::kLeaf;
    };
    if (std::ranges::none_of(body.next, is_recorded) &&
        std::ranges::none_of(body.outputs, is_recorded)) {
      resumed_.reset();
    }
  }

 private:
  std::optional<ad::RecordingScope> resumed_;
};

// Traces a function until it is known what it carries.
class Tracer {
 public:
  Tracer(absl::string_view call, const Arrays& init, const Arrays& xs, const ScanOptions& options)
      : call_(call), options_(options), init_(CopyAll(init)), xs_(xs) {
    if (trace_state.scope != nullptr) {
      Fail(ErrorKind::kRuntime, call,
           ": it works on whole arrays, and a symbolic loop or branch has none. Move it out, use "
           "while_loop(), or give the statement around it mode=\"evaluated\".");
    }
  }

  void Trace(ScanFunction function) {
    for (int attempt = 0; attempt < kMostTraces; ++attempt) {
      if (TryTrace(function)) return CheckCaptures();
    }
    Fail(ErrorKind::kRuntime, call_, ": the function was called ", kMostTraces,
         " times, and changed other arrays from outside each time. Create them beforehand.");
  }

  // The traced leaves of the carry come last.
  const ad::ScanBody& body() const { return body_; }
  const std::vector<Value>& initial() const { return initial_; }
  const std::vector<Value>& arrays() const { return arrays_; }

  // Takes what ad::Scan gives.
  ScanResult Finish(absl::Span<const Value> values, int64_t length) {
    if (options_.progress) runtime::Flush(ad::VarsOf(values));
    ScanResult result;
    size_t next = captured_.size();
    for (const ArrayRef& array : init_) {
      result.carry.push_back(MapLeaves(*array, array->type(), [&](Array& leaf) {
        return IsTraced(leaf) ? values[next++] : leaf.value;
      }));
    }
    for (const ArrayRef& output : outputs_) {
      Shape shape = output->shape;
      shape.insert(shape.begin(), length);
      const Array& storage = output->storage();
      result.outputs.push_back(MakeTensor(output->type(), std::move(shape),
                                          IsTraced(storage) ? values[next++] : storage.value));
    }
    for (size_t i = 0; i < captured_.size(); ++i) {
      (captured_[i].is_rebound ? ad::Rebind : ad::Write)(*captured_[i].slot, values[i]);
    }
    return result;
  }

 private:
  struct Captured {
    Ref<ad::Slot> slot;
    Value initial;
    bool is_rebound = false;
  };

  bool TryTrace(ScanFunction function) {
    body_ = ad::ScanBody();
    initial_.clear();
    arrays_.clear();
    ad::Region region;
    for (const Captured& captured : captured_) {
      ad::Region::Change& change = region.Track(*captured.slot);
      change.written = captured.slot->value = Carry(captured.initial, *captured.slot);
    }
    Arrays carry;
    for (const ArrayRef& array : init_) {
      carry.push_back(MapLeaves(*array, array->type(), [&](Array& leaf) {
        return IsTraced(leaf) ? Carry(leaf.value, leaf) : leaf.value;
      }));
    }
    Arrays x;
    for (const ArrayRef& array : xs_) x.push_back(RowOf(*array));

    OpenBody open(call_, body_, /*repeats=*/true);
    const ScanResult step = function(carry, x);
    open.Close();
    if (step.carry.size() != init_.size()) FailInternal("a scan has lost an array");
    bool is_settled = AcceptCaptured(region);
    for (size_t i = 0; i < init_.size(); ++i) is_settled &= AcceptCarry(i, *step.carry[i]);
    outputs_.clear();
    for (const ArrayRef& output : step.outputs) AcceptOutput(*output);
    return is_settled;
  }

  void CheckCaptures() const {
    if (!ad::RecordingScope::IsSelective()) return;
    for (const Value& capture : ad::ScanFlow(body_).Captures()) {
      if (ad::RecordingScope::Records(capture.tape())) continue;
      Fail(ErrorKind::kRuntime, call_,
           ": the function resumes the gradient of a variable that is suspended by name around it. "
           "Resume it around the call instead.");
    }
  }

  Value Carry(const Value& initial, const ad::Slot& slot) {
    ad::CheckUsable(initial);
    initial_.push_back(initial);
    return body_.AddCarry(initial, slot.differentiable);
  }

  ArrayRef RowOf(Array& array) {
    const auto row = [&](const Value& whole, uint32_t width) -> Value {
      if (width == 0) return whole;
      ad::CheckUsable(whole);
      arrays_.push_back(whole);
      return body_.AddRow(whole, width);
    };
    if (!array.type().is_tensor()) {
      const uint32_t lanes = Width(array);
      return MapLeaves(array, array.type(),
                       [&](Array& leaf) { return row(ad::Broadcast(leaf.value, lanes), 1); });
    }
    const Shape shape(array.shape.begin() + 1, array.shape.end());
    return MakeTensor(array.type(), shape, row(array.storage().value, ElementCount(shape)));
  }

  // To spread one element over the carry would change what the next step's sums give.
  void CheckNotNarrowed(absl::string_view name, uint32_t before, uint32_t after) const {
    if (after != 1 || before <= 1) return;
    Fail(ErrorKind::kRuntime, call_, ": '", name, "' has ", before,
         " elements, but 1 after a step. Its shape must stay the same, so broadcast the result.");
  }

  // Gives false if `initial` had to be widened.
  bool AcceptLeaf(absl::string_view name, Value& initial, const Value& next) {
    ad::CheckUsable(next);
    if (next.width() == initial.width() || next.width() == 1) {
      body_.next.emplace_back(ad::Broadcast(next, initial.width()));
      return true;
    }
    if (initial.width() != 1 || next.width() == 0) {
      Fail(ErrorKind::kRuntime, call_, ": '", name, "' has width ", initial.width(), ", but ",
           next.width(), " after a step. Only a width of 1 may change.");
    }
    initial = ad::Broadcast(initial, next.width());
    return false;
  }

  bool AcceptCaptured(ad::Region& region) {
    for (const ad::Region::Layout& layout : region.layouts()) {
      const auto& now = static_cast<const Array&>(*layout.slot);
      const auto& before = static_cast<const Array&>(*layout.before);
      const bool was_empty =
          now.type().is_tensor() ? ElementCount(before.shape) == 0 : before.size() == 0;
      if (was_empty || (now.shape == before.shape && now.size() == before.size())) continue;
      Fail(ErrorKind::kRuntime, call_, ": the function changes the shape of a captured ",
           now.type().name(), ". It must be the same in every step.");
    }
    const size_t known = captured_.size();
    bool is_settled = true;
    for (size_t i = 0; i < region.changes().size(); ++i) {
      const ad::Region::Change& change = region.changes()[i];
      if (i < known) {
        captured_[i].is_rebound = change.is_rebound;
        if (change.slot->value.var().is_abstract()) {
          CheckNotNarrowed("a captured array", captured_[i].initial.width(),
                           change.slot->value.width());
        }
        is_settled &= AcceptLeaf("a captured array", captured_[i].initial, change.slot->value);
      } else if (change.slot->value != change.before && change.before.free_width() != 0) {
        if (change.before.backend() == BackendId::kScalar || change.before.var().length() != 0) {
          Fail(ErrorKind::kRuntime, call_,
               ": the function changes a scalar array or a local array from outside, which cannot "
               "pass from step to step. Use a traced array, or create it in the function.");
        }
        captured_.push_back({change.slot, change.before});
        is_settled = false;
      }
    }
    return is_settled;
  }

  bool AcceptCarry(size_t i, Array& next) {
    const std::string& name = options_.names.at(i);
    Array& initial = *init_[i];
    CheckSameType(call_, name, "after a step", initial, next);
    if (initial.shape != next.shape && ElementCount(next.shape) != 1) {
      if (ElementCount(initial.shape) != 1) {
        Fail(ErrorKind::kRuntime, call_, ": '", name, "' has shape ", ShapeText(initial.shape),
             ", but ", ShapeText(next.shape), " after a step. Its shape must stay the same.");
      }
      init_[i] = MakeTensor(initial.type(), next.shape,
                            ad::Broadcast(initial.storage().value, ElementCount(next.shape)));
      return false;
    }
    const std::vector<Array*> before = LeavesOf(initial);
    const std::vector<Array*> after = LeavesOf(next);
    const auto widest = [](const std::vector<Array*>& leaves) {
      uint32_t width = 0;
      for (const Array* leaf : leaves) width = std::max(width, leaf->value.free_width());
      return width;
    };
    if (!std::ranges::all_of(after, [](Array* leaf) { return leaf->value.var().is_literal(); })) {
      CheckNotNarrowed(name, widest(before), widest(after));
    }
    bool is_settled = true;
    for (size_t j = 0; j < before.size(); ++j) {
      if (IsTraced(*before[j])) {
        is_settled &= AcceptLeaf(name, before[j]->value, after[j]->value);
      } else if (!SameValues(*before[j], *after[j])) {
        Fail(ErrorKind::kRuntime, call_, ": '", name,
             "' changes in a step, but is empty or holds plain numbers. Start it as a traced array "
             "with values.");
      }
    }
    return is_settled;
  }

  void AcceptOutput(const Array& output) {
    if (!output.type().is_jit()) {
      Fail(ErrorKind::kType, call_, ": a ", output.type().FullName(),
           " cannot be stacked. Return a traced array.");
    }
    outputs_.push_back(Convert(output, output.type().tensor()));
    const Array& storage = outputs_.back()->storage();
    ad::CheckUsable(storage.value);
    if (IsTraced(storage)) body_.outputs.emplace_back(storage.value);
  }

  absl::string_view call_;
  const ScanOptions& options_;
  Arrays init_;
  const Arrays& xs_;
  std::vector<Captured> captured_;

  ad::ScanBody body_;
  std::vector<Value> initial_;
  std::vector<Value> arrays_;
  Arrays outputs_;  // Of one step, as tensors.
};

uint32_t CheckedLength(absl::string_view call, int64_t length) {
  if (length < 0 || length > kMaxWidth) {
    Fail(ErrorKind::kValue, call, ": the number of steps must be between 0 and ", kMaxWidth,
         ", not ", length, ".");
  }
  return static_cast<uint32_t>(length);
}

int64_t LengthOf(absl::string_view call, const Arrays& xs, size_t first_name,
                 const ScanOptions& options) {
  std::optional<int64_t> length = options.length;
  for (size_t i = 0; i < xs.size(); ++i) {
    const Array& array = *xs[i];
    const std::string& name = options.names.at(first_name + i);
    const bool is_tensor = array.type().is_tensor();
    if (!array.type().is_jit() || (is_tensor && array.shape.empty())) {
      Fail(ErrorKind::kType, call, ": '", name,
           "' has no rows to scan. It must be a traced array, or a tensor with an axis.");
    }
    const int64_t rows = is_tensor ? array.shape[0] : Width(array);
    if (length.value_or(rows) != rows) {
      Fail(ErrorKind::kValue, call, ": '", name, "' has ", rows, " rows, but the length is ",
           *length, ".");
    }
    length = rows;
  }
  if (!length) Fail(ErrorKind::kValue, call, ": give `xs` with an array in it, or `length`.");
  return *length;
}

ad::ScanOptions Lower(const ScanOptions& options, uint32_t length, const char* label) {
  return {.length = length,
          .is_reversed = options.reverse,
          .budget = options.memory_budget.value_or(ad::kDefaultScanBudget),
          .progress = options.progress ? label : ""};
}

}  // namespace

ScanResult Scan(const Arrays& init, const Arrays& xs, ScanFunction function,
                const ScanOptions& options) {
  constexpr char kCall[] = "tracejit.scan()";
  const uint32_t length = CheckedLength(kCall, LengthOf(kCall, xs, init.size(), options));
  LiftedSuspension lifted;
  Tracer tracer(kCall, init, xs, options);
  tracer.Trace([&](const Arrays& carry, const Arrays& x) {
    return lifted.Call([&] { return function(carry, x); });
  });
  lifted.EndUnlessResumed(tracer.body());
  return tracer.Finish(
      ad::Scan(tracer.body(), tracer.initial(), tracer.arrays(), Lower(options, length, "scan")),
      length);
}

Arrays Iterate(const Arrays& state, absl::FunctionRef<Arrays(const Arrays&)> step,
               const ScanOptions& options) {
  constexpr char kCall[] = "tracejit.iterate()";
  const Arrays none;
  LiftedSuspension lifted;
  Tracer tracer(kCall, state, none, options);
  tracer.Trace([&](const Arrays& carry, const Arrays&) {
    return lifted.Call([&] { return ScanResult{step(carry), {}}; });
  });
  lifted.EndUnlessResumed(tracer.body());
  const std::vector<Value>& initial = tracer.initial();
  if (initial.empty() || !IsTraced(*LeavesOf(*state.back()).at(0)) ||
      initial.back().type() != Type::kBool || initial.back().width() != 1) {
    Fail(ErrorKind::kRuntime, kCall,
         ": the condition must be one traced Bool for the whole state. Reduce it with any() or "
         "all(), or use while_loop(), whose lanes each have their own.");
  }
  ad::ScanOptions lowered =
      Lower(options, CheckedLength(kCall, options.length.value_or(kMaxWidth)), "iterate");
  const std::vector<Var> finals = ad::RunWhile(tracer.body(), initial, initial.size() - 1, lowered);
  std::vector<Value> values(finals.begin(), finals.end() - 1);
  if (!ad::HasDerivative(tracer.body(), initial)) return tracer.Finish(values, 0).carry;

  // The derivative is that of a scan with as many steps, whose own results are never computed.
  if (const Var& count = finals.back(); count.is_abstract() || trace_state.observer != nullptr) {
    lowered.count = count;
    lowered.is_length_loose = true;
  } else {
    lowered.length = static_cast<uint32_t>(runtime::ReadElement(count, 0));
  }
  const std::vector<Value> shadows = ad::Scan(tracer.body(), initial, {}, lowered);
  for (size_t i = 0; i < values.size(); ++i) values[i] = ad::ReplaceGrad(values[i], shadows[i]);
  return tracer.Finish(values, 0).carry;
}

ad::ScanBody TraceMap(absl::string_view call, const Arrays& like,
                      absl::FunctionRef<Arrays(const Arrays&)> map,
                      std::vector<std::string> names) {
  const Arrays none;
  const ScanOptions options = {.names = std::move(names)};
  Tracer tracer(call, like, none, options);
  bool is_traced = false;
  tracer.Trace([&](const Arrays& x, const Arrays&) {
    if (std::exchange(is_traced, true)) {
      Fail(ErrorKind::kRuntime, call,
           ": the function must give arrays of the sizes that it gets, and change no others.");
    }
    return ScanResult{map(x), {}};
  });
  return tracer.body();
}

void Checkpoint(const Arrays& arguments, absl::FunctionRef<Arrays()> call) {
  if (trace_state.scope != nullptr || ad::RecordingScope::AllSuspended()) {
    call();
    return;
  }
  ad::ScanBody body;
  std::vector<Value> xs;
  absl::flat_hash_map<ad::ValueId, Value> originals;  // By the placeholders.
  ad::Region region;
  for (const ArrayRef& argument : arguments) {
    ForEachLeaf(*argument, [&](Array& leaf) {
      // Index arithmetic costs no memory, and is better seen.
      if (!IsTraced(leaf) || region.Find(leaf) != nullptr ||
          (leaf.value.var().node()->is_formula && leaf.value.tape() == nullptr)) {
        return;
      }
      ad::CheckUsable(leaf.value);
      xs.push_back(leaf.value);
      ad::Region::Change& change = region.Track(leaf);
      change.written = leaf.value = body.AddRow(leaf.value, leaf.value.width());
      originals[ad::IdOf(leaf.value)] = xs.back();
    });
  }
  OpenBody open("tracejit.checkpoint()", body, /*repeats=*/false);
  const Arrays lasting = call();
  open.Close();

  std::vector<ad::Slot*> slots;
  absl::flat_hash_set<const ad::Slot*> seen;
  const auto collect = [&](ad::Slot& slot) {
    const Value& value = slot.value;
    if (xs.empty() || !seen.insert(&slot).second || !ad::IsUsable(value)) return;
    if (const auto original = originals.find(ad::IdOf(value)); original != originals.end()) {
      slot.value = original->second;
    } else if ((value.var().is_abstract() && value.var().id() >= body.rows[0].var.id()) ||
               (value.tape() && value.tape()->is_abstract() &&
                value.tape()->id() >= body.first_node)) {
      if (value.var().length() != 0) return;
      // A variable that the function has enabled must stay one, and a result of a scan is none.
      if (value.tape() && value.tape()->kind() == ad::Operation::Kind::kLeaf &&
          !value.tape()->is_tentative()) {
        trace::RefuseToEvaluate();
      }
      slots.push_back(&slot);
      body.outputs.emplace_back(value);
    }
  };
  for (const ArrayRef& array : lasting) ForEachLeaf(*array, [&](Array& leaf) { collect(leaf); });
  for (const ad::Region::Change& change : region.changes()) collect(*change.slot);
  const std::vector<Value> results = ad::Scan(body, {}, xs, {.length = 1});
  for (size_t i = 0; i < slots.size(); ++i) slots[i]->value = results[i];
  for (ad::Region::Change& change : region.changes()) {
    change.is_written &= !change.is_rebound;
    change.written = change.is_written ? change.slot->value : change.before;
  }
  region.Commit();
}

}  // namespace tracejit::array
