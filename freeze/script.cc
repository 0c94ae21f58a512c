#include "freeze/script.h"

#include <algorithm>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "backends/batch.h"
#include "backends/registry.h"
#include "backends/runtime/backlog.h"
#include "backends/runtime/executor.h"
#include "backends/runtime/history.h"
#include "backends/runtime/host.h"
#include "backends/runtime/observer.h"
#include "backends/runtime/profile.h"
#include "ir/base/flags.h"
#include "ir/base/log.h"
#include "ir/base/per_thread.h"
#include "ir/registry/graph.h"
#include "ir/trace/builder.h"

namespace tracejit::freeze {
namespace {

struct Workspace {
  Bindings bindings;
  runtime::Executor executor;
};

// Empty while in use: a buffer's owner may call back into the library.
using SpareWorkspace = PerThread<std::unique_ptr<Workspace>>;

void Bind(const Segment& segment, Frame& frame, Bindings& bindings) {
  bindings = segment.bindings;
  for (uint32_t& width : bindings.widths) width = frame.WidthFor(width);
  for (const uint32_t i : segment.width_constants) {
    bindings.constants[i] = frame.WidthFor(static_cast<uint32_t>(bindings.constants[i]));
  }
  for (const StepId id : segment.overwritten) {
    const Step& step = segment.program[id];
    Ref<Buffer>& buffer = frame.registers[segment.reads[step.index]];
    if (buffer->use_count() > 1) buffer = Duplicate(segment.program.backend, step.type, *buffer);
  }
  for (const Register read : segment.reads) bindings.buffers.push_back(frame.registers[read].get());
}

void RunSegment(const Segment& segment, Frame& frame, Workspace& workspace) {
  Bind(segment, frame, workspace.bindings);
  trace_state.flags = (segment.flags & ~ReportingFlags()) | (trace_state.flags & ReportingFlags());
  runtime::Observer::NotifyRun({segment.program, workspace.bindings, segment.plan, nullptr});
  workspace.executor.Run(*segment.plan, segment.program, workspace.bindings);
  Register next = segment.first_write;
  for (schedule::Output& output : workspace.executor.outputs()) {
    frame.registers[next++] = std::move(output.buffer);
  }
  for (const Register unused : segment.releases) frame.registers[unused] = nullptr;
}

// That of a device, if there is one among those of the segments.
Backend& BackendOf(const Script& script) {
  const auto on_device = std::ranges::find_if(script.segments, [](const Segment& segment) {
    return !GetBackend(segment.program.backend).is_host();
  });
  return GetBackend(on_device != script.segments.end() ? on_device->program.backend
                                                       : BackendId::kCpu);
}

Var NewData(BackendId backend, Type type, uint32_t width, Ref<Buffer> buffer) {
  const NodeSpec spec = {.op = Op::kData, .type = type, .backend = backend, .width = width};
  return Graph().AddData(spec, std::move(buffer));
}

}  // namespace

uint32_t ReportingFlags() {
  return static_cast<uint32_t>(Flag::kKernelHistory) | static_cast<uint32_t>(Flag::kPrintIr) |
         static_cast<uint32_t>(Flag::kLaunchBlocking);
}

std::vector<Register> RegistersNeeded(const Script& script, Register first_own) {
  std::vector<bool> is_used(script.register_count);
  for (const Segment& segment : script.segments) {
    for (const Register read : segment.reads) is_used[read] = true;
  }
  for (const Source& result : script.results) {
    if (result.kind == Source::Kind::kRegister) is_used[result.bits] = true;
  }
  for (const auto& [constant, buffer] : script.constants) is_used[constant] = false;
  std::vector<Register> needed;
  for (Register i = 0; i < first_own; ++i) {
    if (is_used[i]) needed.push_back(i);
  }
  return needed;
}

void PlanReleases(Script& script, const std::vector<Register>& kept) {
  std::vector<bool> is_live(script.register_count);
  for (const Register each : kept) is_live[each] = true;
  for (const Source& result : script.results) {
    if (result.kind == Source::Kind::kRegister) is_live[result.bits] = true;
  }
  for (auto segment = script.segments.rbegin(); segment != script.segments.rend(); ++segment) {
    const auto touch = [&](Register each) {
      if (!is_live[each]) segment->releases.push_back(each);
      is_live[each] = true;
    };
    std::ranges::for_each(segment->reads, touch);
    for (Register i = 0; i < segment->plan->plan.outputs.size(); ++i) {
      touch(segment->first_write + i);
    }
  }
}

void Run(const Script& script, Frame& frame) {
  frame.registers.resize(std::max<size_t>(frame.registers.size(), script.register_count));
  for (const auto& [constant, buffer] : script.constants) frame.registers[constant] = buffer;
  if (script.segments.empty()) return;

  std::unique_ptr<Workspace>& spare_workspace = SpareWorkspace::Get();
  std::unique_ptr<Workspace> workspace = std::move(spare_workspace);
  if (workspace == nullptr) workspace = std::make_unique<Workspace>();
  runtime::InterruptFlag().store(0, std::memory_order_relaxed);
  {
    const absl::Cleanup restore = [flags = trace_state.flags, mode = trace_state.recording_mode] {
      trace_state.flags = flags;
      trace_state.recording_mode = mode;
    };
    trace_state.recording_mode = RecordingMode::kReplayed;
    const runtime::Profile::Evaluation evaluation;
    const runtime::BlockingSection blocking;
    RunAsBatch(BackendOf(script), [&] {
      for (const Segment& segment : script.segments) RunSegment(segment, frame, *workspace);
    });
  }
  const auto messages = std::exchange(workspace->executor.messages(), {});
  spare_workspace = std::move(workspace);
  for (const auto& [level, message] : messages) Log(level, message);
}

Var Resolve(const Source& source, const Frame& frame) {
  const uint32_t width = frame.WidthFor(source.width);
  switch (source.kind) {
    case Source::Kind::kRegister:
      return NewData(source.backend, source.type, width, frame.registers[source.bits]);
    case Source::Kind::kLiteral:
      return trace::Literal(source.backend, source.type, source.bits, width);
    case Source::Kind::kArgument: return trace::Argument(source.backend, source.type, source.bits);
    case Source::Kind::kWidth:
      return trace::Argument(source.backend, source.type,
                             frame.WidthFor(static_cast<uint32_t>(source.bits)));
    case Source::Kind::kNone: break;
  }
  return {};
}

Ref<Buffer> Materialize(const Var& var) {
  Bits bits = 0;
  Ref<Buffer> buffer;
  {
    const Graph graph;
    if (var.node()->op == Op::kData) {
      buffer = Ref<Buffer>(var.node()->buffer);
    } else {
      bits = var.node()->bits;
    }
  }
  if (buffer) {
    runtime::WaitFor(*buffer);
    return buffer;
  }
  Backend& backend = GetBackend(var.backend());
  buffer = backend.Allocate(var.type(), var.free_width());
  backend.Initialize({buffer.get(), nullptr, var.type(), bits});
  return buffer;
}

Var DataLike(const Var& like, Ref<Buffer> buffer) {
  return NewData(like.backend(), like.type(), like.free_width(), std::move(buffer));
}

Ref<Buffer> Duplicate(BackendId backend_id, Type type, const Buffer& buffer) {
  Backend& backend = GetBackend(backend_id);
  Ref<Buffer> copy = backend.Allocate(type, static_cast<uint32_t>(buffer.size() / SizeOf(type)));
  backend.Initialize({copy.get(), &buffer, type, 0});
  copy->set_fault(buffer.fault());
  return copy;
}

}  // namespace tracejit::freeze
