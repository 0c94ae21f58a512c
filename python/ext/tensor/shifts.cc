#include "python/ext/tensor/shifts.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "array/tensor/shift.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/function.h"
#include "python/ext/tensor/arguments.h"
#include "python/ext/types/operands.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayType;
using array::Dense;

constexpr absl::string_view kRoll = "tracejit.roll()";
constexpr absl::string_view kPad = "tracejit.pad()";

// The items of a sequence or of a NumPy array, or else one value. A single item stands for many.
class OneOrMany {
 public:
  explicit OneOrMany(PyObject* object) {
    Object value = Borrow(object);
    if (!PyLong_CheckExact(object) && !PyTuple_CheckExact(object) && !IsArray(object)) {
      if (const Object to_list = GetAttrOrNull(object, "tolist")) value = Call(to_list.get());
    }
    is_sequence_ = PySequence_Check(value.get()) != 0 && !IsArray(value.get()) &&
                   !PyUnicode_Check(value.get()) && PyObject_CheckBuffer(value.get()) == 0;
    if (!is_sequence_) {
      items_.push_back(std::move(value));
      return;
    }
    for (Object& item : Items(value.get())) items_.push_back(std::move(item));
  }

  bool is_sequence() const { return is_sequence_; }
  size_t size() const { return items_.size(); }
  bool Fits(size_t count) const { return size() == 1 || size() == count; }
  PyObject* operator[](size_t i) const { return items_[size() == 1 ? 0 : i].get(); }

 private:
  absl::InlinedVector<Object, 4> items_;
  bool is_sequence_ = false;
};

// `object` as one element of `type`.
ad::Value OneElement(absl::string_view call, const char* name, const ArrayType& type,
                     PyObject* object) {
  ad::Value value;
  if (IsNumber(object) && PlainValue(type.tensor().child(), object, value) != nullptr) return value;
  value = array::DenseOf(*Coerce(type.tensor(), object)).value;
  if (value.width() != 1) {
    Fail(ErrorKind::kValue, call, ": ", name, " must be one number, but has ", value.width(), ".");
  }
  return value;
}

Var ToDistance(const ArrayType& like, PyObject* distance) {
  const Type element = IsArray(distance) ? Unwrap(distance).type().element() : Type::kInt64;
  if (IsArray(distance) ? !IsInteger(element) : PyIndex_Check(distance) == 0) {
    Fail(ErrorKind::kType, kRoll, ": a shift must be an integer, not a ", TypeName(distance), ".");
  }
  return OneElement(kRoll, "a shift", like.WithElement(element), distance).var();
}

// A huge one is clipped, and is then reported like any other that does not exist.
int64_t ToAxis(PyObject* axis) {
  const Py_ssize_t number = PyNumber_AsSsize_t(axis, nullptr);
  Check(number == -1 && PyErr_Occurred() != nullptr ? -1 : 0);
  return number;
}

Object Roll(PyObject* value, PyObject* shift, PyObject* axis) {
  if (!IsArray(value)) {
    Fail(ErrorKind::kType, kRoll, ": expected an array or a tensor, but got ", TypeName(value),
         ".");
  }
  const ArrayType& type = Unwrap(value).type();
  if (type.is_nested()) {
    const Object rolled = Roll(Wrap(Construct(type.tensor(), value)).get(), shift, axis);
    return Call(reinterpret_cast<PyObject*>(Py_TYPE(value)), {rolled.get()});
  }
  const OneOrMany distances(shift);
  const OneOrMany axes(axis);
  const size_t count = distances.size() == 1 ? axes.size() : distances.size();
  if (!axes.Fits(count)) {
    Fail(ErrorKind::kValue, kRoll, ": ", count, " shifts do not go with ", axes.size(), " axes.");
  }
  absl::InlinedVector<array::Shift, 4> shifts;
  for (size_t i = 0; i < count; ++i)
    shifts.push_back({axis == Py_None ? 0 : ToAxis(axes[i]), ToDistance(type, distances[i])});

  Dense dense = array::DenseOf(Unwrap(value));
  array::Shape shape = dense.shape;
  if (axis == Py_None) dense.shape = {dense.value.width()};
  return WrapLike(
      value, array::MakeDense(type, {std::move(shape), array::Roll(kRoll, dense, shifts).value}));
}

// A pair for each of `rank` axes, from one value, one pair or all of them.
absl::InlinedVector<OneOrMany, 3> ToPairs(const char* name, PyObject* value, size_t rank) {
  const OneOrMany items(value);
  bool is_table = false;
  for (size_t i = 0; items.is_sequence() && i < items.size(); ++i)
    is_table |= OneOrMany(items[i]).is_sequence();
  absl::InlinedVector<OneOrMany, 3> pairs;
  for (size_t axis = 0; axis < rank && (!is_table || items.Fits(rank)); ++axis)
    pairs.emplace_back(is_table ? items[axis] : value);
  if ((is_table && !items.Fits(rank)) ||
      !std::ranges::all_of(pairs, [](const OneOrMany& pair) { return pair.Fits(2); })) {
    Fail(ErrorKind::kValue, kPad, ": `", name,
         "` must be one value, one pair, or a pair for each of the ", rank, " axes.");
  }
  return pairs;
}

Object Pad(PyObject* value, PyObject* pad_width, absl::string_view mode,
           PyObject* constant_values) {
  const Array& source = RequireDense(kPad, value);
  const ArrayType& type = source.type();
  const Dense dense = array::DenseOf(source);
  if (mode != "constant" && (!PyLong_Check(constant_values) || AsBool(constant_values))) {
    Fail(ErrorKind::kValue, kPad, ": the mode '", mode, "' takes no `constant_values`.");
  }
  const auto widths = ToPairs("pad_width", pad_width, dense.shape.size());
  const auto constants = ToPairs("constant_values", constant_values, dense.shape.size());
  absl::InlinedVector<array::Margins, 3> margins;
  for (size_t axis = 0; axis < widths.size(); ++axis) {
    if (PyIndex_Check(widths[axis][0]) == 0 || PyIndex_Check(widths[axis][1]) == 0) {
      Fail(ErrorKind::kType, kPad, ": `pad_width` must hold integers, but is ", Repr(pad_width),
           ".");
    }
    margins.push_back({AsInt(widths[axis][0]), AsInt(widths[axis][1]),
                       OneElement(kPad, "a constant", type, constants[axis][0]),
                       OneElement(kPad, "a constant", type, constants[axis][1])});
  }
  return WrapLike(value, array::MakeDense(type, array::Pad(kPad, dense, margins,
                                                           array::PaddingNamed(kPad, mode))));
}

}  // namespace

void BindShifts(PyObject* module) {
  Define(module, "_roll(a, shift, axis)", "roll(), with all arguments.",
         [](const Arguments& args) { return Roll(args[0], args[1], args[2]); });
  Define(module, "_pad(array, pad_width, mode, constant_values)", "pad(), with all arguments.",
         [](const Arguments& args) { return Pad(args[0], args[1], AsString(args[2]), args[3]); });
}

}  // namespace tracejit::python
