// Reads the references that a Python object holds, without running any of the user's code.
//
// An object has a few parts, such as its items, its attributes and its class. Each reads as a row
// of pointers, so that one loop can record any of them and another can compare it.

#ifndef PYTHON_EXT_CONTROL_OBJECT_PARTS_H_
#define PYTHON_EXT_CONTROL_OBJECT_PARTS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "python/ext/control/object_rules.h"
#include "python/ext/object.h"

namespace tracejit::python {

enum class Part : uint8_t {
  kTuple,
  kList,
  kListed,  // What the class's lister gives.
  kCell,
  kMembers,  // Those in __slots__, and the like in extension classes.
  kClass,
  kBases,
  kDefinition,  // A function's code and defaults.
  kClosure,
  kImports,
  kGlobals,  // Some of the globals of a function or module.
  // In the rows of these, keys and values alternate.
  kDict,
  kAttributes,
  kClassAttributes,
  kAllGlobals,
};

bool HasKeys(Part part);
// The name or index at `position` in a part without keys.
Object LabelAt(Part part, const ObjectRule& rule, size_t position);
// The dict that holds a part, or else `owner`.
Object StorageOf(Part part, PyObject* owner);

// Whether it is None, a bool, or exactly a number, a str or bytes.
inline bool IsAtom(PyObject* object) {
  return PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyUnicode_CheckExact(object) ||
         object == Py_None || PyBool_Check(object) || PyBytes_CheckExact(object) ||
         PyComplex_CheckExact(object);
}
// Whether both are atoms of one type and value. Floats are compared by their bits.
bool AreEqualAtoms(PyObject* a, PyObject* b);

using Row = absl::Span<PyObject* const>;

class PartReader {
 public:
  // An attribute that is named in the set `tallies`, which may be null, reads as absent while it
  // holds plain data. So does a variable in the `tallies` of a function's rule.
  PartReader(ObjectRules& rules, PyObject* tallies) : rules_(rules), tallies_(tallies) {}

  // Null stands for an absent value. The row is valid until Python code runs or Read is called.
  Row Read(Part part, const ObjectRule& rule, PyObject* owner);

 private:
  void ReadClosure(const ObjectRule& rule, PyObject* function);
  void ReadGlobals(const ObjectRule& rule, PyObject* owner);
  void ReadDict(Part part, const ObjectRule& rule, PyObject* dict);

  ObjectRules& rules_;
  PyObject* tallies_;
  std::vector<PyObject*> row_;
  Object listed_;
};

}  // namespace tracejit::python

#endif  // PYTHON_EXT_CONTROL_OBJECT_PARTS_H_
