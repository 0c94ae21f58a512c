#include "python/ext/extras/distributions.h"

#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "array/core/convert.h"
#include "array/core/elementwise.h"
#include "array/random/categorical.h"
#include "array/random/gamma.h"
#include "array/tensor/view.h"
#include "ir/base/type.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/function.h"

namespace tracejit::python {
namespace {

using array::ArrayRef;
using array::ArrayType;
using Values = absl::Span<const ad::Value>;

// The arguments are the type of the result, and then as many seeds as parameters.
Object ElementByElement(const Arguments& args, array::LeafFunction draw) {
  const ArrayType& type = RequireType(args.call, args[0]);
  std::vector<ArrayRef> owners;
  std::vector<const array::Array*> operands;
  for (size_t i = 1; i < args.named.size(); ++i) {
    const bool is_seed = i <= args.named.size() / 2;
    owners.push_back(Coerce(is_seed ? type.WithElement(Type::kFloat64) : type, args[i]));
    operands.push_back(owners.back().get());
  }
  return Wrap(array::Zip(args.call, type, operands, draw));
}

}  // namespace

void BindDistributions(PyObject* module) {
  Define(module, "_gamma(dtype, seeds, a, /)", "Gamma variates.", [](const Arguments& args) {
    return ElementByElement(args, [](Values x) { return array::GammaVariate(x[0], x[1]); });
  });
  Define(module, "_beta(dtype, seeds_a, seeds_b, a, b, /)", "Beta variates.",
         [](const Arguments& args) {
           return ElementByElement(
               args, [](Values x) { return array::BetaVariate(x[0], x[1], x[2], x[3]); });
         });
  Define(module, "_categorical(uniform, weights, /)", "Categorical variates, as UInt32.",
         [](const Arguments& args) {
           constexpr absl::string_view kCall = "tracejit.categorical()";
           const ArrayType& type = RequireArray(kCall, args[0]).type();
           const array::Array& given = RequireArray(kCall, args[1]);
           const ArrayRef weights =
               array::Coerce(given, given.type().WithBackend(type.backend(), false));
           array::Dense draws = array::DenseOf(*Coerce(type.WithElement(Type::kFloat64), args[0]));
           draws.value = array::CategoricalVariates(kCall, draws, *weights);
           return Wrap(array::MakeDense(type.WithElement(Type::kUInt32), draws));
         });
}

}  // namespace tracejit::python
