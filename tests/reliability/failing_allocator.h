// Stands between a test, with all that is linked into it, and the system's malloc and mmap.

#ifndef TESTS_RELIABILITY_FAILING_ALLOCATOR_H_
#define TESTS_RELIABILITY_FAILING_ALLOCATOR_H_

#include <cstdint>

namespace tracejit::testing {

inline constexpr int64_t kUnlimited = INT64_MAX;

// The allocations that this thread may still make. Each one lowers it, and below zero all fail.
inline thread_local constinit int64_t allowance = kUnlimited;

}  // namespace tracejit::testing

#endif  // TESTS_RELIABILITY_FAILING_ALLOCATOR_H_
