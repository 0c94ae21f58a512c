#include "freeze/script_writer.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "backends/runtime/host.h"
#include "ir/base/error.h"
#include "ir/base/flags.h"
#include "ir/registry/graph.h"
#include "ir/schedule/capture.h"

namespace tracejit::freeze {
namespace {

using schedule::Capture;

constexpr absl::string_view kHiddenArray =
    "uses an array that is not reachable from its arguments, closure, globals or `state_fn`";

}  // namespace

ScriptWriter::ScriptWriter()
    : outer_mode_(std::exchange(trace_state.recording_mode, RecordingMode::kRecorded)) {
  trace_state.script_writer = this;
  trace_state.observer = this;
}

ScriptWriter::~ScriptWriter() {
  trace_state.script_writer = nullptr;
  trace_state.observer = nullptr;
  trace_state.recording_mode = outer_mode_;
}

ScriptWriter* ScriptWriter::Current() { return trace_state.script_writer; }

void ScriptWriter::Refuse(absl::string_view reason) {
  if (refusal_.empty()) refusal_ = std::string(reason);
}

Register ScriptWriter::Add(uint64_t id, Origin origin) {
  const Register next = register_count();
  origins_.push_back(std::move(origin));
  registers_[id] = next;
  return next;
}

Register ScriptWriter::AddInput(const Var& var) {
  return Add(var ? var.id() : 0, {.varies = true, .constant = nullptr});
}

Register ScriptWriter::Find(uint64_t id) {
  if (const auto found = registers_.find(id); found != registers_.end()) return found->second;
  Refuse(kHiddenArray);
  return Add(id, {.varies = true, .constant = nullptr});
}

void ScriptWriter::CheckArgument(uint64_t id) {
  if (!arguments_.contains(id)) Refuse(kHiddenArray);
}

void ScriptWriter::OnConstant(const Var& var) {
  if (!refusal_.empty()) return;
  // No other thread has seen the node yet.
  if (var.node()->op == Op::kArgument) {
    arguments_.insert(var.id());
    return;
  }
  Ref<Buffer> buffer(var.node()->buffer);
  if (buffer->is_borrowed()) return Refuse("shares the memory of another library's array");
  Add(var.id(), {.varies = false, .constant = std::move(buffer)});
}

void ScriptWriter::OnRun(const runtime::PlanRun& run) {
  if (run.capture == nullptr) Refuse("differentiates an earlier call of a frozen function");
  if (!refusal_.empty()) return;
  Segment& segment = script_.segments.emplace_back();
  segment.program = run.program;
  segment.bindings = run.bindings;
  segment.bindings.buffers.clear();
  segment.plan = run.plan;
  segment.flags = trace_state.flags;
  segment.reads.resize(run.bindings.buffers.size());

  std::vector<bool> varies(run.program.size());
  bool has_loops = false;
  bool any_varies = false;
  for (StepId id = 0; id < run.program.size(); ++id) {
    const Step& step = run.program[id];
    for (const StepId operand : run.program.operands(id)) {
      if (varies[operand]) varies[id] = true;
    }
    has_loops |= step.op == Op::kLoop;
    if (step.op == Op::kData) {
      segment.reads[step.index] = Find(run.capture->id_of(id));
      varies[id] = origins_[segment.reads[step.index]].varies;
      any_varies |= varies[id];
      if ((step.flags & Step::kDonated) != 0) segment.overwritten.push_back(id);
    } else if (step.op == Op::kArgument && step.mode == kHoldsWidth) {
      segment.width_constants.push_back(step.index);
    } else if (step.op == Op::kArgument) {
      CheckArgument(run.capture->id_of(id));
    }
  }
  segment.first_write = register_count();
  for (const schedule::StoredStep& output : run.plan->plan.outputs) {
    // In a loop, a step also depends on later ones.
    Add(run.capture->id_of(output.step),
        {.varies = has_loops ? any_varies : varies[output.step], .constant = nullptr});
  }
}

void ScriptWriter::OnRead(const Var& var) {
  const Source source = Describe(var);
  if (source.kind == Source::Kind::kWidth) OnPin(static_cast<uint32_t>(source.bits));
  if (source.kind != Source::Kind::kRegister) return;
  const Origin& origin = origins_[source.bits];
  if (origin.varies) Refuse("reads the contents of an array that depends on its inputs");
  pins_all_ |= !origin.constant;
}

std::optional<Source> ScriptWriter::TryDescribe(const Var& var) const {
  Source source = {.backend = var.backend(), .type = var.type(), .width = var.free_width()};
  const Graph graph;
  const Node& node = *var.node();
  source.bits = node.bits;
  if (node.op == Op::kLiteral) {
    source.kind = Source::Kind::kLiteral;
  } else if (node.op == Op::kArgument) {
    source.kind = node.mode == kHoldsWidth ? Source::Kind::kWidth : Source::Kind::kArgument;
    if (node.mode != kHoldsWidth && !arguments_.contains(var.id())) return std::nullopt;
  } else {
    const auto found = registers_.find(var.id());
    if (found == registers_.end()) return std::nullopt;
    source.kind = Source::Kind::kRegister;
    source.bits = found->second;
  }
  return source;
}

Source ScriptWriter::Describe(const Var& var) {
  if (!var) return {};
  const std::optional<Source> source = TryDescribe(var);
  if (!source) Refuse(kHiddenArray);
  return source.value_or(Source());
}

void ScriptWriter::AddWithoutRunning(absl::Span<const Var> vars) {
  Capture capture;
  const runtime::BlockingSection blocking;
  for (int backend = 0; backend < kBackendCount; ++backend) {
    Capture::Status status = Capture::Status::kBusy;
    while ((status = capture.Begin(static_cast<BackendId>(backend), vars)) ==
           Capture::Status::kBusy) {
      runtime::WatchInterrupts();
      capture.WaitForOthers(runtime::InterruptFlag());
      if (runtime::InterruptFlag().exchange(0, std::memory_order_relaxed) != 0) {
        Fail(ErrorKind::kInterrupt, "tracejit: the wait for another thread was interrupted.");
      }
    }
    if (status == Capture::Status::kNothingToDo) continue;
    const absl::Cleanup end = [&] { capture.End({}); };
    const auto plan = runtime::GetPlan(capture.program(), capture.bindings(),
                                       [&] { return capture.TraceOrder(); });
    OnRun({capture.program(), capture.bindings(), plan, &capture});
  }
}

Script ScriptWriter::Finish(absl::Span<const Var> results) {
  Script script = std::exchange(script_, {});
  for (const Var& result : results) script.results.push_back(Describe(result));
  script.register_count = register_count();
  for (const Register used : RegistersNeeded(script, register_count())) {
    if (origins_[used].constant) script.constants.emplace_back(used, origins_[used].constant);
  }
  return script;
}

void ScriptWriter::Forget(Register first) {
  absl::erase_if(registers_, [&](const auto& entry) { return entry.second >= first; });
  origins_.resize(first);
}

}  // namespace tracejit::freeze
