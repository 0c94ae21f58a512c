// The problem: a custom operation keeps a model, and the model keeps the operation's result. That
// cycle runs through an array, tape nodes and a rule, none of which Python's collector enters.
//
// The method is that collector's own, run just before it. Starting at the objects that rules hold,
// a search counts the references among all that it finds, in Python and on the tape. Whatever has
// more references than that is held from outside, and lives with all that it leads to. The other
// tape nodes lose their edges and rules, which opens the cycles.
//
// Giving arrays a tp_traverse instead would slow down every operation, and could not account for a
// rule that several arrays lead to.

#include "python/ext/autodiff/cycles.h"

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ad/tape/references.h"
#include "ad/tape/tape.h"
#include "array/core/array.h"
#include "python/ext/array_object.h"
#include "python/ext/gil.h"

namespace tracejit::python {
namespace {

constexpr int64_t kOldestGeneration = 2;
constexpr size_t kMinCountToSearch = 16;

// The GIL guards both.
auto& rule_objects = *new absl::flat_hash_set<const RuleObject*>;
size_t count_after_search = 0;

struct Garbage {
  std::vector<ad::Edge> nodes;  // Those that have a rule.
  std::vector<Object> unfinalized;
};

bool HasWeakReferences(PyObject* object) {
  return Py_TYPE(object)->tp_weaklistoffset != 0 &&
         *PyObject_GET_WEAKREFS_LISTPTR(object) != nullptr;
}

// It runs no Python code and holds the tape's lock, so no thread can come by a reference to
// something that it had none to.
class Search final : private ad::ReferenceVisitor {
 public:
  // A weak reference can revive an object, unless a full collection follows and clears it.
  explicit Search(bool is_full) : is_full_(is_full) {}

  void Run(Garbage& garbage) {
    for (const RuleObject* held : rule_objects) Add(Kind::kObject, held->get());
    for (size_t i = 0; i < items_.size(); ++i) Expand(i);
    const std::vector<bool> is_live = FindLive();
    for (size_t i = 0; i < items_.size(); ++i) {
      if (!is_live[i]) AddTo(garbage, items_[i]);
    }
  }

 private:
  enum class Kind : uint8_t { kObject, kArray, kNode, kRule };
  struct Item {
    Kind kind;
    void* address;
    int64_t references = 0;   // Those that come from items.
    size_t first_target = 0;  // What it refers to, as a range in `targets_`.
    size_t last_target = 0;
  };

  size_t Add(Kind kind, void* address) {
    const auto [entry, is_new] = numbers_.try_emplace(address, items_.size());
    if (is_new) items_.push_back({kind, address});
    return entry->second;
  }

  void Refer(Kind kind, const void* address) {
    if (address == nullptr) return;
    targets_.push_back(Add(kind, const_cast<void*>(address)));
    ++items_[targets_.back()].references;
  }

  void VisitNode(ad::TapeNode* node) override { Refer(Kind::kNode, node); }
  void VisitRule(const ad::RuleBase* rule) override { Refer(Kind::kRule, rule); }
  void VisitHostObject(void* address) override {
    // Modules and their globals live on, and lead to the whole heap.
    auto* object = static_cast<PyObject*>(address);
    if (object == nullptr || object == globals_ || object == builtins_ || PyModule_Check(object)) {
      return;
    }
    if (PyObject_IS_GC(object) != 0 || IsArray(object)) Refer(Kind::kObject, object);
  }

  void Expand(size_t i) {
    void* address = items_[i].address;
    items_[i].first_target = targets_.size();
    switch (items_[i].kind) {
      case Kind::kObject: ExpandObject(static_cast<PyObject*>(address)); break;
      case Kind::kArray: {
        const auto& array = *static_cast<array::Array*>(address);
        VisitNode(array.value.tape());
        for (const array::ArrayRef& entry : array.entries) Refer(Kind::kArray, entry.get());
        break;
      }
      case Kind::kNode:
        VisitOperation(static_cast<ad::TapeNode*>(address)->operation(lock_));
        break;
      case Kind::kRule: {
        const auto* holder =
            dynamic_cast<ad::ReferenceHolder*>(static_cast<ad::RuleBase*>(address));
        if (holder != nullptr) holder->VisitReferences(*this);
        break;
      }
    }
    items_[i].last_target = targets_.size();
  }

  void ExpandObject(PyObject* object) {
    if (IsArray(object)) Refer(Kind::kArray, reinterpret_cast<ArrayObject*>(object)->array);
    if (PyObject_IS_GC(object) == 0) return;
    if (PyFunction_Check(object)) {
      globals_ = PyFunction_GET_GLOBALS(object);
      builtins_ = reinterpret_cast<PyFunctionObject*>(object)->func_builtins;
    }
    const visitproc visit = [](PyObject* referent, void* search) {
      static_cast<Search*>(search)->VisitHostObject(referent);
      return 0;
    };
    Py_TYPE(object)->tp_traverse(object, visit, this);
    globals_ = builtins_ = nullptr;
  }

  bool IsHeldFromOutside(const Item& item) const {
    switch (item.kind) {
      case Kind::kObject: {
        auto* object = static_cast<PyObject*>(item.address);
        return Py_REFCNT(object) != item.references || (!is_full_ && HasWeakReferences(object));
      }
      case Kind::kArray:
        return static_cast<array::Array*>(item.address)->use_count() != item.references;
      case Kind::kNode:
        return static_cast<ad::TapeNode*>(item.address)->use_count() != item.references;
      case Kind::kRule:
        return static_cast<ad::RuleBase*>(item.address)->use_count() != item.references;
    }
    return true;
  }

  std::vector<bool> FindLive() const {
    std::vector<bool> is_live(items_.size());
    std::vector<size_t> pending;
    for (size_t i = 0; i < items_.size(); ++i) {
      if (IsHeldFromOutside(items_[i])) pending.push_back(i);
    }
    while (!pending.empty()) {
      const size_t i = pending.back();
      pending.pop_back();
      if (is_live[i]) continue;
      is_live[i] = true;
      for (size_t k = items_[i].first_target; k < items_[i].last_target; ++k) {
        pending.push_back(targets_[k]);
      }
    }
    return is_live;
  }

  void AddTo(Garbage& garbage, const Item& item) const {
    if (item.kind == Kind::kNode) {
      auto* node = static_cast<ad::TapeNode*>(item.address);
      if (node->operation(lock_).rule) garbage.nodes.emplace_back(Var(), node);
    } else if (item.kind == Kind::kObject) {
      auto* object = static_cast<PyObject*>(item.address);
      if (Py_TYPE(object)->tp_finalize != nullptr && PyObject_IS_GC(object) != 0 &&
          PyObject_GC_IsFinalized(object) == 0) {
        garbage.unfinalized.push_back(Borrow(object));
      }
    }
  }

  bool is_full_;
  ad::TapeLock lock_;
  std::vector<Item> items_;
  std::vector<size_t> targets_;
  absl::flat_hash_map<void*, size_t> numbers_;
  PyObject* globals_ = nullptr;  // Those of the function that is being expanded.
  PyObject* builtins_ = nullptr;
};

void CollectCycles(bool is_full) {
  // A finalizer may still take a gradient, or revive its object, so those run first.
  for (int round = 0; round < 2; ++round) {
    Garbage garbage;
    Search(is_full).Run(garbage);
    if (garbage.nodes.empty()) return;
    if (garbage.unfinalized.empty()) {
      for (const ad::Edge& edge : garbage.nodes) edge.node()->CutEdges([](size_t) { return true; });
      return;
    }
    for (const Object& object : garbage.unfinalized) PyObject_CallFinalizer(object.get());
  }
}

// An entry of gc.callbacks. Full collections are rare, so it also searches when rules pile up.
PyObject* OnCollection(PyObject* /*self*/, PyObject* arguments) {
  return Guard([&] {
    const char* phase = nullptr;
    PyObject* info = nullptr;
    if (PyArg_ParseTuple(arguments, "sO", &phase, &info) == 0) ThrowPending();
    if (rule_objects.empty() || absl::string_view(phase) != "start") return None();
    const bool is_full =
        AsInt(Own(PyMapping_GetItemString(info, "generation")).get()) == kOldestGeneration;
    if (is_full || rule_objects.size() > 2 * count_after_search + kMinCountToSearch) {
      CollectCycles(is_full);
      count_after_search = rule_objects.size();
    }
    return None();
  });
}

void JoinCollections() {
  static PyMethodDef method = {"collect_tape_cycles", &OnCollection, METH_VARARGS, nullptr};
  static bool has_joined = false;
  if (std::exchange(has_joined, true)) return;
  Check(
      PyList_Append(Import("gc", "callbacks").get(), Own(PyCFunction_New(&method, nullptr)).get()));
}

}  // namespace

RuleObject::RuleObject(Object object) : object_(std::move(object)) {
  JoinCollections();
  rule_objects.insert(this);
}

RuleObject::~RuleObject() {
  if (Py_IsInitialized() != 0) {
    const HoldGil gil;
    rule_objects.erase(this);
  }
  DropAnywhere(object_);
}

}  // namespace tracejit::python
