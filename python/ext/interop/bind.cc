#include "python/ext/interop/bind.h"

#include "backends/runtime/host.h"
#include "interop/call/call.h"
#include "interop/dlpack/copy_into.h"
#include "interop/dlpack/export.h"
#include "interop/dlpack/foreign_tensor.h"
#include "interop/dlpack/format.h"
#include "interop/dlpack/stream.h"
#include "ir/trace/placeholder.h"
#include "python/ext/casters.h"
#include "python/ext/coerce.h"
#include "python/ext/interop/caller.h"
#include "python/ext/interop/calls.h"
#include "python/ext/interop/capsule.h"
#include "python/ext/interop/exchange.h"
#include "python/ext/interop/rule.h"

namespace tracejit::python {
namespace {

using array::Array;
using py::arg;

array::ArrayRef Placeholder(absl::string_view dtype, PyObject* shape, bool cuda) {
  return interop::ToArray(interop::Placeholder(cuda ? BackendId::kCuda : BackendId::kCpu,
                                               interop::TypeNamed(dtype), ToShape("wrap", shape)));
}

array::ArrayRef AbstractTensor(absl::string_view dtype, PyObject* shape, bool cuda) {
  const array::Shape sizes = ToShape("wrap", shape);
  return interop::ToArray(
      {trace::Placeholder(cuda ? BackendId::kCuda : BackendId::kCpu, interop::TypeNamed(dtype),
                          array::ElementCount(sizes)),
       sizes});
}

Object DescribeTensor(PyObject* array) {
  const interop::Tensor tensor = interop::ToTensor(RequireArray("wrap", array));
  return NewTuple({NewString(interop::DtypeName(tensor.value.type())), NewIntTuple(tensor.shape),
                   NewBool(tensor.value.backend() == BackendId::kCuda)});
}

Object DescribeCapsule(PyObject* capsule) {
  const DLTensor& view = Peek(capsule);
  return NewTuple({NewString(interop::DtypeName(interop::FormatOf(view.dtype).stored)),
                   NewIntTuple(array::Shape(view.shape, view.shape + view.ndim)),
                   NewBool(interop::BackendOf(view.device) == BackendId::kCuda)});
}

interop::Stream CudaStream(PyObject* number) {
  const interop::Stream stream = number != Py_None ? interop::Stream(AsInt(number)) : std::nullopt;
  interop::CheckStream(BackendId::kCuda, stream);
  return stream;
}

void BindStreams(py::module_& module) {
  module.def(
      "hand_over",
      [](PyObject* stream) { interop::HandOver(BackendId::kCuda, CudaStream(stream)); },
      "Makes a CUDA stream wait for all that has been launched.");
  module.def(
      "take_over",
      [](PyObject* stream) { interop::TakeOver(BackendId::kCuda, CudaStream(stream)); },
      "Makes later launches wait for all that is on a CUDA stream.");
  module.def(
      "copy_into",
      [](PyObject* capsule, const Array& array) {
        interop::CopyInto(Peek(capsule), interop::ToTensor(array));
      },
      "Copies a tensor to the memory in a DLPack capsule.");
  module.def("describe_capsule", &DescribeCapsule,
             "Returns for the tensor in a DLPack capsule what describe_tensor does.");
}

void BindExchange(py::module_& module) {
  ConnectExchange();
  module.def("import_dlpack", &ImportDlpack, arg("capsule"), arg("copy"),
             "Returns the tensor in a DLPack capsule.");
  module.def("export_dlpack", &ExportDlpack, arg("array"), arg("versioned"), arg("writable"),
             arg("to_host") = false, arg("stream") = py::none(), arg("may_show_loan") = false,
             "Returns a DLPack capsule with the contents of an array.");
  module.def(
      "can_share", [](const Array& array) { return interop::CanShare(array); },
      "Returns whether an array can be exported without a copy.");
  module.def(
      "is_on_cuda", [](const Array& array) { return array.type().backend() == BackendId::kCuda; },
      "Returns whether an array belongs to the CUDA backend.");
  module.def("native_caller", &NativeCaller,
             "Returns the file name of the nearest other extension module on the stack.");
  // A deleter may be waiting for the GIL.
  module.def("stop_releasing_tensors", &interop::StopReleasingForeignTensors,
             py::call_guard<runtime::BlockingSection>(),
             "Leaves other libraries' tensors to the operating system from now on.");
}

void BindCalls(py::module_& module) {
  py::class_<interop::Call>(module, "ForeignCall", py::module_local(),
                            "A traced call that another library made.")
      .def("derive", &DeriveCall, arg("forward"), arg("seeds"), arg("differentiable"),
           "Traces a derivative, and returns it as another call.")
      .def("finish_batch", &FinishBatch, arg("batch"), arg("inputs"),
           "Evaluates a call on abstract tensors for pairs of one and its contents in a batch. "
           "Returns the outputs as DLPack capsules.")
      .def(
          "outputs", [](const interop::Call& call) { return WrapTensors(call.outputs()); },
          "Returns the outputs of an unfinished call as tensors.");
  module.def("record_foreign_call", &RecordCall,
             "Traces a function from a list of tensors to a list of arrays, and returns the call. "
             "Each input is an array, or a DLPack capsule whose memory is borrowed.");
  module.def("finish_calls", &FinishCalls, arg("calls"),
             "Evaluates calls together, and returns all their outputs as DLPack capsules.");
  module.def("placeholder", &Placeholder, "Returns a tensor that cannot be read.");
  module.def("abstract_tensor", &AbstractTensor,
             "Returns a tensor that stands for any member of a batch.");
  module.def("describe_tensor", &DescribeTensor,
             "Returns the arguments for an array's placeholder.");
  module.def("attach_rule", &AttachRule, "Puts the results of another library on the tape.");
  module.attr("PLACEHOLDER_READ") = NewString(interop::kPlaceholderRead);
}

}  // namespace

void BindInterop(PyObject* handle) {
  py::module_ module = AsModule(handle);
  BindExchange(module);
  BindStreams(module);
  BindCalls(module);
}

}  // namespace tracejit::python
