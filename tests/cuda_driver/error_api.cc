// The names and descriptions of results.

#include "tests/cuda_driver/fault.h"

namespace cuda_stand_in {
namespace {

struct Description {
  CUresult result;
  const char* name;
  const char* text;
};

#define ERROR(name, text) {CUDA_ERROR_##name, "CUDA_ERROR_" #name, text}
constexpr Description kDescriptions[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    ERROR(INVALID_VALUE, "an argument is invalid"),
    ERROR(OUT_OF_MEMORY, "out of memory"),
    ERROR(NOT_INITIALIZED, "the driver is not initialised"),
    ERROR(DEINITIALIZED, "the driver is shutting down"),
    ERROR(STUB_LIBRARY, "the library is a stub"),
    ERROR(NO_DEVICE, "there is no device"),
    ERROR(INVALID_DEVICE, "there is no such device"),
    ERROR(INVALID_IMAGE, "the module is invalid"),
    ERROR(INVALID_CONTEXT, "the context is missing or wrong"),
    ERROR(ECC_UNCORRECTABLE, "memory is corrupt"),
    ERROR(INVALID_PTX, "the PTX is invalid"),
    ERROR(UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver"),
    ERROR(JIT_COMPILER_NOT_FOUND, "the PTX compiler is missing"),
    ERROR(OPERATING_SYSTEM, "a system call failed"),
    ERROR(INVALID_HANDLE, "a handle is invalid"),
    ERROR(NOT_FOUND, "there is no such symbol"),
    ERROR(NOT_READY, "the work has not finished"),
    ERROR(ILLEGAL_ADDRESS, "the device used a bad address"),
    ERROR(LAUNCH_OUT_OF_RESOURCES, "a block needs too many registers"),
    ERROR(LAUNCH_TIMEOUT, "a kernel did not finish"),
    ERROR(CONTEXT_IS_DESTROYED, "the context is destroyed"),
    ERROR(ILLEGAL_INSTRUCTION, "a kernel misused an instruction"),
    ERROR(MISALIGNED_ADDRESS, "a kernel used a misaligned address"),
    ERROR(INVALID_ADDRESS_SPACE, "a kernel used the wrong state space"),
    ERROR(INVALID_PC, "a kernel branched out of its code"),
    ERROR(LAUNCH_FAILED, "a kernel failed"),
    ERROR(NOT_PERMITTED, "the call is not permitted here"),
    ERROR(NOT_SUPPORTED, "the call is not supported"),
    ERROR(SYSTEM_DRIVER_MISMATCH, "the kernel module does not match the library"),
    ERROR(PEER_ACCESS_UNSUPPORTED, "the devices cannot reach each other"),
    ERROR(ILLEGAL_STATE, "the object is in the wrong state"),
    ERROR(STREAM_CAPTURE_UNSUPPORTED, "the call is not permitted during a capture"),
    ERROR(STREAM_CAPTURE_INVALIDATED, "an earlier error has spoiled the capture"),
    ERROR(STREAM_CAPTURE_ISOLATION, "a dependency crosses the border of a capture"),
    ERROR(STREAM_CAPTURE_IMPLICIT, "the legacy stream would depend on a capture"),
    ERROR(UNKNOWN, "an unknown error occurred"),
};
#undef ERROR

CUresult LookUp(CUresult result, const char* Description::* field, const char** out) {
  if (out == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *out = nullptr;
  for (const Description& description : kDescriptions) {
    if (description.result == result) *out = description.*field;
  }
  return *out == nullptr ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

}  // namespace

extern "C" CUresult cuGetErrorName(CUresult result, const char** name) {
  return LookUp(result, &Description::name, name);
}

extern "C" CUresult cuGetErrorString(CUresult result, const char** text) {
  return LookUp(result, &Description::text, text);
}

}  // namespace cuda_stand_in
