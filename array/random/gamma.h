// Gamma and beta variates.
//
// Rejection takes any number of draws, so each variate has a stream of its own. Its `seed` is a
// Float64 that is uniform in [0, 1). Results have the type of the parameters, are differentiable by
// them, and are NaN where one is negative or NaN.

#ifndef ARRAY_RANDOM_GAMMA_H_
#define ARRAY_RANDOM_GAMMA_H_

#include "ad/tape/value.h"

namespace tracejit::array {

// With the shape `a` and scale 1.
ad::Value GammaVariate(const ad::Value& seed, const ad::Value& a);
ad::Value BetaVariate(const ad::Value& seed_a, const ad::Value& seed_b, const ad::Value& a,
                      const ad::Value& b);

}  // namespace tracejit::array

#endif  // ARRAY_RANDOM_GAMMA_H_
