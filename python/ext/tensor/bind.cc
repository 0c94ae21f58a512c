#include "python/ext/tensor/bind.h"

#include <cstdint>
#include <optional>

#include "python/ext/casters.h"
#include "python/ext/pytree.h"
#include "python/ext/tensor/arguments.h"
#include "python/ext/tensor/indexing.h"
#include "python/ext/tensor/linear.h"
#include "python/ext/tensor/memory.h"
#include "python/ext/tensor/reductions.h"
#include "python/ext/tensor/shapes.h"
#include "python/ext/tensor/shifts.h"
#include "python/ext/tensor/toolbox.h"

namespace tracejit::python {
namespace {

using py::arg;

void BindScans(py::module_& module) {
  module.def(
      "prefix_reduce",
      [](PyObject* op, PyObject* value, PyObject* axis, std::optional<bool> exclusive,
         bool reverse) {
        constexpr absl::string_view kCall = "tracejit.prefix_reduce()";
        return Scan(kCall, value, axis, {ToReduceOp(kCall, op), exclusive.value_or(true), reverse});
      },
      arg("op"), arg("value"), arg("axis") = 0, arg("exclusive") = true, arg("reverse") = false,
      R"(The running reduction of `value` by `op` along `axis`, or along each of several in turn.

With `exclusive`, a position leaves out its own element, so the first holds the identity of `op`.
With `reverse`, the reduction starts at the end.)");
  module.def(
      "prefix_sum",
      [](PyObject* value, PyObject* axis, bool reverse) {
        return Scan("tracejit.prefix_sum()", value, axis, {ReduceOp::kAdd, true, reverse});
      },
      arg("value"), arg("axis") = 0, arg("reverse") = false,
      "The sum of the elements before each position: [0, a, a + b] for [a, b, c].");
  module.def(
      "cumsum",
      [](PyObject* value, PyObject* axis, bool reverse) {
        return Scan("tracejit.cumsum()", value, axis, {ReduceOp::kAdd, false, reverse});
      },
      arg("value"), arg("axis") = 0, arg("reverse") = false,
      "The sum of the elements up to each position: [a, a + b, a + b + c] for [a, b, c].");
  module.def("compress", &Compress, arg("arg"), py::pos_only(),
             "The positions of the true lanes of a flat mask, in order. It evaluates the mask.");
}

void BindBlocks(py::module_& module) {
  module.def(
      "block_prefix_reduce",
      [](PyObject* op, PyObject* value, int64_t size, std::optional<bool> exclusive, bool reverse) {
        constexpr absl::string_view kCall = "tracejit.block_prefix_reduce()";
        return BlockScan(kCall, value, size,
                         {ToReduceOp(kCall, op), exclusive.value_or(true), reverse});
      },
      arg("op"), arg("value"), Integer("block_size"), arg("exclusive") = true,
      arg("reverse") = false,
      "prefix_reduce() of each run of `block_size` lanes, in each array of the PyTree `value`.");
  module.def(
      "block_prefix_sum",
      [](PyObject* value, int64_t size, std::optional<bool> exclusive, bool reverse) {
        return BlockScan("tracejit.block_prefix_sum()", value, size,
                         {ReduceOp::kAdd, exclusive.value_or(true), reverse});
      },
      arg("value"), Integer("block_size"), arg("exclusive") = true, arg("reverse") = false,
      "block_prefix_reduce() with ReduceOp.Add.");
  module.def(
      "block_reduce",
      [](PyObject* op, PyObject* value, int64_t size, PyObject* mode) {
        constexpr absl::string_view kCall = "tracejit.block_reduce()";
        return BlockReduce(kCall, ToReduceOp(kCall, op), value, size, mode);
      },
      arg("op"), arg("value"), Integer("block_size"), arg("mode") = py::none(),
      R"(Reduces each run of `block_size` lanes to one, in each array of the PyTree `value`.

The last run may be shorter. `mode` changes nothing.)");
  module.def(
      "block_sum",
      [](PyObject* value, int64_t size, PyObject* mode) {
        return BlockReduce("tracejit.block_sum()", ReduceOp::kAdd, value, size, mode);
      },
      arg("value"), Integer("block_size"), arg("mode") = py::none(),
      "block_reduce() with ReduceOp.Add.");
}

void BindShapes(py::module_& module) {
  module.def("ravel", &Ravel, arg("array"), arg("order") = "A",
             R"(All elements of `array` in one flat array.

With order 'C' the last index runs fastest, and with 'F' the first. 'A' means 'C' for tensors and
'F' for nested arrays, whose components then alternate: x0, y0, x1, y1, ...)");
  module.def("unravel", &Unravel, arg("dtype"), arg("array"), arg("order") = "A",
             "Makes a nested `dtype` from a flat `array`; the reverse of ravel().");
  module.def(
      "sort", &Sort, arg("value"), py::pos_only(), Integer("axis") = -1, arg("descending") = false,
      "A flat array or a tensor sorted along `axis`. It is stable, and NaN counts as largest.");
  module.def("argsort", &Argsort, arg("value"), py::pos_only(), Integer("axis") = -1,
             arg("descending") = false,
             "The UInt32 positions along `axis` from which sort() takes its elements.");
  module.def("slice_index", &SliceIndex, arg("dtype"), arg("shape"), arg("indices"),
             R"(Works out `tensor[indices]` for a tensor of the given `shape`, without reading it.

Returns the result's shape, and the positions of its elements in `tensor.array` as a `dtype`.)");
}

void BindFilters(py::module_& module) {
  module.def("convolve", &Convolve, arg("source"), arg("filter"), arg("filter_radius") = py::none(),
             py::kw_only(), arg("axis") = py::none(), arg("boundary") = "zero",
             arg("normalize") = false, arg("mode") = py::none(),
             R"(Convolves a tensor or a flat array with a filter.

The result has the shape of `source`, and is centred as by NumPy's mode 'same'. `filter` is one of:

- a sequence or a flat array of coefficients, which may be differentiable;
- a function, which is sampled at the integers from `-filter_radius` to `filter_radius`;
- the name of one of resample()'s filters, stretched by the factor `filter_radius`;
- a kernel of two or more axes, as a tensor that may be differentiable, or as nested sequences.

The first three apply along `axis`, or else along each axis. A kernel needs one `axis` for each of
its own, unless `source` has just as many.

`boundary` says what lies before `a b c d`, and likewise after it: 'zero' (0 0 0), 'nearest'
(a a a), 'wrap' (b c d), 'reflect' (c b a) or 'mirror' (d c b). With `normalize`, each output is
divided by the sum of the coefficients that met an element. `mode` changes nothing.)");
  module.def(
      "resample", &Resample, arg("source"), arg("shape"), arg("filter") = "cubic",
      arg("filter_radius") = py::none(), arg("boundary") = "zero", arg("mode") = py::none(),
      R"(Scales a tensor or a flat array to `shape`, one axis after the other, as an image is.

`filter` is 'box', 'linear', 'hamming', 'cubic', 'lanczos' or 'gaussian', or a function of the
offset in samples, which is used up to `filter_radius`. It is widened for an axis that shrinks, and
the weights of each output sum to one. See convolve() for `boundary`. `mode` changes nothing.)");
}

// What the package's Python code builds on. A first argument names the public function in messages.
void BindPrimitives(py::module_& module) {
  module.def("_reshape", &Reshape, "reshape(), with None for the type of the value itself.");
  module.def(
      "_map_arrays",
      [](absl::string_view call, PyObject* tree, PyObject* function) {
        return MapArrays(call, tree, [&](PyObject* leaf) { return Call(function, {leaf}); });
      },
      "Maps the arrays of a PyTree.");
  module.def("_concatenate", &Concatenate, "Joins tensors or flat arrays.");
  module.def("_permute", &Permute, "Reorders axes.");
  module.def("_replicate", &Replicate, "Repeats each element along an axis, and then the whole.");
  module.def("_tensor_matmul", &TensorMatmul, "matmul() where either operand is a tensor.");
  module.def("_broadcast_to", &BroadcastTo, "broadcast_to(), for a tensor or a flat array.");
  module.def("_searchsorted", &SearchSorted, "searchsorted(), without a sorter.");
  module.def("_einsum", &Einsum, "einsum(), for a string and a list of operands.");
  module.def("_eye", &Eye, "eye(), with all arguments.");
  module.def("_mod", &Modulo, "mod().");
}

}  // namespace

void BindTensors(PyObject* handle) {
  BindMemoryOperations(handle);
  BindReductions(handle);
  BindShifts(handle);
  py::module_ module = AsModule(handle);
  BindScans(module);
  BindBlocks(module);
  BindShapes(module);
  BindFilters(module);
  BindPrimitives(module);
}

}  // namespace tracejit::python
