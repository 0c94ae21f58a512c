#include "python/ext/control/object_parts.h"

#include <algorithm>
#include <array>
#include <bit>

namespace tracejit::python {
namespace {

constexpr int kMaxPlainDepth = 4;

Row ItemsOf(PyObject* sequence) {
  return {PySequence_Fast_ITEMS(sequence), static_cast<size_t>(PySequence_Fast_GET_SIZE(sequence))};
}

bool SameBits(double a, double b) {
  return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b);
}

bool HasName(PyObject* names, PyObject* name) {
  return names != nullptr && PyUnicode_CheckExact(name) && Check(PySet_Contains(names, name)) != 0;
}

bool IsPrivate(PyObject* name) {
  return PyUnicode_Check(name) && PyUnicode_GET_LENGTH(name) > 1 &&
         PyUnicode_READ_CHAR(name, 0) == '_' && PyUnicode_READ_CHAR(name, 1) != '_';
}

bool IsStandardDict(PyObject* object) {
  static PyObject* const kCounter = Import("collections", "Counter").release();
  static PyObject* const kDefaultDict = Import("collections", "defaultdict").release();
  const auto* cls = reinterpret_cast<PyObject*>(Py_TYPE(object));
  return PyDict_CheckExact(object) || cls == kCounter || cls == kDefaultDict;
}

// Whether adding or appending to it, or to an item of it, can reach no array and no user's code.
bool IsPlain(PyObject* object, int depth = 0) {
  if (IsAtom(object) || (depth > 0 && PyType_Check(object))) return true;
  if (depth == kMaxPlainDepth) return false;
  if (PyList_CheckExact(object) || PyTuple_CheckExact(object)) {
    return std::ranges::all_of(ItemsOf(object),
                               [&](PyObject* item) { return IsPlain(item, depth + 1); });
  }
  if (!PyDict_Check(object) || !IsStandardDict(object)) return false;
  PyObject* value = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(object, &position, nullptr, &value) != 0;) {
    if (!IsPlain(value, depth + 1)) return false;
  }
  return true;
}

bool IsTally(PyObject* tallies, PyObject* name, PyObject* value) {
  return value != nullptr && HasName(tallies, name) && IsPlain(value);
}

PyObject* GlobalsOf(PyObject* owner) {
  return PyFunction_Check(owner) ? PyFunction_GET_GLOBALS(owner) : PyModule_GetDict(owner);
}

}  // namespace

bool HasKeys(Part part) {
  return part == Part::kDict || part == Part::kAttributes || part == Part::kClassAttributes ||
         part == Part::kAllGlobals;
}

Object LabelAt(Part part, const ObjectRule& rule, size_t position) {
  constexpr std::array kDefinition = {"__code__", "__defaults__", "__kwdefaults__"};
  switch (part) {
    case Part::kMembers: return rule.members.at(position);
    case Part::kClass: return NewString("__class__");
    case Part::kDefinition: return NewString(kDefinition.at(position));
    case Part::kClosure: return rule.cells.at(position);
    case Part::kImports: return rule.imports.at(position);
    case Part::kGlobals: return rule.globals.at(position);
    default: return NewInt(static_cast<int64_t>(position));
  }
}

Object StorageOf(Part part, PyObject* owner) {
  if (part == Part::kAttributes) return Own(PyObject_GenericGetDict(owner, nullptr));
  return Borrow(part == Part::kGlobals || part == Part::kAllGlobals ? GlobalsOf(owner) : owner);
}

bool AreEqualAtoms(PyObject* a, PyObject* b) {
  if (a == nullptr || b == nullptr || Py_TYPE(a) != Py_TYPE(b) || !IsAtom(a)) return false;
  if (PyFloat_CheckExact(a)) return SameBits(PyFloat_AS_DOUBLE(a), PyFloat_AS_DOUBLE(b));
  if (PyComplex_CheckExact(a)) {
    return SameBits(PyComplex_RealAsDouble(a), PyComplex_RealAsDouble(b)) &&
           SameBits(PyComplex_ImagAsDouble(a), PyComplex_ImagAsDouble(b));
  }
  return Check(PyObject_RichCompareBool(a, b, Py_EQ)) != 0;
}

Row PartReader::Read(Part part, const ObjectRule& rule, PyObject* owner) {
  row_.clear();
  switch (part) {
    case Part::kTuple:
    case Part::kList: return ItemsOf(owner);
    case Part::kBases: return ItemsOf(reinterpret_cast<PyTypeObject*>(owner)->tp_bases);
    case Part::kListed:
      listed_ = Own(PySequence_Tuple(Call(rule.lister.get(), {owner}).get()));
      return ItemsOf(listed_.get());
    case Part::kCell: row_.push_back(PyCell_GET(owner)); break;
    case Part::kClass: row_.push_back(reinterpret_cast<PyObject*>(Py_TYPE(owner))); break;
    case Part::kMembers:
      for (size_t i = 0; i < rule.members.size(); ++i) {
        PyObject* value =
            *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(owner) + rule.member_offsets[i]);
        row_.push_back(IsTally(tallies_, rule.members[i].get(), value) ? nullptr : value);
      }
      break;
    case Part::kDefinition:
      row_ = {PyFunction_GET_CODE(owner), PyFunction_GET_DEFAULTS(owner),
              PyFunction_GET_KW_DEFAULTS(owner)};
      break;
    case Part::kClosure: ReadClosure(rule, owner); break;
    case Part::kImports:
      for (const Object& name : rule.imports) {
        row_.push_back(PyDict_GetItem(PyImport_GetModuleDict(), name.get()));
      }
      break;
    case Part::kGlobals: ReadGlobals(rule, owner); break;
    case Part::kClassAttributes:
      ReadDict(part, rule, reinterpret_cast<PyTypeObject*>(owner)->tp_dict);
      break;
    case Part::kDict:
    case Part::kAttributes:
    case Part::kAllGlobals: ReadDict(part, rule, StorageOf(part, owner).get()); break;
  }
  return row_;
}

void PartReader::ReadClosure(const ObjectRule& rule, PyObject* function) {
  PyObject* closure = PyFunction_GET_CLOSURE(function);
  if (closure == nullptr) return;
  const Row cells = ItemsOf(closure);
  for (size_t i = 0; i < std::min(cells.size(), rule.cells.size()); ++i) {
    const bool is_tally = IsTally(rule.tallies.get(), rule.cells[i].get(), PyCell_GET(cells[i]));
    row_.push_back(is_tally ? nullptr : cells[i]);
  }
}

void PartReader::ReadGlobals(const ObjectRule& rule, PyObject* owner) {
  const bool is_function = PyFunction_Check(owner);
  PyObject* tallies = is_function ? rule.tallies.get() : tallies_;
  PyObject* globals = GlobalsOf(owner);
  for (const Object& name : rule.globals) {
    PyObject* value = PyDict_GetItem(globals, name.get());
    if (value == nullptr && is_function && rules_.watches_contents()) {
      value = PyDict_GetItem(reinterpret_cast<PyFunctionObject*>(owner)->func_builtins, name.get());
    }
    row_.push_back(IsTally(tallies, name.get(), value) ? nullptr : value);
  }
}

void PartReader::ReadDict(Part part, const ObjectRule& rule, PyObject* dict) {
  const bool has_records = part == Part::kClassAttributes || part == Part::kAllGlobals;
  const bool is_public = part == Part::kAttributes && rule.attributes == Attributes::kPublic;
  PyObject* ignored = has_records ? rules_.ignored() : nullptr;
  PyObject* tallies = part == Part::kDict || part == Part::kAllGlobals ? nullptr : tallies_;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(dict, &position, &key, &value) != 0;) {
    if (HasName(ignored, key) || (is_public && IsPrivate(key)) || IsTally(tallies, key, value)) {
      continue;
    }
    row_.push_back(key);
    row_.push_back(value);
  }
}

}  // namespace tracejit::python
