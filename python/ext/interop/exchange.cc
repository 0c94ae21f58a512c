#include "python/ext/interop/exchange.h"

#include <array>
#include <memory>
#include <utility>

#include "array/core/convert.h"
#include "backends/runtime/host.h"
#include "interop/dlpack/export.h"
#include "interop/dlpack/import.h"
#include "interop/dlpack/stream.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/function.h"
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
  return array::Coerce(*tensor,
                       tensor->type().WithBackend(wanted.backend(), wanted.differentiable()));
}

Object ImportDlpack(const Arguments& args) {
  const bool copy = AsBool(args[1]);
  interop::ForeignTensor foreign = Consume(args[0]);
  return Wrap(ToArray(
      copy ? interop::ImportCopy(std::move(foreign)) : interop::Import(std::move(foreign)), false));
}

Object ExportDlpack(const Arguments& args) {
  const array::Array& array = RequireArray(args.call, args[0]);
  const bool writable = AsBool(args[2]);
  const bool versioned = AsBool(args[1]);
  const BackendId backend = args.Bool(3, false) ? HostBackend(array) : array.type().backend();
  const interop::Stream stream = args.Given(4) ? interop::Stream(AsInt(args[4])) : std::nullopt;
  interop::Exported exported = interop::ExportArray(array, backend, writable);
  interop::HandOver(backend, stream);
  return ToCapsule(std::move(exported), versioned);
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

void BindExchange(PyObject* module) {
  array_hooks.import_tensor = ImportForConstructor;
  array_hooks.get_buffer = GetBuffer;
  array_hooks.release_buffer = ReleaseBuffer;

  Define(module, "import_dlpack(capsule, copy)", "Returns the tensor in a DLPack capsule.",
         ImportDlpack);
  Define(module, "export_dlpack(array, versioned, writable, to_host=False, stream=None)",
         "Returns a DLPack capsule with the contents of an array.", ExportDlpack);
  Define(module, "can_share(array)", "Returns whether an array can be exported without a copy.",
         [](const Arguments& args) {
           return NewBool(interop::CanShare(RequireArray(args.call, args[0])));
         });
  Define(module, "is_on_cuda(array)", "Returns whether an array belongs to the CUDA backend.",
         [](const Arguments& args) {
           return NewBool(RequireArray(args.call, args[0]).type().backend() == BackendId::kCuda);
         });
  Define(module, "stop_releasing_tensors()",
         "Leaves other libraries' tensors to the operating system from now on.",
         [](const Arguments&) {
           const runtime::BlockingSection section;  // A deleter may be waiting for the GIL.
           interop::StopReleasingForeignTensors();
           return None();
         });
}

}  // namespace tracejit::python
