#include "python/ext/control/statements.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "array/control/branches.h"
#include "array/control/loops.h"
#include "array/control/scan.h"
#include "array/control/state.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/frames.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayRef;
using array::Arrays;

ArrayRef ToArray(PyObject* object) { return ArrayRef(&RequireArray("control flow", object)); }

Arrays ToArrays(PyObject* list) {
  Arrays arrays;
  for (const Object& item : Items(list)) arrays.push_back(ToArray(item.get()));
  return arrays;
}

// A list of `arrays`, with the classes of the objects in `like`.
Object WrapAll(const Arrays& arrays, std::vector<Object> like) {
  if (like.size() != arrays.size()) FailInternal("a statement has lost an array");
  for (size_t i = 0; i < like.size(); ++i) like[i] = WrapLike(like[i].get(), arrays[i]);
  return NewList(like);
}

array::Mode ToMode(PyObject* mode) {
  if (mode == Py_None) return array::Mode::kDefault;
  return AsString(mode) == "symbolic" ? array::Mode::kSymbolic : array::Mode::kEvaluated;
}

Object CallMethod(PyObject* self, const char* name, absl::Span<PyObject* const> arguments = {}) {
  const FrameBarrier barrier;
  return Call(GetAttr(self, name).get(), arguments);
}

array::Describe Describer(PyObject* self) {
  return [self](Array& array) {
    return std::string(
        AsString(CallMethod(self, "describe", {Wrap(ArrayRef(&array)).get()}).get()));
  };
}

class BoundArms {
 public:
  BoundArms(PyObject* self, PyObject* mode)
      : options{
            .mode = ToMode(mode), .match = [this] { return Match(); }, .describe = Describer(self)},
        self_(self) {}

  array::Arm ArmOf(PyObject* function) const {
    return [self = self_, function](const Arrays&) {
      return ToArrays(CallMethod(self, "run", {function}).get());
    };
  }
  Object WrapOutputs(const Arrays& outputs) { return WrapAll(outputs, std::move(like_)); }

  array::BranchOptions options;

 private:
  std::vector<array::Output> Match() {
    std::vector<array::Output> outputs;
    for (const Object& row : Items(CallMethod(self_, "match").get())) {
      const std::vector<Object> fields = Items(row.get());
      array::Output& output = outputs.emplace_back();
      output.name = AsString(fields.at(0).get());
      for (const Object& position : Items(fields.at(1).get())) {
        output.positions.emplace_back();
        if (position.get() != Py_None) output.positions.back() = AsInt(position.get());
      }
      output.otherwise = ArrayRef(UnwrapOrNull(fields.at(2).get()));
      like_.push_back(fields.at(3));
    }
    return outputs;
  }

  PyObject* self_;
  std::vector<Object> like_;
};

// Calls `function` without arguments, and notes the objects that it gives in `like`.
array::Arm Callback(PyObject* function, std::vector<Object>& like) {
  return [function, &like](const Arrays&) {
    const Object results = CallMethod(function, "__call__");
    like = Items(results.get());
    return ToArrays(results.get());
  };
}

// Calls Python's `step(carry, x)`.
class BoundStep {
 public:
  BoundStep(PyObject* step, PyObject* carry, std::vector<Object> xs)
      : step_(step), carry_(Items(carry)), xs_(std::move(xs)) {}

  array::ScanResult Run(const Arrays& carry, const Arrays& x) {
    const std::vector<Object> result =
        Items(CallMethod(step_, "__call__", {WrapCarry(carry).get(), WrapAll(x, xs_).get()}).get());
    return {ToArrays(result.at(0).get()), ToArrays(result.at(1).get())};
  }
  Object WrapCarry(const Arrays& carry) const { return WrapAll(carry, carry_); }

 private:
  PyObject* step_;
  std::vector<Object> carry_;
  std::vector<Object> xs_;
};

array::ScanOptions ToScanOptions(PyObject* names, PyObject* length, PyObject* budget,
                                 bool progress) {
  array::ScanOptions options = {.progress = progress};
  if (length != Py_None) options.length = AsInt(length);
  if (budget != Py_None) options.memory_budget = AsInt(budget);
  for (const Object& name : Items(names)) options.names.emplace_back(AsString(name.get()));
  return options;
}

}  // namespace

Object RunScan(PyObject* step, PyObject* init, PyObject* xs, PyObject* names, PyObject* length,
               bool reverse, PyObject* budget, bool progress) {
  const FrameBarrier barrier;
  BoundStep bound(step, init, Items(xs));
  array::ScanOptions options = ToScanOptions(names, length, budget, progress);
  options.reverse = reverse;
  const array::ScanResult result = array::Scan(
      ToArrays(init), ToArrays(xs),
      [&](const Arrays& carry, const Arrays& x) { return bound.Run(carry, x); }, options);
  std::vector<Object> outputs;
  outputs.reserve(result.outputs.size());
  for (const ArrayRef& output : result.outputs) outputs.push_back(Wrap(output));
  return NewTuple({bound.WrapCarry(result.carry), NewList(outputs)});
}

Object RunIterate(PyObject* step, PyObject* state, PyObject* names, PyObject* most,
                  PyObject* budget, bool progress) {
  const FrameBarrier barrier;
  BoundStep bound(step, state, {});
  return bound.WrapCarry(array::Iterate(
      ToArrays(state), [&](const Arrays& carry) { return bound.Run(carry, {}).carry; },
      ToScanOptions(names, most, budget, progress)));
}

void RunCheckpoint(PyObject* call, PyObject* arguments) {
  const FrameBarrier barrier;
  array::Checkpoint(ToArrays(arguments),
                    [&] { return ToArrays(CallMethod(call, "__call__").get()); });
}

Object RunWhileLoop(PyObject* loop, PyObject* state, PyObject* names, Array& entry,
                    PyObject* captured, PyObject* mode, PyObject* compress) {
  const FrameBarrier barrier;
  const std::vector<Object> like = Items(state);
  std::optional<Arrays> last;
  const auto call = [&](const char* method, const Arrays& arrays) {
    const bool is_last =
        last && std::ranges::equal(*last, arrays, {}, &ArrayRef::get, &ArrayRef::get);
    last.reset();
    return CallMethod(loop, method, {(is_last ? None() : WrapAll(arrays, like)).get()});
  };
  const auto test = [&](Arrays& arrays) {
    const std::vector<Object> result = Items(call("test", arrays).get());
    if (result.at(1).get() != Py_None) arrays = ToArrays(result[1].get());
    last = arrays;
    return ToArray(result[0].get());
  };
  const auto step = [&](Arrays& arrays) { last = arrays = ToArrays(call("step", arrays).get()); };

  array::WhileOptions options = {.mode = ToMode(mode),
                                 .entry = ArrayRef(&entry),
                                 .captured = ToArrays(captured),
                                 .describe = Describer(loop)};
  options.on_restart = [&] {
    last.reset();
    CallMethod(loop, "restart");
  };
  if (compress != Py_None) options.compress = AsBool(compress);
  for (const Object& name : Items(names)) options.names.emplace_back(AsString(name.get()));
  return WrapAll(array::WhileLoop(ToArrays(state), test, step, options), like);
}

Object RunIfStmt(PyObject* arms, PyObject* arguments, PyObject* references, Array& condition,
                 PyObject* on_true, PyObject* on_false, PyObject* mode) {
  const FrameBarrier barrier;
  BoundArms bound(arms, mode);
  bound.options.references = ToArrays(references);
  return bound.WrapOutputs(array::IfStmt(ToArrays(arguments), condition, bound.ArmOf(on_true),
                                         bound.ArmOf(on_false), bound.options));
}

Object RunSwitch(PyObject* arms, PyObject* arguments, Array& index, PyObject* active,
                 PyObject* targets, PyObject* mode) {
  const FrameBarrier barrier;
  BoundArms bound(arms, mode);
  const std::vector<Object> functions = Items(targets);
  absl::node_hash_map<PyObject*, array::Arm> distinct;
  std::vector<const array::Arm*> listed;
  listed.reserve(functions.size());
  for (const Object& function : functions) {
    listed.push_back(
        &distinct.try_emplace(function.get(), bound.ArmOf(function.get())).first->second);
  }
  const ArrayRef lanes = Coerce(index.type().flat().mask(), active);
  return bound.WrapOutputs(
      array::Switch(index, *lanes, listed, ToArrays(arguments), bound.options));
}

Object RunByValue(PyObject* function, PyObject* arguments) {
  const FrameBarrier barrier;
  std::vector<Object> like;
  const Arrays results = array::CallByValue(Callback(function, like), ToArrays(arguments));
  return WrapAll(results, std::move(like));
}

std::tuple<Object, bool, std::optional<array::TracedFunc>> TraceFunc(PyObject* function,
                                                                     PyObject* arguments,
                                                                     PyObject* captures) {
  const FrameBarrier barrier;
  std::vector<Object> like;
  array::TracedFunc::Outcome outcome =
      array::TracedFunc::Trace(Callback(function, like), ToArrays(arguments), ToArrays(captures));
  return {WrapAll(outcome.results, std::move(like)), outcome.is_function, std::move(outcome.trace)};
}

Object FuncSignature(PyObject* arguments) {
  const std::vector<uint64_t> signature = array::SignatureOf(ToArrays(arguments));
  return Own(
      PyBytes_FromStringAndSize(reinterpret_cast<const char*>(signature.data()),
                                static_cast<Py_ssize_t>(signature.size() * sizeof(uint64_t))));
}

Object CallTracedFunc(const array::TracedFunc& traced, PyObject* arguments, PyObject* like) {
  const std::optional<Arrays> results = traced.Call(ToArrays(arguments));
  return results ? WrapAll(*results, Items(like)) : None();
}

Object FuncLayouts(const array::TracedFunc& traced, PyObject* like) {
  return WrapAll(traced.layouts(), Items(like));
}

}  // namespace tracejit::python
