// A weakened graph has to notice every change without owning the objects, most of which allow no
// weak reference. It keeps their addresses, and Holds goes through the records in the order of the
// walk: an address is used only after a live parent has been seen to point to it. Another object
// may have taken that address since, so its class is checked too, and then all its parts. If these
// agree it is as good as the first. Objects with more state than their parts show stay owned.

#include "python/ext/control/object_graph.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "ad/tape/tape.h"
#include "array/core/array.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"

namespace tracejit::python {
namespace {

constexpr size_t kUsualNodeCount = 32;

// Identifies the slots of an array and their values. Ids are never reused.
void DescribeArray(const array::Array& array, std::vector<uint64_t>& words) {
  const ad::Value& value = array.value;
  words.insert(words.end(), {reinterpret_cast<uintptr_t>(&array), value ? value.var().id() + 1 : 0,
                             value.tape() != nullptr ? value.tape()->id() + 1 : 0,
                             array.entries.size(), array.shape.size()});
  words.insert(words.end(), array.shape.begin(), array.shape.end());
  for (const array::ArrayRef& entry : array.entries) DescribeArray(*entry, words);
}

bool CanChange(Part part) {
  return part != Part::kTuple && part != Part::kBases && part != Part::kClosure &&
         part != Part::kImports;
}

Object DictOf(absl::Span<const Object> keys_and_values) {
  Object dict = Own(PyDict_New());
  for (size_t i = 0; i < keys_and_values.size(); i += 2) {
    Check(PyDict_SetItem(dict.get(), keys_and_values[i].get(), keys_and_values[i + 1].get()));
  }
  return dict;
}

}  // namespace

class ObjectGraph::Builder {
 public:
  Builder(ObjectGraph& graph, Row skip)
      : graph_(graph),
        rules_(graph.rules_),
        reader_(graph.rules_, graph.tallies_.get()),
        skip_(skip.begin(), skip.end()) {}

  void Run(PyObject* root) {
    Reach(root, kNone, 0);
    for (int32_t next = 0; next < std::ssize(graph_.nodes_);) {
      while (next < std::ssize(graph_.nodes_)) Open(next++);
      OpenModules();
    }
  }

 private:
  // A user's module, and how many of `names_` have been looked up in it.
  struct Module {
    int32_t node;
    size_t names_seen = 0;
    bool is_whole = false;
  };

  int32_t Reach(PyObject* object, int32_t record, size_t position) {
    const auto [entry, is_new] = graph_.numbers_.try_emplace(object, std::ssize(graph_.nodes_));
    if (is_new) {
      graph_.nodes_.push_back({object, Borrow(object), record, static_cast<uint32_t>(position)});
    }
    return entry->second;
  }

  void Add(Part part, int32_t node, const ObjectRuleRef& rule, bool enters = true) {
    const Row row = reader_.Read(part, *rule, graph_.nodes_[node].object);
    const auto record = static_cast<int32_t>(graph_.records_.size());
    const size_t first = graph_.entries_.size();
    graph_.records_.push_back({part, node, rule, first, row.size()});
    graph_.entries_.resize(first + row.size());
    for (size_t i = 0; i < row.size(); ++i) {
      Entry& entry = graph_.entries_[first + i];
      if (row[i] == nullptr || IsAtom(row[i]) || PyCode_Check(row[i]) || !enters) {
        entry.value = Borrow(row[i]);
      } else {
        entry.node = Reach(row[i], record, i);
      }
    }
  }

  void Open(int32_t node) {
    PyObject* object = graph_.nodes_[node].object;
    if (skip_.contains(object)) return;
    const ObjectRuleRef rule = rules_.OfClass(Py_TYPE(object));
    graph_.nodes_[node].class_rule = rule;
    graph_.nodes_[node].is_transparent = rule->is_transparent;
    if (rule->is_users) Add(Part::kClass, node, rule);
    if (PyType_Check(object)) return OpenClass(node);
    if (PyModule_Check(object)) {
      if (rules_.OfModule(object)->is_users) modules_.push_back({node});
      return;
    }
    if (PyCell_Check(object)) Add(Part::kCell, node, rule);
    if (PyFunction_Check(object)) OpenFunction(node);
    if (PyTuple_Check(object)) Add(Part::kTuple, node, rule);
    if (PyList_Check(object)) Add(Part::kList, node, rule);
    if (PyDict_Check(object)) Add(Part::kDict, node, rule);
    if (rules_.watches_contents() && IsArray(object)) OpenArray(graph_.nodes_[node]);
    if (rule->lister) Add(Part::kListed, node, rule);
    const bool enters = rule->attributes != Attributes::kShallow;
    if (!rule->members.empty()) Add(Part::kMembers, node, rule, enters);
    if (rule->attributes != Attributes::kNone) Add(Part::kAttributes, node, rule, enters);
  }

  void OpenClass(int32_t node) {
    auto* cls = reinterpret_cast<PyTypeObject*>(graph_.nodes_[node].object);
    const ObjectRuleRef rule = rules_.OfClass(cls);
    if (!rule->is_users || PyType_HasFeature(cls, Py_TPFLAGS_HEAPTYPE) == 0) return;
    graph_.nodes_[node].is_transparent = true;
    Add(Part::kClassAttributes, node, rule);
    Add(Part::kBases, node, rule);
  }

  void OpenFunction(int32_t node) {
    ObjectRuleRef rule = rules_.OfFunction(graph_.nodes_[node].object);
    if (!rule->cells.empty()) Add(Part::kClosure, node, rule);
    if (!rule->globals.empty()) Add(Part::kGlobals, node, rule);
    if (rule->reads_all_globals) Add(Part::kAllGlobals, node, rule);
    if (!rule->imports.empty()) Add(Part::kImports, node, rule);
    Add(Part::kDefinition, node, rule);
    reflects_ |= rule->reflects;
    unread_code_.push_back(std::move(rule));
  }

  void OpenArray(Node& node) {
    node.first_word = graph_.array_words_.size();
    DescribeArray(Unwrap(node.object), graph_.array_words_);
    node.word_count = graph_.array_words_.size() - node.first_word;
  }

  // Enters the attributes of the user's modules that the code reached so far can name.
  void OpenModules() {
    if (modules_.empty()) return;
    for (const ObjectRuleRef& code : std::exchange(unread_code_, {})) {
      for (const Object& name : code->names) {
        if (known_names_.insert(name.get()).second) names_.push_back(name);
      }
    }
    for (Module& module : modules_) {
      if (module.is_whole || (!reflects_ && module.names_seen == names_.size())) continue;
      const auto rule = std::make_shared<ObjectRule>();
      if (!reflects_) rule->globals.assign(names_.begin() + module.names_seen, names_.end());
      Add(reflects_ ? Part::kAllGlobals : Part::kGlobals, module.node, rule);
      module = {module.node, names_.size(), reflects_};
    }
  }

  ObjectGraph& graph_;
  ObjectRules& rules_;
  PartReader reader_;
  absl::flat_hash_set<PyObject*> skip_;
  std::vector<Module> modules_;
  std::vector<ObjectRuleRef> unread_code_;
  std::vector<Object> names_;
  absl::flat_hash_set<PyObject*> known_names_;
  bool reflects_ = false;
};

ObjectGraph::ObjectGraph(ObjectRules& rules, PyObject* root, Row skip, PyObject* tallies)
    : rules_(rules), tallies_(Borrow(tallies)) {
  nodes_.reserve(kUsualNodeCount);
  numbers_.reserve(kUsualNodeCount);
  records_.reserve(kUsualNodeCount);
  entries_.reserve(2 * kUsualNodeCount);
  Builder(*this, skip).Run(root);
}

std::vector<Object> ObjectGraph::Objects() const {
  RequireStrong();
  std::vector<Object> objects;
  objects.reserve(nodes_.size());
  for (const Node& node : nodes_) objects.push_back(node.owned);
  return objects;
}

std::vector<ObjectGraph::Step> ObjectGraph::PathTo(PyObject* object) const {
  RequireStrong();
  if (!Reaches(object)) Fail(ErrorKind::kValue, "tracejit: the snapshot lacks this object.");
  std::vector<Step> path;
  for (const Node* node = &nodes_[numbers_.at(object)]; node->found_in != kNone;) {
    const Record& record = records_[node->found_in];
    Object label;
    if (!HasKeys(record.part)) {
      label = LabelAt(record.part, *record.rule, node->found_at);
    } else if (node->found_at % 2 == 1) {
      label = Borrow(ValueOf(entries_[record.first + node->found_at - 1]));
    }
    node = &nodes_[record.node];
    path.push_back({record.part, node->owned, std::move(label)});
  }
  std::ranges::reverse(path);
  return path;
}

std::vector<ObjectGraph::Step> ObjectGraph::Holders(PyObject* object) const {
  RequireStrong();
  std::vector<Step> holders;
  for (const Record& record : records_) {
    if (std::ranges::any_of(absl::MakeConstSpan(entries_).subspan(record.first, record.count),
                            [&](const Entry& entry) { return ValueOf(entry) == object; })) {
      holders.push_back({record.part, nodes_[record.node].owned, {}});
    }
  }
  return holders;
}

bool ObjectGraph::Matches(const Record& record, Row now) const {
  if (now.size() != record.count) return false;
  for (size_t i = 0; i < now.size(); ++i) {
    if (!Matches(entries_[record.first + i], now[i])) return false;
  }
  return true;
}

std::vector<ObjectGraph::Difference> ObjectGraph::Differences() const {
  RequireStrong();
  std::vector<Difference> differences;
  PartReader reader(rules_, tallies_.get());
  for (const Record& record : records_) {
    if (!CanChange(record.part)) continue;
    const Row now = reader.Read(record.part, *record.rule, nodes_[record.node].object);
    if (Matches(record, now)) continue;
    if (HasKeys(record.part)) {
      CompareByKey(record, now, differences);
    } else {
      CompareByPosition(record, now, differences);
    }
  }
  return differences;
}

void ObjectGraph::CompareByPosition(const Record& record, Row now,
                                    std::vector<Difference>& differences) const {
  const Object& owner = nodes_[record.node].owned;
  const auto entries = absl::MakeConstSpan(entries_).subspan(record.first, record.count);
  if (now.size() != entries.size()) {
    std::vector<Object> before;
    for (const Entry& entry : entries) before.push_back(Borrow(ValueOf(entry)));
    differences.push_back({record.part, owner, {}, NewList(before), {}});
    return;
  }
  for (size_t i = 0; i < now.size(); ++i) {
    if (Matches(entries[i], now[i])) continue;
    differences.push_back({record.part, owner, LabelAt(record.part, *record.rule, i),
                           Borrow(ValueOf(entries[i])), Borrow(now[i])});
  }
}

void ObjectGraph::CompareByKey(const Record& record, Row now,
                               std::vector<Difference>& differences) const {
  // Hashing a key may run any code, so both rows are owned first.
  std::vector<Object> old_row;
  std::vector<Object> new_row;
  old_row.reserve(record.count);
  new_row.reserve(now.size());
  for (size_t i = 0; i < record.count; ++i) {
    old_row.push_back(Borrow(ValueOf(entries_[record.first + i])));
  }
  for (PyObject* object : now) new_row.push_back(Borrow(object));
  const auto compare = [&](const Object& key, PyObject* before, PyObject* after) {
    if (before == after || AreEqualAtoms(before, after)) return;
    differences.push_back(
        {record.part, nodes_[record.node].owned, key, Borrow(before), Borrow(after)});
  };

  // Mostly the keys are the same, or some were added.
  size_t common = 0;
  for (; common < std::min(old_row.size(), new_row.size()); common += 2) {
    if (old_row[common].get() != new_row[common].get()) break;
    compare(old_row[common], old_row[common + 1].get(), new_row[common + 1].get());
  }
  const Object before = DictOf(absl::MakeConstSpan(old_row).subspan(common));
  const Object after = DictOf(absl::MakeConstSpan(new_row).subspan(common));
  for (size_t i = common; i < old_row.size(); i += 2) {
    compare(old_row[i], old_row[i + 1].get(), PyDict_GetItem(after.get(), old_row[i].get()));
  }
  for (size_t i = common; i < new_row.size(); i += 2) {
    if (Check(PyDict_Contains(before.get(), new_row[i].get())) != 0) continue;
    compare(new_row[i], nullptr, new_row[i + 1].get());
  }
}

void ObjectGraph::Weaken() {
  is_weak_ = true;
  numbers_ = {};
  for (Node& node : nodes_) {
    if (node.is_transparent) node.owned = {};
  }
}

bool ObjectGraph::IsAsRecorded(const Node& node, std::vector<uint64_t>& scratch) const {
  if (node.class_rule && !node.class_rule->IsFor(Py_TYPE(node.object))) return false;
  if (node.word_count == 0) return true;
  scratch.clear();
  DescribeArray(Unwrap(node.object), scratch);
  return absl::MakeConstSpan(array_words_).subspan(node.first_word, node.word_count) == scratch;
}

bool ObjectGraph::Holds(PyObject* root) const {
  std::vector<uint64_t> scratch;
  if (root != nodes_[0].object || !IsAsRecorded(nodes_[0], scratch)) return false;
  // Reading may run the garbage collector, so the nodes that were found alive are kept so.
  std::vector<Object> alive;
  alive.reserve(nodes_.size());
  alive.push_back(Borrow(root));
  PartReader reader(rules_, tallies_.get());
  for (const Record& record : records_) {
    PyObject* owner = alive[record.node].get();
    if (record.part == Part::kClassAttributes && !record.rule->IsFor(owner)) return false;
    if (!Matches(record, reader.Read(record.part, *record.rule, owner))) return false;
    // Nodes are numbered in the order in which the records first mention them.
    while (alive.size() < nodes_.size() && &records_[nodes_[alive.size()].found_in] == &record) {
      const Node& node = nodes_[alive.size()];
      if (!IsAsRecorded(node, scratch)) return false;
      alive.push_back(Borrow(node.object));
    }
  }
  return true;
}

int ObjectGraph::Traverse(absl::FunctionRef<int(PyObject*)> visit) const {
  for (const Node& node : nodes_) {
    const int result = node.owned ? visit(node.object) : 0;
    if (result != 0) return result;
  }
  for (const Entry& entry : entries_) {
    const int result = entry.value ? visit(entry.value.get()) : 0;
    if (result != 0) return result;
  }
  return 0;
}

void ObjectGraph::RequireStrong() const {
  if (is_weak_) FailInternal("a weakened graph of objects was read");
}

}  // namespace tracejit::python
