#include "backends/runtime/transfer.h"

#include <cstring>
#include <memory>
#include <utility>

#include "backends/registry.h"
#include "backends/runtime/backlog.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/faults.h"
#include "backends/runtime/history.h"
#include "backends/runtime/host.h"
#include "backends/runtime/observer.h"
#include "ir/base/error.h"
#include "ir/base/flags.h"
#include "ir/registry/graph.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"

namespace tracejit::runtime {
namespace {

// A buffer, or else the value of all elements.
struct Contents {
  Ref<Buffer> buffer;
  Bits bits = 0;
};

Contents Evaluate(const Var& var) {
  Eval({var});
  const Var value = !trace_state.strict ? var : trace::Expose(var);
  if (!value.is_literal()) Observer::NotifyRead(value);
  Contents contents;
  {
    const Graph graph;
    const Node& node = *value.node();
    if (node.op != Op::kData) return {nullptr, node.bits};
    contents.buffer = Ref<Buffer>(node.buffer);
  }
  WaitFor(*contents.buffer);
  CheckReadable(*contents.buffer);
  return contents;
}

Ref<Buffer> Initialize(const Var& like, const Contents& contents) {
  Backend& backend = GetBackend(like.backend());
  Ref<Buffer> buffer = backend.Allocate(like.type(), like.width());
  {
    const BlockingSection blocking;
    backend.Initialize({buffer.get(), contents.buffer.get(), like.type(), contents.bits});
  }
  if (HasFlag(Flag::kKernelHistory)) {
    HistoryEntry entry;
    entry.kind = contents.buffer ? HistoryEntry::Kind::kCopy : HistoryEntry::Kind::kFill;
    entry.backend = like.backend();
    entry.width = like.width();
    entry.input_count = contents.buffer ? 1 : 0;
    entry.output_count = 1;
    AppendToHistory(std::move(entry));
  }
  return buffer;
}

void Read(const Var& var, const Buffer& buffer, size_t offset, size_t size, void* target) {
  if (HasFlag(Flag::kForbidSynchronization) && var.backend() != BackendId::kScalar) {
    Fail(ErrorKind::kRuntime,
         "tracejit: reading an array waits for its kernel, which JitFlag.ForbidSynchronization "
         "forbids.");
  }
  Backend& backend = GetBackend(var.backend());
  if (size == 0) return;
  if (backend.is_host()) return backend.Download(target, buffer, offset, size);
  const BlockingSection blocking;
  backend.Download(target, buffer, offset, size);
}

}  // namespace

Var Upload(BackendId backend_id, Type type, uint32_t width, absl::FunctionRef<void(void*)> fill) {
  Backend& backend = GetBackend(backend_id);
  Ref<Buffer> buffer = backend.Allocate(type, width);
  if (backend.is_host()) {
    fill(buffer->data());
  } else {
    const auto staging = std::make_unique_for_overwrite<Bits[]>(buffer->size() / sizeof(Bits) + 1);
    fill(staging.get());
    backend.Upload(*buffer, 0, staging.get(), buffer->size());
  }
  return trace::FromBuffer(backend_id, type, width, std::move(buffer));
}

Var Upload(BackendId backend_id, Type type, uint32_t width, const void* elements) {
  Backend& backend = GetBackend(backend_id);
  Ref<Buffer> buffer = backend.Allocate(type, width);
  if (width != 0) backend.Upload(*buffer, 0, elements, buffer->size());
  return trace::FromBuffer(backend_id, type, width, std::move(buffer));
}

void Download(const Var& var, void* elements) {
  const Contents contents = Evaluate(var);
  const size_t size = SizeOf(var.type());
  if (contents.buffer) return Read(var, *contents.buffer, 0, size * var.width(), elements);
  for (size_t i = 0; i < var.width(); ++i) {
    std::memcpy(static_cast<char*>(elements) + i * size, &contents.bits, size);
  }
}

Bits ReadElement(const Var& var, uint32_t index) {
  if (var.is_literal()) return var.literal();
  Contents contents = Evaluate(var);
  const size_t size = SizeOf(var.type());
  if (contents.buffer) Read(var, *contents.buffer, index * size, size, &contents.bits);
  return contents.bits;
}

Ref<Buffer> BufferOf(const Var& var) {
  const Contents contents = Evaluate(var);
  return contents.buffer ? contents.buffer : Initialize(var, contents);
}

Ref<Buffer> CopyOf(const Var& var) { return Initialize(var, Evaluate(var)); }

Var Opaque(const Var& var) {
  if (!var.is_literal() || var.free_width() == 0) return var;
  if (var.free_width() == 1) return trace::Argument(var.backend(), var.type(), var.literal());
  return trace::FromBuffer(var.backend(), var.type(), var.width(), BufferOf(var));
}

Var Migrate(const Var& var, BackendId backend) {
  if (var.backend() == backend) return var;
  if (var.is_literal()) return trace::Literal(backend, var.type(), var.literal(), var.width());
  if (&GetBackend(backend) == &GetBackend(var.backend())) {
    // A borrowed buffer has one node, so that its loan can be ended.
    const Ref<Buffer> buffer = BufferOf(var);
    return trace::FromBuffer(backend, var.type(), var.width(),
                             buffer->is_borrowed() ? CopyOf(var) : buffer);
  }
  return Upload(backend, var.type(), var.width(), [&](void* elements) { Download(var, elements); });
}

}  // namespace tracejit::runtime
