#include "python/ext/control/snapshot.h"

#include <pybind11/native_enum.h>

#include <memory>

#include "python/ext/casters.h"
#include "python/ext/control/object_graph.h"
#include "python/ext/control/object_parts.h"
#include "python/ext/control/object_rules.h"

namespace tracejit::python {
namespace {

py::handle Or(const Object& object, py::handle missing) {
  return object ? py::handle(object.get()) : missing;
}

py::list Differences(const ObjectGraph& graph, py::handle missing) {
  py::list result;
  for (const auto& [part, owner, label, before, after] : graph.Differences()) {
    const Object storage = StorageOf(part, owner.get());
    result.append(py::make_tuple(part, py::handle(owner.get()), py::handle(storage.get()),
                                 Or(label, missing), Or(before, missing), Or(after, missing)));
  }
  return result;
}

py::list PathTo(const ObjectGraph& graph, py::handle object, py::handle missing) {
  py::list result;
  for (const auto& [part, owner, label] : graph.PathTo(object.ptr())) {
    result.append(py::make_tuple(part, py::handle(owner.get()), Or(label, missing)));
  }
  return result;
}

py::list Holders(const ObjectGraph& graph, py::handle object) {
  py::list result;
  for (const ObjectGraph::Step& step : graph.Holders(object.ptr())) {
    result.append(py::make_tuple(step.part, py::handle(step.owner.get())));
  }
  return result;
}

// A graph may be part of a cycle, which the collector breaks at one of the other objects.
void EnableCollection(PyHeapTypeObject* heap_type) {
  heap_type->ht_type.tp_flags |= Py_TPFLAGS_HAVE_GC;
  heap_type->ht_type.tp_traverse = [](PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (!py::detail::is_holder_constructed(self)) return 0;
    return py::handle(self).cast<const ObjectGraph&>().Traverse(
        [&](PyObject* object) { return visit(object, arg); });
  };
}

}  // namespace

void BindSnapshot(PyObject* handle) {
  const py::module_ module = AsModule(handle);
  py::native_enum<Part>(module, "Part", "enum.IntEnum",
                        "A part of an object that holds references.")
      .value("TUPLE", Part::kTuple)
      .value("LIST", Part::kList)
      .value("LISTED", Part::kListed)
      .value("CELL", Part::kCell)
      .value("MEMBERS", Part::kMembers)
      .value("CLASS", Part::kClass)
      .value("BASES", Part::kBases)
      .value("DEFINITION", Part::kDefinition)
      .value("CLOSURE", Part::kClosure)
      .value("IMPORTS", Part::kImports)
      .value("GLOBALS", Part::kGlobals)
      .value("DICT", Part::kDict)
      .value("ATTRIBUTES", Part::kAttributes)
      .value("CLASS_ATTRIBUTES", Part::kClassAttributes)
      .value("ALL_GLOBALS", Part::kAllGlobals)
      .finalize();
  py::native_enum<Attributes>(module, "Attributes", "enum.IntEnum",
                              "Which of an instance's attributes a walk records.")
      .value("NONE", Attributes::kNone)
      .value("ALL", Attributes::kAll)
      .value("PUBLIC", Attributes::kPublic)
      .value("SHALLOW", Attributes::kShallow)
      .finalize();

  // Graphs refer to their rules, and there are only a few of these, so they are never freed.
  py::class_<ObjectRules, std::unique_ptr<ObjectRules, py::nodelete>>(
      module, "ObjectRules", "Caches what `source` says about classes, functions and modules.",
      py::module_local())
      .def(py::init([](py::handle source) { return new ObjectRules(source.ptr()); }));

  py::class_<ObjectGraph>(module, "ObjectGraph", "A record of all that an object leads to.",
                          py::module_local(), py::custom_type_setup(EnableCollection))
      .def(py::init([](ObjectRules& rules, py::handle root, const py::tuple& skip,
                       const py::frozenset& tallies) {
        return std::make_unique<ObjectGraph>(rules, root.ptr(),
                                             Row(PySequence_Fast_ITEMS(skip.ptr()), skip.size()),
                                             tallies.empty() ? nullptr : tallies.ptr());
      }))
      .def("objects", [](const ObjectGraph& graph) { return NewList(graph.Objects()); })
      .def("reaches",
           [](const ObjectGraph& graph, py::handle object) { return graph.Reaches(object.ptr()); })
      .def("path_to", PathTo)
      .def("holders", Holders)
      .def("differences", Differences)
      .def("weaken", &ObjectGraph::Weaken)
      .def("holds",
           [](const ObjectGraph& graph, py::handle root) { return graph.Holds(root.ptr()); });
}

}  // namespace tracejit::python
