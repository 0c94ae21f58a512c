// Generators and textures belong to a type module, which any array class of that module names.

#ifndef PYTHON_EXT_EXTRAS_FAMILY_H_
#define PYTHON_EXT_EXTRAS_FAMILY_H_

#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "array/core/array_type.h"
#include "ir/base/type.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/object.h"

namespace tracejit::python {

// Converts between Python objects and the values of a module's leaves: flat arrays, or numbers in
// the scalar module.
class Family {
 public:
  explicit Family(const array::ArrayType& member) : member_(&member) {}

  const array::ArrayType& Leaf(Type element) const {
    return member_->is_jit() ? member_->flat().WithElement(element)
                             : array::ArrayType::Number(element);
  }
  ad::Value Read(Type element, PyObject* object) const {
    return CoerceValue(Leaf(element), object);
  }
  Object Write(ad::Value value) const {
    const array::ArrayType& type = Leaf(value.type());
    return Wrap(array::MakeLeaf(type, std::move(value)));
  }
  Object WriteList(absl::Span<const ad::Value> values) const {
    std::vector<Object> items;
    for (const ad::Value& value : values) items.push_back(Write(value));
    return NewList(items);
  }

 private:
  const array::ArrayType* member_;
};

}  // namespace tracejit::python

#endif  // PYTHON_EXT_EXTRAS_FAMILY_H_
