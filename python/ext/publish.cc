#include "python/ext/publish.h"

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/base/error.h"
#include "python/ext/call_errors.h"
#include "python/ext/casters.h"
#include "python/ext/function.h"

namespace tracejit::python {
namespace {

using Record = py::detail::function_record;

// Null unless `object` is one of pybind11's functions.
Record* RecordOf(PyObject* object) {
  PyObject* self = PyCFunction_Check(object) ? PyCFunction_GET_SELF(object) : nullptr;
  return self != nullptr ? py::detail::function_record_ptr_from_PyObject(self) : nullptr;
}

// As in "sort(value, /, axis=-1)".
std::string Signature(const Record& record) {
  std::vector<std::string> parts;
  const size_t count = record.nargs - (record.has_args ? 1 : 0) - (record.has_kwargs ? 1 : 0);
  const size_t positional_only = record.args.empty() ? record.nargs_pos : record.nargs_pos_only;
  for (size_t i = 0; i <= count; ++i) {
    if (i != 0 && i == positional_only) parts.emplace_back("/");
    if (i == record.nargs_pos && record.has_args) parts.emplace_back("*args");
    if (i == count) break;
    if (i == record.nargs_pos && !record.has_args) parts.emplace_back("*");
    if (record.args.empty()) {
      parts.push_back(absl::StrCat("arg", i));
      continue;
    }
    const auto& parameter = record.args[i];
    const char* shown = parameter.value.ptr() == Py_Ellipsis ? "..." : parameter.descr;
    parts.emplace_back(parameter.name);
    if (shown != nullptr) absl::StrAppend(&parts.back(), "=", shown);
  }
  if (record.has_kwargs) parts.emplace_back("**kwargs");
  return absl::StrCat(record.name, "(", absl::StrJoin(parts, ", "), ")");
}

// It lives for ever, as its module does.
class PublishedFunction {
 public:
  PublishedFunction(absl::string_view owner, PyObject* function, Record& record)
      : call_(absl::StrCat(owner, ".", record.name, "()")),
        signature_(Signature(record)),
        function_(Borrow(function)),
        builtin_(NewBuiltin(signature_, record.doc != nullptr ? record.doc : "", &Enter, this)) {
    // Arguments that do not fit an operator give NotImplemented, in place of pybind11's message.
    record.is_operator = true;
  }

  PyObject* builtin() const { return builtin_.get(); }

 private:
  static PyObject* Enter(PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                         PyObject* keywords) {
    const auto& published = *static_cast<PublishedFunction*>(BuiltinState(self));
    PyObject* result = PyObject_Vectorcall(published.function_.get(), arguments, count, keywords);
    if (result != Py_NotImplemented) return Named(published.call_, result);
    Py_DECREF(result);
    return Guard([&] { return published.Refuse(arguments, count, keywords); });
  }

  // Throws, unless NotImplemented was an argument, and so may be the true result.
  Object Refuse(PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) const {
    CheckDtypeGiven(call_, signature_, count != 0 ? arguments[0] : nullptr);
    const Object signature = Call(Import("inspect", "signature").get(), {builtin()});
    try {
      Own(PyObject_Vectorcall(GetAttr(signature.get(), "bind").get(), arguments, count, keywords));
    } catch (const py::error_already_set& error) {
      if (!error.matches(PyExc_TypeError)) throw;
      Fail(ErrorKind::kType, call_, ": ", std::string(py::str(error.value())), ". Call it as ",
           signature_, ".");
    }
    std::vector<std::string> types;
    for (Py_ssize_t i = 0; i < count + (keywords != nullptr ? Py_SIZE(keywords) : 0); ++i) {
      if (arguments[i] == Py_NotImplemented) return Borrow(Py_NotImplemented);
      const absl::string_view name =
          i < count ? "" : AsString(PyTuple_GetItem(keywords, i - count));
      types.push_back(absl::StrCat(name, name.empty() ? "" : "=", TypeName(arguments[i])));
    }
    Fail(ErrorKind::kType, call_, ": an argument has the wrong type, or is too large. ", signature_,
         " was given (", absl::StrJoin(types, ", "), ").");
  }

  std::string call_;
  std::string signature_;
  Object function_;
  Object builtin_;
};

// pybind11 uses the memory of a new instance without looking whether it got any. So that throws.
void CheckAllocations(PyTypeObject* type) {
  type->tp_alloc = [](PyTypeObject* cls, Py_ssize_t items) {
    return Own(PyType_GenericAlloc(cls, items)).release();
  };
  type->tp_new = [](PyTypeObject* cls, PyObject* /*arguments*/, PyObject* /*keywords*/) {
    return Guard([&] { return Own(py::detail::make_new_instance(cls)); });
  };
}

}  // namespace

void PublishFunctions(PyObject* module) {
  PyObject* contents = PyModule_GetDict(module);
  for (const Object& name : Items(contents)) {
    PyObject* member = PyDict_GetItem(contents, name.get());
    if (Record* record = RecordOf(member)) {
      const auto* published = new PublishedFunction("tracejit", member, *record);
      Check(PyDict_SetItem(contents, name.get(), published->builtin()));
    } else if (Py_TYPE(member) == py::detail::get_internals().default_metaclass) {
      CheckAllocations(reinterpret_cast<PyTypeObject*>(member));
    }
  }
}

void PublishMethod(PyTypeObject* type, PyObject* function) {
  Record& record = *RecordOf(function);
  const auto* published = new PublishedFunction(type->tp_name, function, record);
  Check(PyObject_SetAttrString(reinterpret_cast<PyObject*>(type), record.name,
                               Own(PyInstanceMethod_New(published->builtin())).get()));
}

}  // namespace tracejit::python
