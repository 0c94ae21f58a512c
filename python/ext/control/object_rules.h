// What a walk over Python objects (object_graph.h) enters. Python decides, once for each class,
// code object and module (tracejit/_control/reach.py), and the answers are cached here for as long
// as their subjects live.

#ifndef PYTHON_EXT_CONTROL_OBJECT_RULES_H_
#define PYTHON_EXT_CONTROL_OBJECT_RULES_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "python/ext/object.h"

namespace tracejit::python {

// Which entries of an instance's __dict__ count. Shallow ones are compared but not entered.
enum class Attributes : uint8_t { kNone, kAll, kPublic, kShallow };

// The fields are those of the descriptions in reach.py, which explains them.
struct ObjectRule {
  bool IsFor(const void* object) const {
    return reinterpret_cast<PyWeakReference*>(subject.get())->wr_object == object;
  }

  Object subject;  // A weak reference.
  bool is_users = false;

  // Of a class.
  Attributes attributes = Attributes::kNone;
  bool is_transparent = false;
  std::vector<Object> members;
  std::vector<Py_ssize_t> member_offsets;
  Object lister;

  // Of code.
  const void* scope = nullptr;  // The globals that it was described with.
  std::vector<Object> cells;
  std::vector<Object> globals;
  std::vector<Object> names;
  std::vector<Object> imports;
  Object tallies;
  bool reads_all_globals = false;
  bool reflects = false;
};
using ObjectRuleRef = std::shared_ptr<const ObjectRule>;

class ObjectRules {
 public:
  // `source` has the methods describe_class, describe_function and describe_module, and the
  // attributes `ignored` and `watches_contents`.
  explicit ObjectRules(PyObject* source);

  ObjectRuleRef OfClass(PyTypeObject* cls);
  ObjectRuleRef OfFunction(PyObject* function);
  ObjectRuleRef OfModule(PyObject* module);

  // The set of names under which Python keeps its own records in classes and modules.
  PyObject* ignored() const { return ignored_.get(); }
  // Whether the values of arrays and the builtins that code names are recorded too.
  bool watches_contents() const { return watches_contents_; }

 private:
  ObjectRuleRef Find(const void* subject) const;
  ObjectRuleRef Add(PyObject* subject, ObjectRule rule);

  Object source_;
  Object ignored_;
  bool watches_contents_;
  absl::flat_hash_map<const void*, ObjectRuleRef> rules_;
  size_t size_after_purge_ = 0;
};

}  // namespace tracejit::python

#endif  // PYTHON_EXT_CONTROL_OBJECT_RULES_H_
