#include "python/ext/control/regions.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "ad/function/loop_region.h"
#include "ad/sweep/open_step.h"
#include "array/control/captures.h"
#include "array/control/state.h"
#include "ir/trace/placeholder.h"
#include "python/ext/casters.h"
#include "python/ext/control/captures.h"
#include "python/ext/control/locals.h"
#include "python/ext/control/statements.h"

namespace tracejit::python {
namespace {

uint32_t LoopWidth() {
  uint32_t width = 1;
  for (const ad::LoopRegion* loop = ad::LoopRegion::Current(); loop != nullptr;
       loop = loop->outer()) {
    if (loop->entry) width = std::max(width, loop->entry.width());
  }
  return width;
}

uint32_t UnpinnedWidth(array::Array& array) {
  uint32_t width = 0;
  array::ForEachLeaf(array,
                     [&](array::Array& leaf) { width = std::max(width, leaf.value.free_width()); });
  return width;
}

void CheckCondition(const std::string& call, array::Array& condition) {
  const array::Condition checked(call, condition);
}

void CheckAssignable(const std::string& call, const std::string& name, array::Array& target,
                     array::Array& source) {
  array::CheckSameType(call, name, "after the loop's body", target, source);
}

Object StandIn(PyObject* array) {
  return WrapLike(array, array::StandIn(RequireArray("while_loop", array)));
}

}  // namespace

void BindRegions(PyObject* handle) {
  using py::arg;
  py::module_ module = AsModule(handle);
  module.def("run_while_loop", &RunWhileLoop, arg("loop"), arg("state"), arg("names"), arg("entry"),
             arg("captured"), arg("mode"), arg("compress"), "Returns the final state's arrays.");
  module.def("run_scan", &RunScan, arg("step"), arg("init"), arg("xs"), arg("names"), arg("length"),
             arg("reverse"), arg("budget"), arg("progress"),
             "Returns the arrays of the last carry, and the stacked outputs.");
  module.def("run_iterate", &RunIterate, arg("step"), arg("state"), arg("names"), arg("most"),
             arg("budget"), arg("progress"), "Returns the arrays of the last state.");
  module.def("run_checkpoint", &RunCheckpoint, arg("call"), arg("arguments"),
             "Makes a call whose derivative computes it again.");
  module.def("in_scan_step", &ad::OpenStep::Repeats,
             "Returns whether a scan's step is being traced.");
  module.def("refused_evaluations", &trace::RefusedEvaluations,
             "Returns how often this thread has tried to read a placeholder.");
  module.def("run_if_stmt", &RunIfStmt, arg("arms"), arg("arguments"), arg("references"),
             arg("condition"), arg("on_true"), arg("on_false"), arg("mode"),
             "Returns the merged outputs of two arms.");
  module.def("run_switch", &RunSwitch, arg("arms"), arg("arguments"), arg("index"), arg("active"),
             arg("targets"), arg("mode"), "Returns the merged outputs of the targets.");
  module.def("run_by_value", &RunByValue, arg("function"), arg("arguments"),
             "Returns copies of its results, and undoes its rebinding of `arguments`.");
  py::class_<array::TracedFunc>(module, "TracedFunc", py::module_local())
      .def("call", &CallTracedFunc, "Returns the results for other arguments, or None.")
      .def("layouts", &FuncLayouts, "Returns arrays like the results, which hold nothing.");
  module.def("trace_func", &TraceFunc, arg("function"), arg("arguments"), arg("captures"),
             "Runs by value. Also returns whether the trace became a call, and how to repeat it.");
  module.def("func_signature", &FuncSignature, arg("arguments"),
             "Returns what a trace depends on, of the arguments and of the thread.");
  module.def("check_condition", &CheckCondition, arg("call"), arg("condition"),
             "Raises unless control flow can use it.");
  module.def(
      "in_symbolic_loop", [] { return Scope::BodyOf(trace_state.scope) != nullptr; },
      "Returns whether this thread is recording a loop.");
  module.def("loop_width", &LoopWidth, "Returns the widest condition of the open symbolic loops.");

  module.def("shares_slots", &SharesSlots, arg("a"), arg("b"),
             "Returns whether two PyTrees have a slot in common.");
  module.def("unpinned_width", &UnpinnedWidth, arg("array"),
             "Returns a traced array's width, only to compare with 0 or 1.");
  module.def("is_live", &IsLive, arg("array"),
             "Returns whether it is traced, not empty, and from no region that has ended.");
  module.def("note_escape", &NoteEscape, arg("array"), arg("place"),
             "Returns whether it is symbolic, and if so notes where it was left.");
  module.def("check_assignable", &CheckAssignable, arg("call"), arg("name"), arg("target"),
             arg("source"), "Raises unless a loop's variable keeps its type and size.");
  module.def("stand_in", &StandIn, arg("array"),
             "Returns a copy as from before the innermost region, which sees changes to it.");

  module.def("local_fill", &FillLocal, arg("value"), arg("size"),
             "Returns `size` copies of `value` for each lane.");
  module.def("local_read", &ReadLocal, arg("local"), arg("index"), arg("active"),
             "Returns one element for each lane.");
  module.def("local_write", &WriteLocal, arg("local"), arg("value"), arg("index"), arg("active"),
             "Replaces one element for each lane.");
}

}  // namespace tracejit::python
