#include "interop/dlpack/export.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "backends/cuda/sharing.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/transfer.h"
#include "interop/dlpack/loan.h"
#include "ir/base/error.h"
#include "ir/registry/graph.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::interop {
namespace {

// A node of its own for a pending elementwise value that has other users. They keep the formula,
// which is cheaper to compute again in a later kernel than to store twice.
Var Unshared(const Var& var) {
  Graph graph;
  Node* node = var.node();
  const bool shared = node->handles.load(std::memory_order_relaxed) > 1 || node->uses > 0;
  if (!shared || Info(node->op).kind == OpKind::kOther || node->scope != nullptr) {
    return graph.Share(node);
  }
  return graph.Add(
      {.op = Op::kCopy, .type = node->type, .backend = node->backend, .width = node->width},
      {node});
}

Ref<Buffer> TakeBuffer(Var var) {
  Ref<Buffer> buffer = runtime::BufferOf(var);
  const BackendId backend = var.backend();
  const Type type = var.type();
  const uint32_t width = var.width();
  var = {};
  if (buffer->use_count() == 1 && !buffer->is_borrowed()) return buffer;
  return runtime::CopyOf(trace::FromBuffer(backend, type, width, std::move(buffer)));
}

// From the shape (2, ...) to (..., 2).
Var Interleave(const Var& parts) {
  const Var lane = trace::Lanes(parts.backend(), parts.width());
  const Var one = trace::LiteralLike(lane, 1);
  const uint32_t count = parts.width() / 2;
  const Var start =
      trace::Apply(Op::kMul, trace::Apply(Op::kAnd, lane, one), trace::LiteralLike(lane, count));
  const Var index = trace::Apply(Op::kAdd, start, trace::Apply(Op::kShr, lane, one));
  return trace::Gather(parts, index, trace::True(parts.backend()));
}

template <typename Managed>
struct Holder {
  static void Delete(Managed* self) {
    const std::unique_ptr<Holder> holder(static_cast<Holder*>(self->manager_ctx));
    const Exported& exported = holder->exported;
    if (exported.backend == BackendId::kCuda) cuda::ReleaseExport(exported.buffer);
  }

  Exported exported;
  array::Shape strides;
  Managed managed = {.dl_tensor = {.device = {kDLCPU, 0}}};
};

template <typename Managed>
Managed* Manage(Exported exported) {
  if (exported.backend == BackendId::kCuda) cuda::PrepareExport();
  auto holder = std::make_unique<Holder<Managed>>();
  array::Shape& shape = (holder->exported = std::move(exported)).shape;
  holder->strides.resize(shape.size());
  int64_t stride = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    holder->strides[i] = stride;
    // Only the shape of an empty tensor can overflow, and its strides mean nothing.
    if (__builtin_mul_overflow(stride, std::max<int64_t>(shape[i], 1), &stride)) stride = 1;
  }
  Managed* managed = &holder->managed;
  const Buffer& buffer = *holder->exported.buffer;
  managed->dl_tensor = {.data = buffer.size() == 0 ? nullptr : buffer.data(),
                        .device = DeviceOf(holder->exported.backend),
                        .ndim = static_cast<int32_t>(shape.size()),
                        .dtype = ToDataType(holder->exported.format),
                        .shape = shape.data(),
                        .strides = holder->strides.data(),
                        .byte_offset = 0};
  managed->deleter = Holder<Managed>::Delete;
  managed->manager_ctx = holder.release();
  return managed;
}

}  // namespace

Exported ExportShared(Tensor tensor, bool may_show_loan) {
  const Var& var = tensor.value.var();
  // A consumer's stream may read it after the call has ended.
  const bool shows_loan = may_show_loan && var.backend() != BackendId::kCuda;
  return {shows_loan ? ViewOf(var) : LastingBufferOf(var),
          var.backend(),
          {var.type()},
          std::move(tensor.shape)};
}

std::vector<Exported> ExportWritable(std::vector<Tensor> tensors) {
  std::vector<Var> vars;
  vars.reserve(tensors.size());
  for (Tensor& tensor : tensors) vars.push_back(std::exchange(tensor.value, {}).var());
  for (Var& var : vars) var = Unshared(var);
  runtime::Flush(vars);

  std::vector<Exported> exports;
  exports.reserve(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    exports.push_back({nullptr,
                       vars[i].backend(),
                       {vars[i].type()},
                       std::move(tensors[i].shape),
                       /*writable=*/true});
    exports.back().buffer = TakeBuffer(std::move(vars[i]));
  }
  return exports;
}

Exported ExportArray(const array::Array& array, BackendId backend, bool writable,
                     bool may_show_loan) {
  std::vector<Tensor> tensors = {ToTensor(array)};
  Tensor& tensor = tensors[0];
  const bool is_complex = array.type().kind() == array::Kind::kComplex;
  if (is_complex) tensor.value = Interleave(tensor.value.var());
  if (backend != tensor.value.backend())
    tensor.value = runtime::Migrate(tensor.value.var(), backend);

  Exported exported = writable ? std::move(ExportWritable(std::move(tensors))[0])
                               : ExportShared(std::move(tensor), may_show_loan);
  if (is_complex) {
    exported.format.encoding = Format::Encoding::kComplex;
    exported.shape.erase(exported.shape.begin());
  }
  return exported;
}

bool CanShare(const array::Array& array) { return !array.type().is_nested(); }

DLManagedTensor* ToManaged(Exported exported) {
  if (!exported.writable) FailInternal("a shared buffer was exported without a read-only flag");
  return Manage<DLManagedTensor>(std::move(exported));
}

DLManagedTensorVersioned* ToVersioned(Exported exported) {
  const bool writable = exported.writable;
  auto* managed = Manage<DLManagedTensorVersioned>(std::move(exported));
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed->flags = writable ? DLPACK_FLAG_BITMASK_IS_COPIED : DLPACK_FLAG_BITMASK_READ_ONLY;
  return managed;
}

}  // namespace tracejit::interop
