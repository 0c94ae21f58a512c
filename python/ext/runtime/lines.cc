#include "python/ext/runtime/lines.h"

#include <exception>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "ir/base/error.h"

namespace tracejit::python {
namespace {

using Line = std::tuple<std::string, std::string, int>;

// Guarded by the GIL.
struct Table {
  std::vector<Line> lines = {{}};
  absl::flat_hash_map<Line, uint32_t> numbers;
  // By a code object and the offset of an instruction. The package's own code has 0.
  absl::flat_hash_map<std::pair<PyObject*, int>, uint32_t> known;
  std::vector<Object> code;  // Keeps those addresses from being used again.
};

Table& GetTable() {
  static auto* table = new Table;
  return *table;
}

std::string Encode(PyObject* text) {
  return PyBytes_AsString(Own(PyUnicode_AsEncodedString(text, "utf-8", "surrogatepass")).get());
}

Object Decode(const std::string& text) {
  return Own(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogatepass"));
}

bool IsInPackage(PyFrameObject* frame) {
  const Object globals = Own(PyFrame_GetGlobals(frame));
  PyObject* module = PyDict_GetItemString(globals.get(), "__name__");
  return module != nullptr && PyUnicode_Check(module) != 0 &&
         absl::StartsWith(Encode(module), "tracejit.");
}

uint32_t NumberOf(PyFrameObject* frame) {
  Table& table = GetTable();
  PyCodeObject* code = PyFrame_GetCode(frame);
  const Object owner = Object::Steal(reinterpret_cast<PyObject*>(code));
  const std::pair key(owner.get(), PyFrame_GetLasti(frame));
  if (const auto known = table.known.find(key); known != table.known.end()) return known->second;

  uint32_t number = 0;
  if (!IsInPackage(frame)) {
    const Line line(Encode(code->co_filename), Encode(code->co_qualname),
                    PyFrame_GetLineNumber(frame));
    if (!table.numbers.contains(line)) table.lines.push_back(line);
    number = table.numbers.try_emplace(line, table.lines.size() - 1).first->second;
  }
  table.code.push_back(owner);
  return table.known[key] = number;
}

}  // namespace

uint32_t CurrentLine() noexcept try {
  if (PyGILState_Check() == 0) return 0;
  // Frame objects are made on demand, which could start a collection, and that drops arrays.
  const absl::Cleanup restore = [was_enabled = PyGC_Disable()] {
    if (was_enabled != 0) PyGC_Enable();
  };
  Object frame = Borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  while (frame) {
    auto* current = reinterpret_cast<PyFrameObject*>(frame.get());
    if (const uint32_t number = NumberOf(current); number != 0) return number;
    frame = Object::Steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(current)));
  }
  if (PyErr_ExceptionMatches(PyExc_MemoryError) != 0) PyErr_Clear();
  return 0;
} catch (const std::exception&) {
  return 0;  // Out of memory.
}

Object DescribeLine(uint32_t number) {
  if (number >= GetTable().lines.size()) FailInternal("no line has the number ", number);
  if (number == 0) return None();
  const auto [file, function, line] = GetTable().lines[number];
  return NewTuple({Decode(file), Decode(function), NewInt(line)});
}

void ForgetCode() {
  GetTable().known.clear();
  std::exchange(GetTable().code, {});
}

}  // namespace tracejit::python
