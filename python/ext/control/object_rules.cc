#include "python/ext/control/object_rules.h"

#include <structmember.h>

#include <utility>

namespace tracejit::python {
namespace {

constexpr size_t kMinSizeToPurge = 256;

bool Flag(const Object& description, const char* name) {
  return AsBool(GetAttr(description.get(), name).get());
}

std::vector<Object> List(const Object& description, const char* name) {
  return Items(GetAttr(description.get(), name).get());
}

Object Describe(const Object& source, const char* method, PyObject* subject) {
  return Call(GetAttr(source.get(), method).get(), {subject});
}

// Members that hold no object are left out.
void AddMember(PyTypeObject* cls, PyObject* descriptor, ObjectRule& rule) {
  if (!Py_IS_TYPE(descriptor, &PyMemberDescr_Type) ||
      PyType_IsSubtype(cls, PyDescr_TYPE(descriptor)) == 0) {
    return;
  }
  const PyMemberDef& member = *reinterpret_cast<PyMemberDescrObject*>(descriptor)->d_member;
  if (member.type != T_OBJECT && member.type != T_OBJECT_EX) return;
  rule.members.push_back(Borrow(PyDescr_NAME(descriptor)));
  rule.member_offsets.push_back(member.offset);
}

}  // namespace

ObjectRules::ObjectRules(PyObject* source)
    : source_(Borrow(source)),
      ignored_(Own(PyFrozenSet_New(GetAttr(source, "ignored").get()))),
      watches_contents_(Flag(source_, "watches_contents")) {}

ObjectRuleRef ObjectRules::OfClass(PyTypeObject* cls) {
  if (ObjectRuleRef known = Find(cls)) return known;
  const Object subject = Borrow(reinterpret_cast<PyObject*>(cls));
  const Object description = Describe(source_, "describe_class", subject.get());
  ObjectRule rule;
  rule.is_users = Flag(description, "is_users");
  rule.attributes = static_cast<Attributes>(AsInt(GetAttr(description.get(), "attributes").get()));
  rule.is_transparent = Flag(description, "is_transparent");
  for (const Object& member : List(description, "members")) AddMember(cls, member.get(), rule);
  if (Flag(description, "lister")) rule.lister = GetAttr(description.get(), "lister");
  return Add(subject.get(), std::move(rule));
}

ObjectRuleRef ObjectRules::OfFunction(PyObject* function) {
  const Object code = Borrow(PyFunction_GET_CODE(function));
  ObjectRuleRef known = Find(code.get());
  if (known && known->scope == PyFunction_GET_GLOBALS(function)) return known;
  const Object description = Describe(source_, "describe_function", function);
  ObjectRule rule;
  rule.scope = PyFunction_GET_GLOBALS(function);
  rule.cells = List(description, "cells");
  rule.globals = List(description, "globals");
  rule.names = List(description, "names");
  rule.imports = List(description, "imports");
  if (Flag(description, "tallies")) rule.tallies = GetAttr(description.get(), "tallies");
  rule.reads_all_globals = Flag(description, "reads_all_globals");
  rule.reflects = Flag(description, "reflects");
  return Add(code.get(), std::move(rule));
}

ObjectRuleRef ObjectRules::OfModule(PyObject* module) {
  if (ObjectRuleRef known = Find(module)) return known;
  ObjectRule rule;
  rule.is_users = AsBool(Describe(source_, "describe_module", module).get());
  return Add(module, std::move(rule));
}

ObjectRuleRef ObjectRules::Find(const void* subject) const {
  const auto entry = rules_.find(subject);
  return entry != rules_.end() && entry->second->IsFor(subject) ? entry->second : nullptr;
}

ObjectRuleRef ObjectRules::Add(PyObject* subject, ObjectRule rule) {
  rule.subject = Own(PyWeakref_NewRef(subject, nullptr));
  if (rules_.size() > 2 * size_after_purge_ + kMinSizeToPurge) {
    absl::erase_if(rules_, [](const auto& entry) { return !entry.second->IsFor(entry.first); });
    size_after_purge_ = rules_.size();
  }
  return rules_[subject] = std::make_shared<const ObjectRule>(std::move(rule));
}

}  // namespace tracejit::python
