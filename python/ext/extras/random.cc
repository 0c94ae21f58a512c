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
#include "python/ext/function.h"

namespace tracejit::python {
namespace {

using ad::Value;
using array::Pcg32;

Family FamilyOf(const Arguments& args) {
  return Family(RequireType(args.call, GetAttr(args[0], "_family").get()));
}

Type ElementNamed(PyObject* name) {
  for (const Type type :
       {Type::kFloat32, Type::kUInt32, Type::kFloat64, Type::kUInt64, Type::kFloat16}) {
    if (AsString(name) == Name(type)) return type;
  }
  Fail(ErrorKind::kValue, "tracejit: there are no random numbers of type ", Repr(name), ".");
}

// The PCG32 object that is a call's first argument.
class BoundPcg32 {
 public:
  explicit BoundPcg32(const Arguments& args)
      : family(FamilyOf(args)),
        generator(family.Read(Type::kUInt64, GetAttr(args[0], "_state").get()),
                  family.Read(Type::kUInt64, GetAttr(args[0], "_inc").get())),
        self_(args[0]) {}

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

Object Seed(const Arguments& args) {
  const Family family = FamilyOf(args);
  const Pcg32 generator =
      Pcg32::Seeded(family.Read(Type::kUInt64, args[1]), family.Read(Type::kUInt64, args[2]));
  return family.WriteList({generator.state(), generator.increment()});
}

Object Draw(const Arguments& args) {
  BoundPcg32 self(args);
  const Type type = ElementNamed(args[1]);
  const auto direction = AsBool(args[3]) ? Pcg32::Direction::kBackward : Pcg32::Direction::kForward;
  const Value mask = args[4] == Py_True ? Value() : self.family.Read(Type::kBool, args[4]);
  Object variate =
      self.family.Write(AsBool(args[2]) ? self.generator.Normal(type, mask, direction)
                                        : self.generator.Uniform(type, mask, direction));
  self.Store();
  return variate;
}

Object Advance(const Arguments& args) {
  BoundPcg32 self(args);
  self.generator.Advance(self.family.Read(Type::kInt64, args[1]));
  self.Store();
  return None();
}

Object Distance(const Arguments& args) {
  const BoundPcg32 self(args);
  return self.family.Write(self.generator.StepsFrom(self.family.Read(Type::kUInt64, args[1])));
}

template <typename Words>
Words ReadWords(const Family& family, PyObject* vector) {
  const std::vector<Object> items = Items(vector);
  Words words;
  for (size_t i = 0; i < words.size(); ++i)
    words[i] = family.Read(Type::kUInt32, items.at(i).get());
  return words;
}

Object PhiloxVariates(const Arguments& args) {
  const Family family = FamilyOf(args);
  const Type type = ElementNamed(args[1]);
  const array::PhiloxBlock block =
      array::Philox(ReadWords<array::PhiloxKey>(family, GetAttr(args[0], "seed").get()),
                    ReadWords<array::PhiloxBlock>(family, GetAttr(args[0], "counter").get()),
                    static_cast<int>(AsInt(GetAttr(args[0], "iterations").get())));
  return family.WriteList(AsBool(args[2]) ? array::NormalsFromBlock(block, type)
                                          : array::UniformsFromBlock(block, type));
}

}  // namespace

void BindRandom(PyObject* module) {
  Define(module, "pcg32_seed(generator, state, sequence, /)",
         "Returns the state and the increment for these seeds.", Seed);
  Define(module, "pcg32_draw(generator, element, normal, backward, mask, /)",
         "Returns a variate with the named element type, and steps the generator.", Draw);
  Define(module, "pcg32_advance(generator, steps, /)", "Takes many steps at once.", Advance);
  Define(module, "pcg32_distance(generator, origin, /)",
         "Returns the number of steps from the state `origin` to the generator's.", Distance);
  Define(module, "philox_variates(generator, element, normal, /)",
         "Returns the variates for the generator's counter, which stays as it is.", PhiloxVariates);
}

}  // namespace tracejit::python
