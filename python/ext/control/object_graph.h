// A record of all that some Python objects lead to, which can be compared with the present.
//
// The walk is breadth first and does not recurse. It stores a row of pointers for each part of each
// object (object_parts.h). A comparison reads the same parts again, and finds no new objects.

#ifndef PYTHON_EXT_CONTROL_OBJECT_GRAPH_H_
#define PYTHON_EXT_CONTROL_OBJECT_GRAPH_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "python/ext/control/object_parts.h"
#include "python/ext/control/object_rules.h"
#include "python/ext/object.h"

namespace tracejit::python {

class ObjectGraph {
 public:
  // A place whose value differs, by its key, name or index. A null value is absent. If the length
  // of a sequence differs, `label` is null and `before` is a list of all that it held.
  struct Difference {
    Part part;
    Object owner;
    Object label;
    Object before;
    Object after;
  };
  // One step of a path. `label` is null if the step leads to a key of a dict.
  struct Step {
    Part part;
    Object owner;
    Object label;
  };

  // Objects in `skip` are reached but not entered. PartReader explains `tallies`. `rules` must
  // outlive the graph.
  ObjectGraph(ObjectRules& rules, PyObject* root, Row skip, PyObject* tallies);
  ObjectGraph(const ObjectGraph&) = delete;
  ObjectGraph& operator=(const ObjectGraph&) = delete;

  // Numbers and strings are not among the objects.
  std::vector<Object> Objects() const;
  bool Reaches(PyObject* object) const { return numbers_.contains(object); }
  // A shortest path from the root to an object that the graph reaches.
  std::vector<Step> PathTo(PyObject* object) const;
  // The parts that refer to `object`, without labels.
  std::vector<Step> Holders(PyObject* object) const;
  std::vector<Difference> Differences() const;

  // Lets go of every object that its recorded parts describe fully, so that the graph keeps no
  // array alive. Afterwards only Holds may be called.
  void Weaken();
  // Whether all is as it was, the values of arrays included if the rules watch contents.
  bool Holds(PyObject* root) const;

  // For the garbage collector: visits the references that the graph owns until one gives nonzero.
  int Traverse(absl::FunctionRef<int(PyObject*)> visit) const;

 private:
  class Builder;
  static constexpr int32_t kNone = -1;

  struct Node {
    PyObject* object;
    Object owned;              // The same, or null once weakened.
    int32_t found_in = kNone;  // The record in which the walk first met it, and the position there.
    uint32_t found_at = 0;
    ObjectRuleRef class_rule = nullptr;
    bool is_transparent = false;
    uint32_t first_word = 0;  // Its range in `array_words_`.
    uint32_t word_count = 0;
  };
  // One part of one node.
  struct Record {
    Part part;
    int32_t node;
    ObjectRuleRef rule;
    size_t first;  // Its range in `entries_`.
    size_t count;
  };
  // An entry refers to a node, or owns a value that was not entered, or is absent.
  struct Entry {
    Object value;
    int32_t node = kNone;
  };

  PyObject* ValueOf(const Entry& entry) const {
    return entry.node == kNone ? entry.value.get() : nodes_[entry.node].object;
  }
  bool Matches(const Entry& entry, PyObject* now) const {
    return ValueOf(entry) == now || AreEqualAtoms(entry.value.get(), now);
  }
  bool Matches(const Record& record, Row now) const;
  void CompareByKey(const Record& record, Row now, std::vector<Difference>& differences) const;
  void CompareByPosition(const Record& record, Row now, std::vector<Difference>& differences) const;
  bool IsAsRecorded(const Node& node, std::vector<uint64_t>& scratch) const;
  void RequireStrong() const;

  ObjectRules& rules_;
  Object tallies_;
  std::vector<Node> nodes_;
  std::vector<Record> records_;
  std::vector<Entry> entries_;
  std::vector<uint64_t> array_words_;
  absl::flat_hash_map<PyObject*, int32_t> numbers_;
  bool is_weak_ = false;
};

}  // namespace tracejit::python

#endif  // PYTHON_EXT_CONTROL_OBJECT_GRAPH_H_
