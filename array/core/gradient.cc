#include "array/core/gradient.h"

#include <cstddef>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "ad/sweep/traversal.h"
#include "ad/tape/ops.h"
#include "array/core/elementwise.h"
#include "ir/base/error.h"

namespace tracejit::array {

void PairWithGradient(absl::string_view call, Array& array, const Array& gradient,
                      std::vector<LeafGradient>& pairs) {
  if (array.type().is_nested()) {
    if (gradient.size() != array.size() && gradient.size() != 1) {
      Fail(ErrorKind::kRuntime, call, ": a gradient of ", gradient.size(),
           " entries does not fit an array of ", array.size(), ".");
    }
    for (size_t i = 0; i < array.size(); ++i) {
      PairWithGradient(call, array[i], gradient[gradient.size() == 1 ? 0 : i], pairs);
    }
    return;
  }
  Array& leaf = array.type().is_tensor() ? array.storage() : array;
  const ad::Value& value = leaf.value;
  const Var& given = (gradient.type().is_tensor() ? gradient.storage() : gradient).value.var();
  if (given.free_width() != value.free_width() && given.free_width() != 1 &&
      value.free_width() != 1) {
    Fail(ErrorKind::kRuntime, call, ": a gradient of size ", given.free_width(),
         " does not fit an array of size ", value.free_width(), ".");
  }
  pairs.push_back({ArrayRef(&leaf), given});
}

ArrayRef ReplaceGrad(absl::string_view call, const Array& primal, const Array& source) {
  if (!IsFloat(primal.type().element())) return Copy(primal);
  return Zip(call, primal.type(), {&primal, &source}, [](absl::Span<const ad::Value> values) {
    return ad::ReplaceGrad(values[0], values[1]);
  });
}

void Propagate(ad::Mode mode, absl::Span<const ad::Value> sources, uint32_t flags,
               bool keep_seeds) {
  if (keep_seeds && absl::c_any_of(sources, ad::HasGrad)) {
    for (const ad::Value& source : sources) ad::Enqueue(mode, source);
    ad::Traverse(mode, flags);
    return;
  }
  if (sources.size() == 1) {
    ad::PropagateFrom(mode, sources, flags);
    return;
  }
  absl::flat_hash_map<const ad::TapeNode*, int> counts;
  std::vector<ad::Value> distinct;
  for (const ad::Value& source : sources) {
    if (ad::GradEnabled(source) && ++counts[source.tape()] == 1) distinct.push_back(source);
  }
  std::vector<ad::Value> seeds;
  seeds.reserve(distinct.size());
  for (const ad::Value& source : distinct) {
    seeds.push_back(ad::Like(source, mode == ad::Mode::kBackward ? counts[source.tape()] : 1));
  }
  ad::PropagateFrom(mode, distinct, flags, seeds);
}

}  // namespace tracejit::array
