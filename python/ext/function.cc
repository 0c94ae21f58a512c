#include "python/ext/function.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "ir/base/error.h"
#include "python/ext/call_errors.h"

namespace tracejit::python {
namespace {

constexpr size_t kMaxParameters = 16;

std::string NameIn(absl::string_view signature) {
  return std::string(signature.substr(0, signature.find('(')));
}

// It lives for ever, as its module does.
class FastFunction {
 public:
  FastFunction(absl::string_view signature, FastBody body)
      : call_(absl::StrCat("tracejit.", NameIn(signature), "()")),
        signature_(signature),
        body_(std::move(body)) {
    signature.remove_prefix(signature.find('(') + 1);
    signature.remove_suffix(1);
    is_variadic_ = signature == "*args";
    if (is_variadic_) return;
    for (const absl::string_view part : absl::StrSplit(signature, ", ", absl::SkipEmpty())) {
      if (part == "/") {
        positional_only_ = names_.size();
        continue;
      }
      names_.emplace_back(part.substr(0, part.find('=')));
      if (!absl::StrContains(part, '=')) required_ = names_.size();
    }
    if (names_.size() > kMaxParameters || absl::StrContains(signature, '*')) {
      FailInternal(call_, " has parameters that only pybind11 can bind");
    }
  }

  static PyObject* Enter(PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                         PyObject* keywords) {
    const auto& function = *static_cast<FastFunction*>(BuiltinState(self));
    return Named(function.call_, Guard([&] { return function.Run(arguments, count, keywords); }));
  }

 private:
  Object Run(PyObject* const* arguments, size_t count, PyObject* keywords) const {
    const Py_ssize_t keyword_count = keywords != nullptr ? PyTuple_GET_SIZE(keywords) : 0;
    if (keyword_count == 0 && (count == names_.size() || is_variadic_))
      return body_({{arguments, count}, call_});
    if (is_variadic_) Fail(ErrorKind::kType, call_, " takes no keyword arguments.");
    if (count > names_.size()) {
      Fail(ErrorKind::kType, call_, " takes at most ", names_.size(), " positional arguments, but ",
           count, " were given.");
    }
    std::array<PyObject*, kMaxParameters> named = {};
    std::copy_n(arguments, count, named.begin());
    for (Py_ssize_t i = 0; i < keyword_count; ++i) {
      const absl::string_view name = AsString(PyTuple_GET_ITEM(keywords, i));
      PyObject*& place = named[PositionOf(name)];
      if (place != nullptr) Fail(ErrorKind::kType, call_, " got '", name, "' twice.");
      place = arguments[count + i];
    }
    for (size_t i = count; i < required_; ++i) {
      if (named[i] == nullptr) {
        CheckDtypeGiven(call_, signature_, named[0]);
        Fail(ErrorKind::kType, call_, " is missing the argument '", names_[i], "'.");
      }
    }
    return body_({{named.data(), names_.size()}, call_});
  }

  size_t PositionOf(absl::string_view keyword) const {
    for (size_t i = positional_only_; i < names_.size(); ++i) {
      if (names_[i] == keyword) return i;
    }
    Fail(ErrorKind::kType, call_, " has no keyword argument '", keyword, "'.");
  }

  std::string call_;
  std::string signature_;
  FastBody body_;
  std::vector<std::string> names_;
  size_t positional_only_ = 0;
  size_t required_ = 0;
  bool is_variadic_ = false;
};

}  // namespace

void Define(PyObject* module, absl::string_view signature, absl::string_view doc, FastBody body) {
  const std::string name = NameIn(signature);
  if (PyObject_HasAttrString(module, name.c_str()) != 0) {
    FailInternal("the function ", name, " is defined twice");
  }
  auto* function = new FastFunction(signature, std::move(body));
  Check(PyModule_AddObjectRef(module, name.c_str(),
                              NewBuiltin(signature, doc, &FastFunction::Enter, function).get()));
}

// The state is kept in a module of its own, because Python shows and pickles a built-in whose
// `self` is a module as a plain function.
Object NewBuiltin(absl::string_view signature, absl::string_view doc, BuiltinEntry entry,
                  void* state) {
  struct Description {
    std::string name;
    std::string doc;
    PyMethodDef method;
  };
  auto* kept = new Description{NameIn(signature), absl::StrCat(signature, "\n--\n\n", doc), {}};
  kept->method = {kept->name.c_str(), reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(entry)),
                  METH_FASTCALL | METH_KEYWORDS, kept->doc.c_str()};
  static PyModuleDef holder = {PyModuleDef_HEAD_INIT, "tracejit", nullptr, sizeof(void*)};
  const Object self = Own(PyModule_Create(&holder));
  *static_cast<void**>(PyModule_GetState(self.get())) = state;
  return Own(PyCFunction_NewEx(&kept->method, self.get(), NewString("tracejit._core").get()));
}

}  // namespace tracejit::python
