#include "python/ext/function.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ir/base/error.h"

namespace tracejit::python {
namespace {

// Splits at the commas that are outside brackets and quotes.
std::vector<absl::string_view> SplitParameters(absl::string_view list) {
  std::vector<absl::string_view> parts;
  int depth = 0;
  bool quoted = false;
  size_t start = 0;
  for (size_t i = 0; i <= list.size(); ++i) {
    const char c = i < list.size() ? list[i] : ',';
    if (c == '\'' || c == '"') quoted = !quoted;
    if (quoted) continue;
    if (c == '(' || c == '[') ++depth;
    if (c == ')' || c == ']') --depth;
    if (c != ',' || depth != 0) continue;
    if (i > start) parts.push_back(absl::StripAsciiWhitespace(list.substr(start, i - start)));
    start = i + 1;
  }
  return parts;
}

// One function. It lives for ever, as its module does.
class Definition {
 public:
  Definition(absl::string_view owner, absl::string_view signature, absl::string_view doc,
             Function function)
      : name_(signature.substr(0, signature.find('('))),
        call_(absl::StrCat(owner, ".", name_, "()")),
        doc_(absl::StrCat(signature, "\n--\n\n", doc)),
        function_(std::move(function)) {
    bool keywords_only = false;
    const size_t start = name_.size() + 1;
    for (const absl::string_view part :
         SplitParameters(signature.substr(start, signature.size() - start - 1))) {
      if (part == "/") {
        positional_only_ = names_.size();
      } else if (absl::StartsWith(part, "**")) {
        has_keywords_ = true;
      } else if (part[0] == '*') {
        keywords_only = true;
        has_rest_ = part != "*";
      } else {
        if (!absl::StrContains(part, '=')) required_ |= 1U << names_.size();
        names_.emplace_back(part.substr(0, part.find('=')));
        if (!keywords_only) positional_ = names_.size();
      }
    }
    if (names_.size() > kMaxParameters) FailInternal(call_, " has too many parameters");
  }

  const std::string& name() const { return name_; }

  // The definition reaches the C function as the state of a module of its own. Python shows and
  // pickles a function whose `self` is a module as a plain function.
  Object MakeCallable() {
    static PyModuleDef holder = {PyModuleDef_HEAD_INIT, "tracejit", nullptr, sizeof(Definition*)};
    const Object self = Own(PyModule_Create(&holder));
    *static_cast<Definition**>(PyModule_GetState(self.get())) = this;
    method_ = {name_.c_str(), reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(&Enter)),
               METH_FASTCALL | METH_KEYWORDS, doc_.c_str()};
    return Own(PyCFunction_NewEx(&method_, self.get(), NewString("tracejit._core").get()));
  }

 private:
  static PyObject* Enter(PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                         PyObject* keywords) {
    const Definition& definition = **static_cast<Definition**>(PyModule_GetState(self));
    return Guard([&] { return definition.Run(arguments, count, keywords); });
  }

  Object Run(PyObject* const* arguments, size_t count, PyObject* keywords) const {
    if (keywords == nullptr && count == positional_ && count == names_.size()) {
      return function_({arguments, {}, nullptr, call_});
    }
    if (count > positional_ && !has_rest_) {
      Fail(ErrorKind::kType, call_, " takes at most ", positional_, " positional arguments, but ",
           count, " were given.");
    }
    std::array<PyObject*, kMaxParameters> named = {};
    const size_t taken = std::min(count, positional_);
    std::copy_n(arguments, taken, named.begin());
    Object others;
    for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i) {
      Place(PyTuple_GET_ITEM(keywords, i), arguments[count + i], named, others);
    }
    for (size_t i = taken; i < names_.size(); ++i) {
      if (named[i] == nullptr && (required_ >> i & 1) != 0) {
        Fail(ErrorKind::kType, call_, " is missing the argument '", names_[i], "'.");
      }
    }
    return function_({named.data(), {arguments + taken, count - taken}, others.get(), call_});
  }

  void Place(PyObject* keyword, PyObject* value, std::array<PyObject*, kMaxParameters>& named,
             Object& others) const {
    const absl::string_view name = AsString(keyword);
    for (size_t i = positional_only_; i < names_.size(); ++i) {
      if (names_[i] != name) continue;
      if (named[i] != nullptr) Fail(ErrorKind::kType, call_, " got '", name, "' twice.");
      named[i] = value;
      return;
    }
    if (!has_keywords_) Fail(ErrorKind::kType, call_, " has no keyword argument '", name, "'.");
    if (!others) others = Own(PyDict_New());
    Check(PyDict_SetItem(others.get(), keyword, value));
  }

  std::string name_;
  std::string call_;
  std::string doc_;
  Function function_;
  std::vector<std::string> names_;
  size_t positional_only_ = 0;
  size_t positional_ = 0;
  uint32_t required_ = 0;  // One bit for each name.
  bool has_rest_ = false;
  bool has_keywords_ = false;
  PyMethodDef method_ = {};
};

void SetClassAttribute(PyTypeObject* type, absl::string_view name, const Object& value) {
  Check(PyObject_SetAttr(reinterpret_cast<PyObject*>(type), NewString(name).get(), value.get()));
}

}  // namespace

void Define(PyObject* module, absl::string_view signature, absl::string_view doc,
            Function function) {
  auto* definition = new Definition("tracejit", signature, doc, std::move(function));
  if (PyObject_HasAttrString(module, definition->name().c_str()) != 0) {
    FailInternal("the function ", definition->name(), " is defined twice");
  }
  Check(
      PyModule_AddObjectRef(module, definition->name().c_str(), definition->MakeCallable().get()));
}

void DefineMethod(PyTypeObject* type, absl::string_view signature, absl::string_view doc,
                  Function function) {
  auto* definition = new Definition(type->tp_name, signature, doc, std::move(function));
  SetClassAttribute(type, definition->name(),
                    Own(PyInstanceMethod_New(definition->MakeCallable().get())));
}

void DefineProperty(PyTypeObject* type, absl::string_view name, absl::string_view doc,
                    Function getter, Function setter) {
  const auto accessor = [&](const char* parameters, Function& function) {
    if (!function) return None();
    return (new Definition(type->tp_name, absl::StrCat(name, parameters), doc, std::move(function)))
        ->MakeCallable();
  };
  SetClassAttribute(type, name,
                    Call(reinterpret_cast<PyObject*>(&PyProperty_Type),
                         {accessor("(self)", getter).get(), accessor("(self, value)", setter).get(),
                          Py_None, NewString(doc).get()}));
}

}  // namespace tracejit::python
