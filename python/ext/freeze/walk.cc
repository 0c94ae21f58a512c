#include "python/ext/freeze/walk.h"

#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"

namespace tracejit::python {
namespace {

struct Names {
  PyObject* open = PyUnicode_InternFromString("open");
  PyObject* context = PyUnicode_InternFromString("context");
  PyObject* by_identity = PyUnicode_InternFromString("by_identity");
  PyObject* has_attributes = PyUnicode_InternFromString("has_attributes");
};

// Goes breadth first, so that depth costs no stack.
class Walk {
 public:
  // `plain` has the kinds that need no opening: of atoms, floats and tuples.
  Walk(PyObject* kinds, const std::vector<Object>& plain)
      : kinds_(kinds),
        atom_(plain.at(0).get()),
        float_(plain.at(1).get()),
        tuple_(plain.at(2).get()) {
    constexpr size_t kUsualSize = 64;
    queue_.reserve(kUsualSize);
    key_.reserve(2 * kUsualSize);
    nodes_.reserve(kUsualSize);
    numbers_.reserve(kUsualSize / 2);
  }

  Object Run(PyObject* roots) {
    Enqueue(roots);
    // NOLINTNEXTLINE(modernize-loop-convert): the queue grows.
    for (size_t i = 0; i < queue_.size(); ++i) Visit(queue_[i].get());
    return NewTuple(
        {NewTuple(key_), NewList(arrays_), NewList(nodes_), NewList(opened_), NewList(unique_)});
  }

 private:
  void Enqueue(PyObject* sequence) {
    const Object items = Own(PySequence_Fast(sequence, "tracejit: expected a sequence."));
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(items.get()); ++i) {
      queue_.push_back(Borrow(PySequence_Fast_GET_ITEM(items.get(), i)));
    }
  }

  // Enqueues what a subclass adds to an array or a tuple.
  void EnqueueAdditions(PyObject* node) {
    Enqueue(Call(GetAttr(kinds_, "additions").get(), {node}).get());
  }

  // Returns false, and puts its number in the key, if `node` has been met before.
  bool IsNew(PyObject* node) {
    const auto [entry, is_new] = numbers_.try_emplace(node, std::ssize(nodes_));
    if (is_new) {
      nodes_.push_back(Borrow(node));
    } else {
      key_.back() = None();
      key_.push_back(NewInt(entry->second));
    }
    return is_new;
  }

  void Visit(PyObject* node) {
    auto* cls = reinterpret_cast<PyObject*>(Py_TYPE(node));
    key_.push_back(Borrow(cls));
    if (IsArray(node)) {
      if (!IsNew(node)) return;
      arrays_.push_back(Borrow(node));
      if (Unwrap(node).type().binding != cls) EnqueueAdditions(node);
      return;
    }
    Object kind = Borrow(PyDict_GetItem(kinds_, cls));
    if (!kind) kind = Own(PyObject_GetItem(kinds_, cls));
    if (kind.get() == atom_) {
      key_.push_back(Borrow(node));
    } else if (kind.get() == float_) {
      // Equality confuses the two zeros, and denies that NaN is NaN.
      const bool compares = PyFloat_CheckExact(node) && std::abs(PyFloat_AS_DOUBLE(node)) > 0;
      key_.push_back(compares ? Borrow(node) : Own(PyObject_Repr(node)));
    } else if (kind.get() == tuple_ && PyTuple_Check(node)) {
      key_.push_back(NewInt(PyTuple_GET_SIZE(node)));
      for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(node); ++i) {
        queue_.push_back(Borrow(PyTuple_GET_ITEM(node, i)));
      }
      if (!PyTuple_CheckExact(node)) EnqueueAdditions(node);
    } else if (IsNew(node)) {
      Open(node, kind);
    }
  }

  void Open(PyObject* node, const Object& kind) {
    static const Names kNames;
    const auto attribute = [&](PyObject* name) { return Own(PyObject_GetAttr(kind.get(), name)); };
    const Object pair = Own(PyObject_CallMethodOneArg(kind.get(), kNames.open, node));
    if (!PyTuple_Check(pair.get()) || PyTuple_GET_SIZE(pair.get()) != 2) {
      FailInternal("a kind gave no label and children");
    }
    const Object label = Borrow(PyTuple_GET_ITEM(pair.get(), 0));
    const Object children = Borrow(PyTuple_GET_ITEM(pair.get(), 1));
    opened_.push_back(NewTuple({Borrow(node), kind, label, children}));
    key_.push_back(label);
    Enqueue(children.get());
    Enqueue(attribute(kNames.context).get());
    if (AsBool(attribute(kNames.by_identity).get())) {
      key_.push_back(Own(PyLong_FromVoidPtr(node)));
      unique_.push_back(Borrow(node));
    }
    if (AsBool(attribute(kNames.has_attributes).get())) EnqueueAdditions(node);
  }

  PyObject* kinds_;
  PyObject* atom_;
  PyObject* float_;
  PyObject* tuple_;
  std::vector<Object> queue_;
  std::vector<Object> key_;
  std::vector<Object> arrays_;
  std::vector<Object> nodes_;
  std::vector<Object> opened_;
  std::vector<Object> unique_;
  absl::flat_hash_map<PyObject*, int64_t> numbers_;
};

}  // namespace

Object WalkObjects(PyObject* kinds, PyObject* plain, PyObject* roots) {
  return Walk(kinds, Items(plain)).Run(roots);
}

}  // namespace tracejit::python
