// Initialisation, devices and contexts.

#include <cstdio>

#include "tests/cuda_driver/device.h"
#include "tests/cuda_driver/driver.h"

namespace cuda_stand_in {
namespace {

int Attribute(CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return ComputeCapability() / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return ComputeCapability() % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return Multiprocessors();
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE: return ComputeMode();
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return kWarpSize;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return kMaxThreadsPerBlock;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return MaxThreadsPerMultiprocessor();
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return kMaxBlocksPerMultiprocessor;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z:
      return kMaxBlockSize[attribute - CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X];
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z:
      return kMaxGridSize[attribute - CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X];
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return kDefaultSharedBytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return kMaxSharedBytes;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return kRegistersPerMultiprocessor;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY: return 1;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
      Require(DriverVersion() >= 11020, "this driver does not know the attribute");
      return HasMemoryPools();
    default: Fail(CUDA_ERROR_INVALID_VALUE, "the stand-in lacks attribute ", int{attribute});
  }
}

CUcontext HandleOf(Context* context) { return reinterpret_cast<CUcontext>(context); }

Context* RetainedContext(Driver& driver, CUcontext handle) {
  for (Context& context : driver.contexts) {
    if (HandleOf(&context) == handle && context.retain_count > 0) return &context;
  }
  Fail(CUDA_ERROR_INVALID_CONTEXT, "not a retained context");
}

void Reset(Driver& driver, Context& context) {
  context.Reset();
  const auto belongs = [&](const auto& object) { return object.context == &context; };
  driver.streams.RemoveIf([&](const auto& stream) { return belongs(*stream); });
  driver.events.RemoveIf(belongs);
  driver.modules.RemoveIf(belongs);
  driver.kernels.RemoveIf(belongs);
  driver.executable_graphs.RemoveIf(belongs);
  driver.memory.RemoveAll(context.device);
}

void RefuseDuringCapture(Context& context) {
  if (context.InvalidateCaptures([](const Stream&) { return true; })) {
    Fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a stream of the context is being captured");
  }
}

}  // namespace

extern "C" {

CUresult cuInit(unsigned flags) {
  const auto body = [&](Driver& driver) {
    Require(flags == 0, "the flags must be zero");
    if (DeviceCount() == 0) Fail(CUDA_ERROR_NO_DEVICE);
    driver.initialized = true;
  };
  return Enter(__func__, body, /*needs_init=*/false);
}

CUresult cuDriverGetVersion(int* version) {
  return Enter(__func__, [&](Driver&) { Deref(version) = DriverVersion(); }, /*needs_init=*/false);
}

CUresult cuDeviceGetCount(int* count) {
  return Enter(__func__, [&](Driver&) { Deref(count) = DeviceCount(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return Enter(__func__, [&](Driver& driver) { Deref(device) = driver.ContextOf(ordinal).device; });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return Enter(__func__, [&](Driver& driver) {
    Require(length > 0, "the length must be positive");
    std::snprintf(&Deref(name), length, "Stand-in GPU %d", driver.ContextOf(device).device);
  });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return Enter(__func__, [&](Driver& driver) {
    driver.ContextOf(device);
    Deref(bytes) = DeviceMemoryBytes();
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return Enter(__func__, [&](Driver& driver) {
    driver.ContextOf(device);
    Deref(value) = Attribute(attribute);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return Enter(__func__, [&](Driver& driver) {
    Context& context = driver.ContextOf(device);
    if (context.retain_count == 0 && ComputeMode() == CU_COMPUTEMODE_PROHIBITED) {
      Fail(CUDA_ERROR_UNKNOWN, "the device's compute mode prohibits contexts");
    }
    Deref(handle) = HandleOf(&context);
    ++context.retain_count;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return Enter(__func__, [&](Driver& driver) {
    Context& context = driver.ContextOf(device);
    if (context.retain_count == 0) Fail(CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
    if (--context.retain_count == 0) Reset(driver, context);
  });
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return Enter(__func__, [&](Driver& driver) { Reset(driver, driver.ContextOf(device)); });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
  return Enter(__func__, [&](Driver&) { Deref(handle) = HandleOf(ThreadContexts().top()); });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  return Enter(__func__, [&](Driver& driver) {
    Context* context = handle == nullptr ? nullptr : RetainedContext(driver, handle);
    ContextStack& stack = ThreadContexts();
    if (stack.size > 0) --stack.size;
    if (context != nullptr) stack.entries[stack.size++] = context;
  });
}

CUresult cuCtxPushCurrent(CUcontext handle) {
  return Enter(__func__, [&](Driver& driver) {
    ContextStack& stack = ThreadContexts();
    Require(stack.size < stack.entries.size(), "contexts are pushed and never popped");
    Context* context = RetainedContext(driver, handle);
    stack.entries[stack.size++] = context;
  });
}

CUresult cuCtxPopCurrent(CUcontext* handle) {
  return Enter(__func__, [&](Driver&) {
    ContextStack& stack = ThreadContexts();
    if (stack.size == 0) Fail(CUDA_ERROR_INVALID_CONTEXT, "there is no context to pop");
    if (handle != nullptr) *handle = HandleOf(stack.top());
    --stack.size;
  });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return Enter(__func__, [&](Driver& driver) { Deref(device) = driver.CurrentContext().device; });
}

CUresult cuDeviceCanAccessPeer(int* answer, CUdevice device, CUdevice owner) {
  return Enter(__func__, [&](Driver& driver) {
    Deref(answer) = &driver.ContextOf(device) != &driver.ContextOf(owner) && HasPeerAccess();
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext handle, unsigned flags) {
  return Enter(__func__, [&](Driver& driver) {
    Require(flags == 0, "the flags must be zero");
    if (!HasPeerAccess()) Fail(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    driver.memory.EnablePeerAccess(driver.CurrentContext().device,
                                   RetainedContext(driver, handle)->device);
  });
}

CUresult cuCtxRecordEvent(CUcontext handle, CUevent event_handle) {
  return Enter(__func__, [&](Driver& driver) {
    RequireDriver(12050);
    Context* context = RetainedContext(driver, handle);
    Event& event = driver.events.Get(event_handle);
    if (event.context != context) Fail(CUDA_ERROR_INVALID_HANDLE, "the event is another context's");
    RefuseDuringCapture(*context);
    event.marker = context->EndOfAll();
  });
}

CUresult cuCtxSynchronize() {
  return Enter(__func__, [&](Driver& driver) {
    RefuseDuringCapture(driver.CurrentContext());
    driver.WaitForAll(driver.CurrentContext());
  });
}

}  // extern "C"
}  // namespace cuda_stand_in
