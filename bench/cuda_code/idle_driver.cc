// A CUDA driver that runs nothing, so that Dr.Jit emits its PTX for sm_90 without a GPU. Device
// memory is the host's. tests/cuda_driver lacks calls that Dr.Jit needs, and rejects its textures.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace {

constexpr int kSuccess = 0;
constexpr int kOutOfMemory = 2;
constexpr size_t kSmallBytes = 1 << 16;

template <typename T, typename Value>
int Give(T* result, Value value) {
  *result = static_cast<T>(value);
  return kSuccess;
}

// Small arrays are full of ones, so that a size which a program reads from one is not zero.
int Allocate(void** address, size_t size) {
  *address = std::calloc(size, 1);
  if (*address == nullptr) return kOutOfMemory;
  std::fill_n(static_cast<uint32_t*>(*address), std::min(size, kSmallBytes) / sizeof(uint32_t), 1);
  return kSuccess;
}

int Free(void* address) {
  std::free(address);
  return kSuccess;
}

int Copy(void* target, const void* source, size_t size) {
  std::memmove(target, source, size);
  return kSuccess;
}

}  // namespace

// Each function has two names: the second is for a default stream of the thread's own.
#define DEFINE(name, parameters, ...)                                                   \
  extern "C" [[gnu::visibility("default")]] int name parameters { return __VA_ARGS__; } \
  extern "C" [[gnu::visibility("default")]] int name##_ptsz parameters { return __VA_ARGS__; }
#define DOES_NOTHING(name) DEFINE(name, (), kSuccess)
#define GIVES_HANDLE(name) DEFINE(name, (uint64_t* handle), Give(handle, 1))

DEFINE(cuDriverGetVersion, (int* version), Give(version, 12090))
DEFINE(cuDeviceGetCount, (int* count), Give(count, 1))
DEFINE(cuDeviceGet, (int* device), Give(device, 0))
DEFINE(cuDeviceGetName, (char* name), Give(name, 0))
DEFINE(cuDeviceTotalMem_v2, (size_t* bytes), Give(bytes, size_t{1} << 34))
// 75 and 76 are the compute capability. No other number changes the code.
DEFINE(cuDeviceGetAttribute, (int* value, int attribute),
       Give(value, attribute == 75   ? 9
                   : attribute == 76 ? 0
                                     : 1 << 16))
DEFINE(cuOccupancyMaxPotentialBlockSize, (int* blocks, int* threads),
       Give(blocks, 1) + Give(threads, 256))
DEFINE(cuEventElapsedTime, (float* milliseconds), Give(milliseconds, 0))
DEFINE(cuLaunchHostFunc, (void*, void (*function)(void*), void* data), (function(data), kSuccess))
DEFINE(cuMemAlloc_v2, (void** address, size_t size), Allocate(address, size))
DEFINE(cuMemAllocHost_v2, (void** address, size_t size), Allocate(address, size))
DEFINE(cuMemAllocAsync, (void** address, size_t size), Allocate(address, size))
DEFINE(cuMemFree_v2, (void* address), Free(address))
DEFINE(cuMemFreeHost, (void* address), Free(address))
DEFINE(cuMemFreeAsync, (void* address), Free(address))
DEFINE(cuMemcpy, (void* target, const void* source, size_t size), Copy(target, source, size))
DEFINE(cuMemcpyAsync, (void* target, const void* source, size_t size), Copy(target, source, size))

GIVES_HANDLE(cuDevicePrimaryCtxRetain)
GIVES_HANDLE(cuEventCreate)
GIVES_HANDLE(cuModuleGetFunction)
GIVES_HANDLE(cuModuleLoadData)
GIVES_HANDLE(cuModuleLoadDataEx)
GIVES_HANDLE(cuStreamCreate)
GIVES_HANDLE(cuArrayCreate_v2)
GIVES_HANDLE(cuArray3DCreate_v2)
GIVES_HANDLE(cuTexObjectCreate)

DOES_NOTHING(cuCtxEnablePeerAccess)
DOES_NOTHING(cuCtxSynchronize)
DOES_NOTHING(cuDeviceCanAccessPeer)
DOES_NOTHING(cuDevicePrimaryCtxRelease_v2)
DOES_NOTHING(cuEventDestroy_v2)
DOES_NOTHING(cuEventRecord)
DOES_NOTHING(cuEventSynchronize)
DOES_NOTHING(cuEventQuery)
DOES_NOTHING(cuFuncSetAttribute)
DOES_NOTHING(cuGetErrorName)
DOES_NOTHING(cuGetErrorString)
DOES_NOTHING(cuInit)
DOES_NOTHING(cuLaunchKernel)
DOES_NOTHING(cuMemAdvise)
DOES_NOTHING(cuMemsetD16Async)
DOES_NOTHING(cuMemsetD32Async)
DOES_NOTHING(cuMemsetD8Async)
DOES_NOTHING(cuModuleUnload)
DOES_NOTHING(cuCtxPushCurrent_v2)
DOES_NOTHING(cuCtxPopCurrent_v2)
DOES_NOTHING(cuStreamDestroy_v2)
DOES_NOTHING(cuStreamSynchronize)
DOES_NOTHING(cuStreamWaitEvent)
DOES_NOTHING(cuPointerGetAttribute)
DOES_NOTHING(cuArray3DGetDescriptor_v2)
DOES_NOTHING(cuArrayDestroy)
DOES_NOTHING(cuTexObjectGetResourceDesc)
DOES_NOTHING(cuTexObjectDestroy)
DOES_NOTHING(cuSurfObjectCreate)
DOES_NOTHING(cuSurfObjectDestroy)
DOES_NOTHING(cuMemcpy2DAsync_v2)
DOES_NOTHING(cuMemcpy3DAsync_v2)
DOES_NOTHING(cuProfilerStart)
DOES_NOTHING(cuProfilerStop)
DOES_NOTHING(cuGraphicsGLRegisterBuffer)
DOES_NOTHING(cuGraphicsGLRegisterImage)
DOES_NOTHING(cuGraphicsUnregisterResource)
DOES_NOTHING(cuGraphicsMapResources)
DOES_NOTHING(cuGraphicsUnmapResources)
DOES_NOTHING(cuGraphicsSubResourceGetMappedArray)
DOES_NOTHING(cuGraphicsResourceGetMappedPointer)
