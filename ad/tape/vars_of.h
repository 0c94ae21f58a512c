// Values without their derivatives.

#ifndef AD_TAPE_VARS_OF_H_
#define AD_TAPE_VARS_OF_H_

#include <vector>

#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

inline std::vector<Var> VarsOf(absl::Span<const Value> values) {
  std::vector<Var> vars;
  vars.reserve(values.size());
  for (const Value& value : values) vars.push_back(value.var());
  return vars;
}

}  // namespace tracejit::ad

#endif  // AD_TAPE_VARS_OF_H_
