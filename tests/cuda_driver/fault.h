// How every part of the stand-in reports a failure.

#ifndef TESTS_CUDA_DRIVER_FAULT_H_
#define TESTS_CUDA_DRIVER_FAULT_H_

#include <cuda.h>

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"

namespace cuda_stand_in {

// Thrown inside the library. An entry point prints the message and returns the result.
struct Fault {
  CUresult result;
  std::string message;
};

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Fail(CUresult result, const Parts&... parts) {
  throw Fault{result, absl::StrCat(parts...)};
}

inline std::string Hex(uint64_t value) { return absl::StrCat("0x", absl::Hex(value)); }

// Fills whatever hardware leaves undefined: a large number in every type, and never a valid
// address.
inline constexpr uint8_t kPoisonByte = 0x7b;
inline constexpr uint64_t kPoison = 0x0101010101010101 * kPoisonByte;

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_FAULT_H_
