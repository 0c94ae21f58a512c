#include "python/ext/interop/exchange.h"

#include <array>
#include <memory>
#include <utility>

#include "array/core/convert.h"
#include "interop/dlpack/export.h"
#include "interop/dlpack/import.h"
#include "interop/dlpack/stream.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/hooks.h"
#include "python/ext/interop/capsule.h"

namespace tracejit::python {
namespace {

BackendId HostBackend(const array::Array& array) {
  const BackendId backend = array.type().backend();
  return backend == BackendId::kCuda ? BackendId::kCpu : backend;
}

array::ArrayRef ToArray(interop::Imported imported, bool complex_allowed) {
  if (imported.is_complex && !complex_allowed) {
    Fail(ErrorKind::kType,
         "tracejit: only a complex array can be made from complex elements. Construct a Complex2f, "
         "or pass the real and imaginary parts.");
  }
  return interop::ToArray(std::move(imported.tensor));
}

array::ArrayRef ImportForConstructor(PyObject* object, const array::ArrayType& wanted) {
  const Object capsule = Call(Import("tracejit.interop._exchange", "capsule_of").get(), {object});
  const array::ArrayRef tensor =
      ToArray(interop::ImportCopy(Consume(capsule.get())), wanted.kind() == array::Kind::kComplex);
  if (tensor->type().backend() == BackendId::kCuda) {
    Call(Import("tracejit.interop._exchange", "finish_copy").get(), {object});
  }
  return array::Coerce(*tensor,
                       tensor->type().WithBackend(wanted.backend(), wanted.differentiable()));
}

// In the notation of the struct module, or null if it has none.
const char* BufferFormat(interop::Format format) {
  static constexpr std::array<const char*, kTypeCount> kCodes = {"?", "b", "B", "h", "H", "i",
                                                                 "I", "l", "L", "e", "f", "d"};
  if (format.encoding != interop::Format::Encoding::kComplex) {
    return kCodes[static_cast<int>(format.stored)];
  }
  if (format.stored == Type::kFloat16) return nullptr;
  return format.stored == Type::kFloat32 ? "Zf" : "Zd";
}

struct BufferView {
  interop::Exported exported;
  array::Shape strides;
};

int GetBuffer(PyObject* self, Py_buffer* view, int flags) {
  view->obj = nullptr;
  return GuardStatus([&] {
    if ((flags & PyBUF_WRITABLE) != 0) {
      Raise(PyExc_BufferError, TypeName(self),
            ": the buffer of an array is read-only. Use numpy() for a copy that can be written.");
    }
    const array::Array& array = Unwrap(self);
    // Some consumers of plain bytes, such as torch.asarray, write to them all the same.
    const bool shaped = (flags & PyBUF_ND) == PyBUF_ND;
    auto held = std::make_unique<BufferView>(
        BufferView{interop::ExportArray(array, HostBackend(array), /*writable=*/!shaped), {}});
    interop::Exported& exported = held->exported;
    const char* format = BufferFormat(exported.format);
    if (format == nullptr) {
      Raise(PyExc_BufferError, TypeName(self), ": buffers have no format for these elements.");
    }
    const int item_size = interop::ToDataType(exported.format).bits / 8;
    const int rank = static_cast<int>(exported.shape.size());
    held->strides.resize(rank);
    PyBuffer_FillContiguousStrides(rank, exported.shape.data(), held->strides.data(), item_size,
                                   'C');
    *view = {.buf = exported.buffer->data(),
             .len = static_cast<Py_ssize_t>(array::ElementCount(exported.shape)) * item_size,
             .itemsize = item_size,
             .readonly = 1,
             .ndim = shaped ? rank : 1,
             .format = (flags & PyBUF_FORMAT) != 0 ? const_cast<char*>(format) : nullptr,
             .shape = shaped && rank > 0 ? exported.shape.data() : nullptr,
             .strides = (flags & PyBUF_STRIDES) == PyBUF_STRIDES && rank > 0 ? held->strides.data()
                                                                             : nullptr};
    if ((flags & PyBUF_F_CONTIGUOUS) == PyBUF_F_CONTIGUOUS &&
        PyBuffer_IsContiguous(view, 'F') == 0) {
      Raise(PyExc_BufferError, TypeName(self), ": the buffer of an array is in row-major order.");
    }
    view->internal = held.release();
    view->obj = Py_NewRef(self);
  });
}

void ReleaseBuffer(PyObject* /*self*/, Py_buffer* view) {
  delete static_cast<BufferView*>(view->internal);
}

}  // namespace

void ConnectExchange() {
  array_hooks.import_tensor = ImportForConstructor;
  array_hooks.get_buffer = GetBuffer;
  array_hooks.release_buffer = ReleaseBuffer;
}

array::ArrayRef ImportDlpack(PyObject* capsule, PyObject* copy) {
  if (AsBool(copy)) return ToArray(interop::ImportCopy(Consume(capsule)), false);
  interop::Imported imported = interop::Import(Consume(capsule));
  if (copy != Py_None && imported.is_copy) {
    Raise(PyExc_BufferError,
          "tracejit.from_dlpack(): bfloat16 elements, and any that are not aligned in memory, need "
          "a copy. Pass copy=None.");
  }
  return ToArray(std::move(imported), false);
}

Object ExportDlpack(const array::Array& array, bool versioned, bool writable, bool to_host,
                    PyObject* stream, bool may_show_loan) {
  const BackendId backend = to_host ? HostBackend(array) : array.type().backend();
  const interop::Stream consumer =
      stream != Py_None ? interop::Stream(AsInt(stream)) : std::nullopt;
  interop::CheckStream(backend, consumer);
  interop::Exported exported = interop::ExportArray(array, backend, writable, may_show_loan);
  interop::HandOver(backend, consumer);
  return ToCapsule(std::move(exported), versioned);
}

}  // namespace tracejit::python
