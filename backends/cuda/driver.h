// The CUDA driver API, loaded at run time so that one build serves machines with and without it.

#ifndef BACKENDS_CUDA_DRIVER_H_
#define BACKENDS_CUDA_DRIVER_H_

#include <cuda.h>

#include <string>

namespace tracejit::cuda {

// The functions that the backend needs. cuda.h renames some of them, as in cuMemAlloc_v2, and the
// renamed symbol is the one that is looked up. All exist since CUDA 11.2.
#define TRACEJIT_CUDA_FUNCTIONS(X)                                                       \
  X(cuInit)                                                                              \
  X(cuDriverGetVersion)                                                                  \
  X(cuGetErrorName)                                                                      \
  X(cuGetErrorString)                                                                    \
  X(cuDeviceGetCount)                                                                    \
  X(cuDeviceGet)                                                                         \
  X(cuDeviceGetName)                                                                     \
  X(cuDeviceGetAttribute) /* Capability, multiprocessors, pools, compute mode. */        \
  X(cuDevicePrimaryCtxRetain)                                                            \
  X(cuDeviceCanAccessPeer)                                                               \
  X(cuCtxSynchronize)                                                                    \
  X(cuCtxPushCurrent)                                                                    \
  X(cuCtxPopCurrent)                                                                     \
  X(cuStreamSynchronize)                                                                 \
  X(cuStreamWaitEvent) /* Also on a consumer's stream, which may be a default stream. */ \
  X(cuStreamIsCapturing)                                                                 \
  X(cuEventCreate)                                                                       \
  X(cuEventRecord)                                                                       \
  X(cuEventQuery)                                                                        \
  X(cuEventSynchronize)                                                                  \
  X(cuMemPoolCreate)                                                                     \
  X(cuMemPoolSetAttribute) /* The release threshold. */                                  \
  X(cuMemPoolGetAttribute) /* The reserved bytes. */                                     \
  X(cuMemPoolSetAccess)                                                                  \
  X(cuMemPoolTrimTo)                                                                     \
  X(cuMemAllocFromPoolAsync)                                                             \
  X(cuMemFreeAsync)                                                                      \
  X(cuMemAlloc) /* On devices that have no memory pools. */                              \
  X(cuMemFree)                                                                           \
  X(cuMemHostAlloc) /* Mapped: kernels write range faults to it. */                      \
  X(cuMemHostGetDevicePointer)                                                           \
  X(cuMemcpyHtoDAsync)                                                                   \
  X(cuMemcpyDtoHAsync)                                                                   \
  X(cuMemcpyDtoDAsync)                                                                   \
  X(cuModuleLoadDataEx) /* PTX text, with an error log. */                               \
  X(cuModuleGetFunction)                                                                 \
  X(cuModuleUnload)                                                                      \
  X(cuOccupancyMaxPotentialBlockSize)                                                    \
  X(cuLaunchKernel) /* On CU_STREAM_LEGACY, like all work. Every parameter is a .u64. */

// In these forms they exist since CUDA 12.0.
#define TRACEJIT_CUDA_GRAPH_FUNCTIONS(X) \
  X(cuGraphCreate)                       \
  X(cuGraphAddKernelNode)                \
  X(cuGraphInstantiateWithFlags)         \
  X(cuGraphExecKernelNodeSetParams)      \
  X(cuGraphLaunch)                       \
  X(cuGraphExecDestroy)                  \
  X(cuGraphDestroy)

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a declarator.
#define TRACEJIT_CUDA_POINTER(name) decltype(&::name) name = nullptr;
  TRACEJIT_CUDA_FUNCTIONS(TRACEJIT_CUDA_POINTER)
  TRACEJIT_CUDA_GRAPH_FUNCTIONS(TRACEJIT_CUDA_POINTER)
  TRACEJIT_CUDA_POINTER(cuCtxRecordEvent)
#undef TRACEJIT_CUDA_POINTER

  int version = 0;  // Such as 12040 for CUDA 12.4.
  int device_count = 0;
  bool has_graphs = false;
  bool has_context_events = false;  // cuCtxRecordEvent, since CUDA 12.5.
  // Why the driver cannot be used. If it is empty, all of the above are set that it has.
  std::string problem;
};

// The first call opens libcuda.so.1 and initialises it. It never throws.
const Driver& GetDriver();

inline constexpr char kCaptureAdvice[] =
    "A CUDA graph is being captured, and tracejit's work cannot be part of it. Move the call out "
    "of "
    "the capture; tracejit.freeze() makes graphs of its own.";

// The name and the description of an error.
std::string Describe(CUresult result);

// Throws unless `result`, which `call` gave, is a success: ErrorKind::kMemory if memory ran out.
void Check(CUresult result, const char* call);

// Calls a function of the driver, and checks its result.
#define TRACEJIT_CUDA_CALL(name, ...) \
  ::tracejit::cuda::Check(::tracejit::cuda::GetDriver().name(__VA_ARGS__), #name)

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_DRIVER_H_
