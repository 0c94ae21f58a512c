// A small program with a loop, a gather, a scatter and a reduction, whose results are known.

#ifndef TESTS_RELIABILITY_WORKLOAD_H_
#define TESTS_RELIABILITY_WORKLOAD_H_

#include <cstdint>
#include <vector>

#include "ad/tape/value.h"

namespace tracejit::testing {

ad::Value Array(const std::vector<double>& values);
std::vector<double> Read(const ad::Value& x);

// The sum of `table[i % width] * x^2` over `lanes` lanes. A symbolic loop takes the power.
ad::Value Loss(const ad::Value& table, const ad::Value& x, uint32_t lanes);

// `target` with one added to each element `times` times, by a scatter.
ad::Value Increment(const ad::Value& target, uint32_t times);

}  // namespace tracejit::testing

#endif  // TESTS_RELIABILITY_WORKLOAD_H_
