// What the tests of the public headers share.

#ifndef TESTS_CPP_TESTING_H_
#define TESTS_CPP_TESTING_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <tracejit/tracejit.h>

#include <string>
#include <vector>

namespace tracejit::test {

MATCHER_P2(HoldsNear, expected, tolerance, "holds " + testing::PrintToString(expected)) {
  const auto elements = arg.to_vector();
  const std::vector<double> actual(elements.begin(), elements.end());
  return testing::ExplainMatchResult(testing::Pointwise(testing::DoubleNear(tolerance), expected),
                                     actual, result_listener);
}

// Matches a flat array or a tensor with these elements.
inline auto Holds(const std::vector<double>& expected, double tolerance = 1e-5) {
  return HoldsNear(expected, tolerance);
}

// Matches a function that throws such an Error.
inline auto Fails(ErrorCode code, const std::string& text) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::code, code),
                     testing::Property(&Error::what, testing::HasSubstr(text))));
}

// Runs each test with symbolic statements, and with evaluated ones.
class InBothModes : public testing::TestWithParam<bool> {
  ScopedFlag loops_{JitFlag::kSymbolicLoops, GetParam()};
  ScopedFlag branches_{JitFlag::kSymbolicConditionals, GetParam()};
  ScopedFlag calls_{JitFlag::kSymbolicCalls, GetParam()};
};

}  // namespace tracejit::test

#endif  // TESTS_CPP_TESTING_H_
