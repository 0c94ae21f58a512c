#include "python/ext/autodiff/bind.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ad/function/batch.h"
#include "ad/sweep/isolation.h"
#include "python/ext/autodiff/custom.h"
#include "python/ext/autodiff/custom_jvp.h"
#include "python/ext/autodiff/gradients.h"
#include "python/ext/autodiff/members.h"
#include "python/ext/autodiff/transforms.h"
#include "python/ext/casters.h"
#include "python/ext/frames.h"
#include "python/ext/function.h"

namespace tracejit::python {
namespace {

using py::arg;

constexpr char kFlagsDoc[] = " `flags` combines members of ADFlag.";
constexpr int kDefaultFlags = ad::kDefaultTraversal;

void BindTracking(py::module_& module) {
  Define(module.ptr(), "enable_grad(*args)",
         "Starts to differentiate by the floating-point arrays of the `.ad` modules in the PyTrees "
         "`args`. Everything else in them is ignored. It does nothing inside a suspend_grad() "
         "without arguments.",
         [](const Arguments& args) {
           SetGradEnabled(args.call, args.named, true);
           return None();
         });
  module.def(
      "disable_grad",
      [](const py::args& trees) { SetGradEnabled("tracejit.disable_grad()", Rest(trees), false); },
      "Detaches the arrays in the PyTrees `args`, in place.");
  module.def(
      "set_grad_enabled",
      [](PyObject* tree, PyObject* value) {
        SetGradEnabled("tracejit.set_grad_enabled()", {tree}, AsBool(value));
      },
      arg("arg"), arg("value"), py::pos_only(),
      "Calls enable_grad if `value` is true, and otherwise disable_grad.");
  Define(module.ptr(), "grad_enabled(*args)",
         "Returns whether derivatives are tracked for any array in the PyTrees `args`.",
         [](const Arguments& args) { return NewBool(GradEnabled(args.named)); });
  Define(module.ptr(), "detach(arg, preserve_type=True)",
         "Returns a copy of a PyTree without derivatives. Unless `preserve_type`, its arrays have "
         "the types from outside the `.ad` modules.",
         [](const Arguments& args) { return Detach(args[0], args.Bool(1, true)); });
  module.def(
      "replace_grad", &ReplaceGrad, arg("primal"), arg("source"), py::pos_only(),
      "Returns the value of `primal` with the derivative of `source`. The two are promoted and "
      "broadcast, and may be PyTrees.");
}

void BindStorage(py::module_& module) {
  Define(module.ptr(), "stored_grad(arg, preserve_type=True)",
         "Returns the gradients stored for a PyTree, and zeros where there are none. Unless "
         "`preserve_type`, they have the types from outside the `.ad` modules.",
         [](const Arguments& args) { return GradOf(args[0], args.Bool(1, true)); });
  module.def(
      "set_grad", &SetGrad, arg("target"), arg("source"),
      "Stores `source` as the gradient of the PyTree `target`. It is converted and broadcast, "
      "and summed for an array of width 1. Arrays that track no derivative are skipped.");
  module.def("has_grad", &HasGrad, "Returns whether any gradient is stored for a PyTree.");
  module.def("accum_grad", &AccumGrad, arg("target"), arg("source"),
             "Like set_grad, but adds to the stored gradient.");
  module.def("clear_grad", &ClearGrad, arg("arg"), py::pos_only(),
             "Drops the gradients stored for a PyTree.");
  AddProperty(
      "grad", "The stored gradient, as grad() gives it and set_grad() takes it.",
      [](PyObject* self) { return GradOf(self, true); }, &SetGrad);
}

// `name` is "forward" or "backward", and `reach` ends the sentence that says how far it goes.
void BindDirection(py::module_& module, ad::Mode mode, const std::string& name, const char* reach) {
  for (const bool keep_seeds : {false, true}) {
    const std::string full_name = keep_seeds ? name + "_from" : name;
    const char* start =
        keep_seeds ? "Propagates the gradient stored for `arg`, or ones if there is none, "
                   : "Sets the gradient of every element of `arg` to 1, and propagates it ";
    Define(module.ptr(), absl::StrCat(full_name, "(arg, flags=", kDefaultFlags, ")"),
           absl::StrCat(start, reach, kFlagsDoc), [=](const Arguments& args) {
             PropagateFrom(args.call, mode, args[0], args[1], keep_seeds);
             return None();
           });
  }
  module.def(
      (name + "_to").c_str(),
      [mode, call = array::CallText(name + "_to")](const py::args& trees, PyObject* flags,
                                                   PyObject* tree) {
        return PropagateTo(
            call, mode, trees.empty() && tree != Py_None ? Leaves(&tree, 1) : Rest(trees), flags);
      },
      Omissible("flags", "7"), arg("arg") = py::none(),
      absl::StrCat("Propagates stored gradients ", name,
                   " as far as `args`, and returns theirs: a tuple unless there is one argument.",
                   kFlagsDoc)
          .c_str());
}

void BindTraversals(py::module_& module) {
  module.def(
      "enqueue",
      [](PyObject* mode, const py::args& trees, PyObject* tree) {
        Enqueue(mode, Rest(trees));
        if (tree != Py_None) Enqueue(mode, {tree});
      },
      arg("mode"), arg("arg") = py::none(),
      "Adds to this thread's next traverse() all that follows the arrays in `args` or `arg` "
      "(ADMode.Forward), or all that precedes them (ADMode.Backward).");
  module.def(
      "traverse", &Traverse, arg("mode"), arg("flags") = kDefaultFlags,
      absl::StrCat("Propagates stored gradients through what was enqueued.", kFlagsDoc).c_str());
  BindDirection(module, ad::Mode::kForward, "forward", "to all that was computed from it.");
  BindDirection(module, ad::Mode::kBackward, "backward", "to all that it was computed from.");
}

void BindScopes(py::module_& module) {
  module.def("close_frame", &CloseFrame, "Ends a scope of this thread, and any inside it.");
  module.def(
      "open_recording_scope",
      [](bool resume, const py::args& trees) { return OpenRecordingScope(resume, Rest(trees)); },
      "Resumes or suspends recording. Returns a frame, or None if nothing changes.");
  module.def(
      "open_isolation", [] { return OpenFrame<ad::Isolation>(); },
      "Begins to hold back gradients, and returns a frame.");
  module.def(
      "finish_isolation", [](PyObject* frame) { Frame<ad::Isolation>(frame)->Finish(); },
      "Propagates what was held back.");
}

void BindTransforms(py::module_& module) {
  module.def("watch", &Watch, "Returns a copy of a PyTree to differentiate by.");
  module.def("has_outer_derivative", &HasOuterDerivative,
             "Returns whether anything but what is watched is being differentiated by.");
  module.def("pushforward", &Pushforward, "Returns the tangents of the outputs.");
  module.def("pullback", &Pullback, "Returns the cotangents of what is watched.");
  module.def("pair_with_gradient", &PairWithGradient,
             "Returns each flat array of a PyTree with the gradient that set_grad would give it.");
  module.def("differentiable_leaves", &DifferentiableLeaves,
             "Returns the flat arrays in a PyTree that can have a derivative, in their own slots.");
  module.def("attach_custom", &AttachCustom,
             "Puts the outputs on the tape, in place. The three lists hold flat arrays.");
  module.def("is_transposing", &IsTransposing,
             "Returns whether reverse mode has the named rule apply its function to a tangent.");
  module.def("attach_jvp", &AttachJvp,
             "Returns a copy of the result whose tangent is `rule(arguments, tangents)`.");
}

void BindMembers(py::module_& module) {
  module.def("member_parameters", &MemberParameters,
             "Returns, for each array of a batch, one that stands for any of its members.");
  module.def(
      "open_member_scope", [](uint32_t size) { return OpenFrame<ad::MemberScope>(size); },
      "Begins to trace a function for so many members, and returns a frame.");
  module.def(
      "member_objection",
      [](PyObject* frame) { return Frame<ad::MemberScope>(frame)->Objection(); },
      "Returns why the trace cannot stand for all members, or None.");
  module.def(
      "member_has_read", [](PyObject* frame) { return Frame<ad::MemberScope>(frame)->HasRead(); },
      "Returns whether the function has tried to read what depends on a member.");
  module.def(
      "member_span",
      [](PyObject* frame) {
        const ad::TapeSpan span = Frame<ad::MemberScope>(frame)->span();
        return std::pair(span.first, span.end);
      },
      "Returns the function's part of the tape.");
  module.def("map_members", &MapMembers, "Returns the results for a batch of arguments.");
  module.def("widest_member", &WidestMember,
             "Returns the most lanes of any value between the parameters and the results.");
}

}  // namespace

void BindAutodiff(PyObject* handle) {
  py::module_ module = AsModule(handle);
  BindTracking(module);
  BindStorage(module);
  BindTraversals(module);
  BindScopes(module);
  BindTransforms(module);
  BindMembers(module);
}

}  // namespace tracejit::python
