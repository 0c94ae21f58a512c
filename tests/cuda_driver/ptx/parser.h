#ifndef TESTS_CUDA_DRIVER_PTX_PARSER_H_
#define TESTS_CUDA_DRIVER_PTX_PARSER_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "tests/cuda_driver/ptx/program.h"

namespace cuda_stand_in {

// Puts a module's global variable in device memory, and gives its address.
using PlaceGlobal = std::function<uint64_t(std::span<const uint8_t> contents)>;

// Decodes a module. Throws a Fault with CUDA_ERROR_UNSUPPORTED_PTX_VERSION if its version is above
// `newest_version`, and with CUDA_ERROR_INVALID_PTX for anything wrong or unknown, which includes
// recursion, indirect calls and calls to other modules.
Program ParsePtx(std::string_view text, int newest_version, const PlaceGlobal& place_global);

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_PTX_PARSER_H_
