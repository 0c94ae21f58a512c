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
#include "python/ext/function.h"

namespace tracejit::python {
namespace {

using ad::Value;
using array::Texture;

// The texture object and the coordinates that are a call's first two arguments.
struct Lookup {
  explicit Lookup(const Arguments& args)
      : texels(&RequireArray(args.call, GetAttr(args[0], "_texels").get())),
        family(texels->type()),
        texture(texels, ToShape(args.call, GetAttr(args[0], "shape").get()),
                static_cast<array::WrapMode>(
                    AsInt(GetAttr(GetAttr(args[0], "_wrap_mode").get(), "value").get())),
                AsBool(GetAttr(args[0], "_srgb").get())) {
    array::ForEachLeaf(RequireArray(args.call, args[1]),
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

Object Sample(const Arguments& args) {
  const Lookup lookup(args);
  const Var active = lookup.Mask(args[2]);
  return lookup.family.WriteList(AsBool(args[3]) ? lookup.texture.Linear(lookup.position, active)
                                                 : lookup.texture.Nearest(lookup.position, active));
}

Object Corners(const Arguments& args) {
  const Lookup lookup(args);
  return lookup.Table(lookup.texture.Corners(lookup.position, lookup.Mask(args[2])));
}

Object Cubic(const Arguments& args) {
  const Lookup lookup(args);
  std::vector<std::vector<int>> derivatives;
  for (const Object& axes : Items(args[3])) {
    const array::Shape along = ToShape(args.call, axes.get());
    derivatives.emplace_back(along.begin(), along.end());
  }
  return lookup.Table(lookup.texture.Cubic(lookup.position, lookup.Mask(args[2]), derivatives));
}

Object WrapCoordinates(const Arguments& args) {
  const Lookup lookup(args);
  return lookup.family.WriteList(lookup.texture.Wrap(lookup.position));
}

Object Write(const Arguments& args) {
  const Lookup lookup(args);
  const Type stored = lookup.texels->type().element();
  std::vector<Value> channels;
  for (const Object& item : Items(args[3])) {
    channels.push_back(lookup.family.Read(IsFloat(stored) ? stored : Type::kFloat32, item.get()));
  }
  lookup.texture.Write(lookup.position, channels, lookup.Mask(args[2]));
  return None();
}

}  // namespace

void BindTexture(PyObject* module) {
  Define(module, "texture_sample(texture, position, active, linear, /)",
         "Returns the channels of a linear or nearest lookup.", Sample);
  Define(module, "texture_corners(texture, position, active, /)",
         "Returns the channels of each texel that a linear lookup blends.", Corners);
  Define(module, "texture_cubic(texture, position, active, derivatives, /)",
         "Returns the spline's channels, differentiated along each tuple of axes.", Cubic);
  Define(module, "texture_wrap(texture, coordinates, /)",
         "Returns the coordinates, brought into the grid.", WrapCoordinates);
  Define(module, "texture_write(texture, coordinates, active, channels, /)", "Stores one texel.",
         Write);
}

}  // namespace tracejit::python
