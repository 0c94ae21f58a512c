#include "python/ext/extras/random.h"

#include <cstddef>
#include <utility>
#include <vector>

#include "ad/tape/value.h"
#include "array/core/array.h"
#include "array/random/pcg32.h"
#include "array/random/philox.h"
#include "ir/base/error.h"
#include "ir/base/type.h"
#include "python/ext/array_object.h"
#include "python/ext/extras/family.h"

namespace tracejit::python {
namespace {

using ad::Value;
using array::Pcg32;

Family FamilyOf(PyObject* generator) {
  return Family(RequireType("rng", GetAttr(generator, "_family").get()));
}

Type ElementNamed(PyObject* name) {
  for (const Type type :
       {Type::kFloat32, Type::kUInt32, Type::kFloat64, Type::kUInt64, Type::kFloat16}) {
    if (AsString(name) == Name(type)) return type;
  }
  Fail(ErrorKind::kValue, "tracejit: there are no random numbers of type ", Repr(name), ".");
}

// The generator in an object of the class PCG32.
class BoundPcg32 {
 public:
  explicit BoundPcg32(PyObject* self)
      : family(FamilyOf(self)),
        generator(family.Read(Type::kUInt64, GetAttr(self, "_state").get()),
                  family.Read(Type::kUInt64, GetAttr(self, "_inc").get())),
        self_(self) {}

  // An array is rebound in place, which is how a symbolic loop sees the change.
  void Store() const {
    const array::ArrayRef state = array::MakeLeaf(family.Leaf(Type::kUInt64), generator.state());
    if (const Object old = GetAttr(self_, "_state"); IsArray(old.get())) {
      array::Assign(Unwrap(old.get()), *state);
    } else {
      Check(PyObject_SetAttrString(self_, "_state", Wrap(state).get()));
    }
  }

  Family family;
  Pcg32 generator;

 private:
  PyObject* self_;
};

template <typename Words>
Words ReadWords(const Family& family, PyObject* vector) {
  const std::vector<Object> items = Items(vector);
  Words words;
  for (size_t i = 0; i < words.size(); ++i)
    words[i] = family.Read(Type::kUInt32, items.at(i).get());
  return words;
}

}  // namespace

Object SeedPcg32(PyObject* generator, PyObject* state, PyObject* sequence) {
  const Family family = FamilyOf(generator);
  const Pcg32 seeded =
      Pcg32::Seeded(family.Read(Type::kUInt64, state), family.Read(Type::kUInt64, sequence));
  return family.WriteList({seeded.state(), seeded.increment()});
}

Object DrawPcg32(PyObject* generator, PyObject* element, bool normal, bool backward,
                 PyObject* active) {
  BoundPcg32 self(generator);
  const Type type = ElementNamed(element);
  const auto direction = backward ? Pcg32::Direction::kBackward : Pcg32::Direction::kForward;
  const Value mask = active == Py_True ? Value() : self.family.Read(Type::kBool, active);
  Object variate = self.family.Write(normal ? self.generator.Normal(type, mask, direction)
                                            : self.generator.Uniform(type, mask, direction));
  self.Store();
  return variate;
}

void AdvancePcg32(PyObject* generator, PyObject* steps) {
  BoundPcg32 self(generator);
  self.generator.Advance(self.family.Read(Type::kInt64, steps));
  self.Store();
}

Object Pcg32Distance(PyObject* generator, PyObject* origin) {
  const BoundPcg32 self(generator);
  return self.family.Write(self.generator.StepsFrom(self.family.Read(Type::kUInt64, origin)));
}

Object PhiloxVariates(PyObject* generator, PyObject* element, bool normal) {
  const Family family = FamilyOf(generator);
  const Type type = ElementNamed(element);
  const array::PhiloxBlock block =
      array::Philox(ReadWords<array::PhiloxKey>(family, GetAttr(generator, "seed").get()),
                    ReadWords<array::PhiloxBlock>(family, GetAttr(generator, "counter").get()),
                    static_cast<int>(AsInt(GetAttr(generator, "iterations").get())));
  return family.WriteList(normal ? array::NormalsFromBlock(block, type)
                                 : array::UniformsFromBlock(block, type));
}

}  // namespace tracejit::python
