#include "python/ext/autodiff/members.h"

#include <cstddef>
#include <vector>

#include "ad/function/batch.h"
#include "array/core/array.h"
#include "array/core/layout.h"
#include "ir/base/error.h"
#include "ir/transform/member_graph.h"
#include "python/ext/array_object.h"
#include "python/ext/pytree.h"

namespace tracejit::python {
namespace {

using array::Array;
using Values = std::vector<ad::Value>;

constexpr absl::string_view kCall = "tracejit.vmap()";

Values ValuesOf(PyObject* arrays) {
  Values values;
  for (const Object& item : Items(arrays)) {
    const Array& array = RequireArray(kCall, item.get());
    if (array.type().is_tensor()) array::CheckStorage(array);
    array::ForEachLeaf(array, [&](const Array& leaf) { values.push_back(leaf.value); });
  }
  return values;
}

std::vector<Var> VarsOf(PyObject* arrays) {
  std::vector<Var> vars;
  for (const ad::Value& value : ValuesOf(arrays)) vars.push_back(value.var());
  return vars;
}

}  // namespace

Object MemberParameters(PyObject* arguments) {
  return MapArrays(kCall, arguments, [](PyObject* object) {
    const Array& batch = Unwrap(object);
    if (!batch.type().is_tensor()) {
      return WrapLike(object, array::MapLeaves(batch, batch.type(), [](Array& leaf) {
                        return ad::MemberParameter(leaf.value, 1);
                      }));
    }
    const auto shape = absl::MakeConstSpan(batch.shape).subspan(1);
    return WrapLike(
        object,
        array::MakeTensor(batch.type(), array::Shape(shape.begin(), shape.end()),
                          ad::MemberParameter(batch.storage().value, array::ElementCount(shape))));
  });
}

Object MapMembers(PyObject* parameters, PyObject* results, std::pair<uint64_t, uint64_t> span,
                  uint32_t size, PyObject* arguments) {
  const Values inputs = ValuesOf(parameters);
  const Values contents = ValuesOf(arguments);
  if (inputs.size() != contents.size()) FailInternal("a batch does not fit its parameters");
  Values values =
      ad::MapMembers(inputs, ValuesOf(results), {span.first, span.second}, size, contents);
  size_t next = 0;
  return MapArrays(kCall, results, [&](PyObject* object) {
    const Array& member = Unwrap(object);
    if (!member.type().is_tensor()) {
      return WrapLike(object, array::MapLeaves(member, member.type(), [&](Array&) {
                        return std::move(values.at(next++));
                      }));
    }
    array::Shape shape = member.shape;
    shape.insert(shape.begin(), size);
    return WrapLike(
        object, array::MakeTensor(member.type(), std::move(shape), std::move(values.at(next++))));
  });
}

uint32_t WidestMember(PyObject* parameters, PyObject* results) {
  return transform::MemberGraph(VarsOf(parameters), VarsOf(results)).Widest();
}

}  // namespace tracejit::python
