// The problem: getattr(), a `match` pattern, a format string or any library can read an attribute
// that no code of the user's spells out, and Python has no event for that.
//
// The method: for the length of the call, each class gets a tp_getattro that notes the name and
// calls the original. Unlike a __getattribute__ method, this leaves the class's dict alone, and
// also works for modules and classes. The profiling hook gives the code that runs.

#include "python/ext/freeze/observe.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"

namespace tracejit::python {
namespace {

// Distinct rows of objects, which it keeps alive.
template <size_t kLength>
class Rows {
 public:
  using Row = std::array<PyObject*, kLength>;

  void Add(const Row& row) {
    if (!seen_.insert(row).second) return;
    for (PyObject* object : row) objects_.push_back(Borrow(object));
  }
  Object ToList() const {
    std::vector<Object> rows;
    for (size_t i = 0; i < objects_.size(); i += kLength) {
      rows.push_back(NewTuple(absl::MakeConstSpan(objects_).subspan(i, kLength)));
    }
    return NewList(rows);
  }

 private:
  absl::flat_hash_set<Row> seen_;
  std::vector<Object> objects_;
};

struct Log {
  Rows<2> code;
  Rows<3> reads;
};

// The GIL guards these.
Log* open_log = nullptr;
uint64_t last_number = 0;

thread_local uint64_t own_number = 0;
thread_local Py_tracefunc outer_profiler = nullptr;

int NoteRead(PyObject* object, PyObject* name) {
  if (open_log == nullptr) return 0;
  const bool is_unique = PyType_Check(object) || PyModule_Check(object) || PyFunction_Check(object);
  PyObject* owner = is_unique ? object : reinterpret_cast<PyObject*>(Py_TYPE(object));
  PyObject* globals = PyEval_GetGlobals();
  return GuardStatus(
      [&] { open_log->reads.Add({owner, name, globals != nullptr ? globals : Py_None}); });
}

PyObject* AllAttributes() {
  static PyObject* const kName = PyUnicode_InternFromString("__dict__");
  return kName;
}

// A class that is made meanwhile may inherit a hook, and keep it. So each hook stands for one
// original for good. Few classes have an original of their own.
constexpr size_t kHookCount = 16;
std::array<getattrofunc, kHookCount> originals;

template <size_t kIndex>
PyObject* Hook(PyObject* object, PyObject* name) {
  return NoteRead(object, name) < 0 ? nullptr : originals[kIndex](object, name);
}

constexpr auto kHooks = []<size_t... kIndices>(std::index_sequence<kIndices...>) {
  return std::array<getattrofunc, kHookCount>{&Hook<kIndices>...};
}(std::make_index_sequence<kHookCount>());

// A SimpleNamespace prints and compares its attributes without looking them up.
struct NamespaceSlots {
  PyTypeObject* cls = nullptr;
  reprfunc repr = nullptr;
  richcmpfunc compare = nullptr;
} simple_namespace;

PyObject* ReprNamespace(PyObject* object) {
  return NoteRead(object, AllAttributes()) < 0 ? nullptr : simple_namespace.repr(object);
}

PyObject* CompareNamespaces(PyObject* a, PyObject* b, int op) {
  return NoteRead(a, AllAttributes()) < 0 ? nullptr : simple_namespace.compare(a, b, op);
}

int Profile(PyObject* context, PyFrameObject* frame, int event, PyObject* argument) {
  if (event == PyTrace_CALL && open_log != nullptr) {
    const Object code = Object::Steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
    const Object globals = Object::Steal(PyFrame_GetGlobals(frame));
    if (GuardStatus([&] { open_log->code.Add({code.get(), globals.get()}); }) < 0) return -1;
  }
  return outer_profiler != nullptr ? outer_profiler(context, frame, event, argument) : 0;
}

class Observation {
 public:
  explicit Observation(Log& log) {
    if (simple_namespace.cls == nullptr) {
      auto* cls = reinterpret_cast<PyTypeObject*>(Import("types", "SimpleNamespace").release());
      simple_namespace = {cls, cls->tp_repr, cls->tp_richcompare};
    }
    simple_namespace.cls->tp_repr = &ReprNamespace;
    simple_namespace.cls->tp_richcompare = &CompareNamespaces;
    open_log = &log;
    own_number = ++last_number;
    const PyThreadState* thread = PyThreadState_Get();
    if (thread->c_profilefunc != &Profile) outer_profiler = thread->c_profilefunc;
    SetProfiler(&Profile);
  }
  Observation(const Observation&) = delete;
  Observation& operator=(const Observation&) = delete;

  ~Observation() {
    if (PyThreadState_Get()->c_profilefunc == &Profile) SetProfiler(outer_profiler);
    for (const auto& [object, index] : hooked_) {
      auto* cls = reinterpret_cast<PyTypeObject*>(object.get());
      if (cls->tp_getattro == kHooks[index]) cls->tp_getattro = originals[index];
    }
    simple_namespace.cls->tp_repr = simple_namespace.repr;
    simple_namespace.cls->tp_richcompare = simple_namespace.compare;
    open_log = nullptr;
    own_number = 0;
  }

  void Watch(PyObject* object) {
    if (!PyType_Check(object)) Raise(PyExc_TypeError, "tracejit: expected a class.");
    auto* cls = reinterpret_cast<PyTypeObject*>(object);
    const getattrofunc original = cls->tp_getattro;
    if (std::ranges::find(kHooks, original) != kHooks.end()) return;
    const size_t index =
        std::ranges::find_if(
            originals, [&](getattrofunc known) { return known == original || known == nullptr; }) -
        originals.begin();
    if (index == kHookCount || original == nullptr) {
      return open_log->reads.Add({object, AllAttributes(), Py_None});
    }
    hooked_.emplace_back(Borrow(object), index);
    originals[index] = original;
    cls->tp_getattro = kHooks[index];
    // This ends the lookups that the interpreter has cached for instances.
    if (PyType_HasFeature(cls, Py_TPFLAGS_HEAPTYPE) != 0) PyType_Modified(cls);
  }

 private:
  // A profiler that was there before keeps its object, and gets its events from ours.
  static void SetProfiler(Py_tracefunc function) {
    PyEval_SetProfile(function, Borrow(PyThreadState_Get()->c_profileobj).get());
  }

  std::vector<std::pair<Object, size_t>> hooked_;
};

}  // namespace

Object ObserveCall(PyObject* function, PyObject* classes) {
  // It is on the heap, since the child of a fork keeps `open_log` and loses other threads' stacks.
  const auto log = std::make_unique<Log>();
  {
    const std::vector<Object> watched = Items(classes);
    Observation observation(*log);
    for (const Object& cls : watched) observation.Watch(cls.get());
    Call(function);
  }
  return NewTuple({log->code.ToList(), log->reads.ToList()});
}

uint64_t ObservationNumber() { return own_number; }

}  // namespace tracejit::python
