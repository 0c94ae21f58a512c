#include "python/ext/extras/texture.h"

#include <vector>

#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "array/texture/texture.h"
#include "ir/base/type.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/extras/family.h"

namespace tracejit::python {
namespace {

using ad::Value;
using array::Texture;

constexpr absl::string_view kCall = "tracejit.Texture()";

// A texture object, and a position in it.
struct Lookup {
  Lookup(PyObject* self, PyObject* coordinates)
      : texels(&RequireArray(kCall, GetAttr(self, "_texels").get())),
        family(texels->type()),
        texture(texels, ToShape(kCall, GetAttr(self, "shape").get()),
                static_cast<array::WrapMode>(
                    AsInt(GetAttr(GetAttr(self, "_wrap_mode").get(), "value").get())),
                AsBool(GetAttr(self, "_srgb").get())) {
    array::ForEachLeaf(RequireArray(kCall, coordinates),
                       [&](array::Array& leaf) { position.push_back(leaf.value); });
  }

  Var Mask(PyObject* object) const { return family.Read(Type::kBool, object).var(); }
  Object Table(absl::Span<const Texture::Channels> rows) const {
    std::vector<Object> lists;
    for (const Texture::Channels& row : rows) lists.push_back(family.WriteList(row));
    return NewList(lists);
  }

  array::ArrayRef texels;
  Family family;
  Texture texture;
  std::vector<Value> position;
};

}  // namespace

Object SampleTexture(PyObject* texture, PyObject* position, PyObject* active, bool linear) {
  const Lookup lookup(texture, position);
  const Var mask = lookup.Mask(active);
  return lookup.family.WriteList(linear ? lookup.texture.Linear(lookup.position, mask)
                                        : lookup.texture.Nearest(lookup.position, mask));
}

Object TextureCorners(PyObject* texture, PyObject* position, PyObject* active) {
  const Lookup lookup(texture, position);
  return lookup.Table(lookup.texture.Corners(lookup.position, lookup.Mask(active)));
}

Object SampleCubic(PyObject* texture, PyObject* position, PyObject* active,
                   const std::vector<std::vector<int>>& derivatives) {
  const Lookup lookup(texture, position);
  return lookup.Table(lookup.texture.Cubic(lookup.position, lookup.Mask(active), derivatives));
}

Object WrapCoordinates(PyObject* texture, PyObject* coordinates) {
  const Lookup lookup(texture, coordinates);
  return lookup.family.WriteList(lookup.texture.Wrap(lookup.position));
}

void WriteTexel(PyObject* texture, PyObject* coordinates, PyObject* active, PyObject* channels) {
  const Lookup lookup(texture, coordinates);
  const Type stored = lookup.texels->type().element();
  std::vector<Value> values;
  for (const Object& item : Items(channels)) {
    values.push_back(lookup.family.Read(IsFloat(stored) ? stored : Type::kFloat32, item.get()));
  }
  lookup.texture.Write(lookup.position, values, lookup.Mask(active));
}

}  // namespace tracejit::python
