// Allocation and memory pools.

#include <memory>
#include <span>

#include "tests/cuda_driver/driver.h"

namespace cuda_stand_in {
namespace {

void RequirePools() {
  if (!HasMemoryPools()) Fail(CUDA_ERROR_NOT_SUPPORTED, "the device has no memory pools");
}

CUmemoryPool DefaultPool(Driver& driver, CUdevice device) {
  RequirePools();
  CUmemoryPool& pool = driver.default_pools[driver.ContextOf(device).device];
  if (pool == nullptr) pool = driver.pools.Add(&driver.memory.CreatePool(device));
  return pool;
}

CUdeviceptr AllocateInStream(Driver& driver, size_t size, CUmemoryPool handle, Stream& stream) {
  Pool* pool = driver.pools.Get(handle);
  if (size == 0) return 0;
  const uint64_t address = driver.memory.Reserve(pool->device, size, pool);
  stream.Submit([&driver, address] { driver.memory.Commit(address); });
  return address;
}

// The driver may wait for the device here, but does not promise to.
void Free(Driver& driver, uint64_t address, bool on_host) {
  driver.CurrentContext();
  if (address == 0) return;
  driver.memory.RequestFree(address, on_host, driver.time);
  driver.memory.Remove(address);
}

}  // namespace

extern "C" {

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return Enter(__func__, [&](Driver& driver) {
    Deref(free) = driver.memory.FreeBytes(driver.CurrentContext().device);
    Deref(total) = DeviceMemoryBytes();
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return Enter(__func__, [&](Driver& driver) {
    const int device = driver.CurrentContext().device;
    Require(size != 0, "the size is zero");
    Deref(address) = driver.memory.AllocateOnDevice(device, size);
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return Enter(__func__, [&](Driver& driver) { Free(driver, address, /*on_host=*/false); });
}

CUresult cuMemHostAlloc(void** pointer, size_t size, unsigned flags) {
  return Enter(__func__, [&](Driver& driver) {
    constexpr unsigned kKnown =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    driver.CurrentContext();
    Require((flags & ~kKnown) == 0, "unknown flags");
    const bool mapped = (flags & CU_MEMHOSTALLOC_DEVICEMAP) != 0;
    Deref(pointer) =
        size == 0 ? nullptr : reinterpret_cast<void*>(driver.memory.AllocateOnHost(size, mapped));
  });
}

CUresult cuMemFreeHost(void* pointer) {
  return Enter(__func__, [&](Driver& driver) {
    Free(driver, reinterpret_cast<uint64_t>(pointer), /*on_host=*/true);
  });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* pointer, unsigned flags) {
  return Enter(__func__, [&](Driver& driver) {
    driver.CurrentContext();
    Require(flags == 0, "the flags must be zero");
    const Allocation* allocation = driver.memory.Holding(reinterpret_cast<uint64_t>(pointer));
    Require(allocation != nullptr && allocation->mapped, "not mapped host memory");
    Deref(address) = reinterpret_cast<CUdeviceptr>(pointer);
  });
}

CUresult cuMemPoolCreate(CUmemoryPool* handle, const CUmemPoolProps* properties) {
  return Enter(__func__, [&](Driver& driver) {
    RequirePools();
    const CUmemPoolProps& wanted = Deref(properties);
    Require(wanted.allocType == CU_MEM_ALLOCATION_TYPE_PINNED, "the type must be PINNED");
    Require(wanted.location.type == CU_MEM_LOCATION_TYPE_DEVICE, "the location must be a device");
    Require(wanted.handleTypes == CU_MEM_HANDLE_TYPE_NONE && wanted.maxSize == 0 &&
                wanted.win32SecurityAttributes == nullptr && wanted.usage == 0,
            "the stand-in has only plain pools");
    for (const unsigned char byte : wanted.reserved) Require(byte == 0, "reserved bytes must be 0");
    const int device = driver.ContextOf(wanted.location.id).device;
    Deref(handle) = driver.pools.Add(&driver.memory.CreatePool(device));
  });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  return Enter(__func__, [&](Driver& driver) {
    Require(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, "the stand-in lacks this attribute");
    driver.pools.Get(handle)->release_threshold = Deref(static_cast<cuuint64_t*>(value));
  });
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  return Enter(__func__, [&](Driver& driver) {
    const Pool& pool = *driver.pools.Get(handle);
    cuuint64_t& result = Deref(static_cast<cuuint64_t*>(value));
    Require(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD || DriverVersion() >= 11030,
            "a pool's sizes need CUDA 11.3");
    switch (attribute) {
      case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: result = pool.release_threshold; break;
      case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: result = pool.reserved; break;
      case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: result = pool.used; break;
      default: Fail(CUDA_ERROR_INVALID_VALUE, "the stand-in lacks this attribute");
    }
  });
}

CUresult cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc* map, size_t count) {
  return Enter(__func__, [&](Driver& driver) {
    Pool& pool = *driver.pools.Get(handle);
    for (const CUmemAccessDesc& access : std::span(&Deref(map), count)) {
      Require(access.location.type == CU_MEM_LOCATION_TYPE_DEVICE, "the location must be a device");
      Require(access.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE, "the stand-in lacks these flags");
      const int device = driver.ContextOf(access.location.id).device;
      if (device != pool.device && !HasPeerAccess()) {
        Fail(CUDA_ERROR_INVALID_DEVICE, "the devices cannot reach each other");
      }
      pool.peers |= 1U << device;
    }
  });
}

CUresult cuMemPoolTrimTo(CUmemoryPool handle, size_t keep) {
  return Enter(__func__,
               [&](Driver& driver) { driver.memory.Trim(*driver.pools.Get(handle), keep); });
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t size, CUstream handle) {
  return Enter(__func__, [&](Driver& driver) {
    Stream& stream = driver.StreamOf(handle);
    Deref(address) =
        AllocateInStream(driver, size, DefaultPool(driver, stream.context->device), stream);
  });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t size, CUmemoryPool pool,
                                 CUstream stream) {
  return Enter(__func__, [&](Driver& driver) {
    Deref(address) = AllocateInStream(driver, size, pool, driver.StreamOf(stream));
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
  return Enter(__func__, [&](Driver& driver) {
    RequirePools();
    Stream& stream = driver.StreamOf(handle);
    if (address == 0) return;
    const auto end = std::make_shared<Marker>();
    driver.memory.RequestFree(address, /*on_host=*/false, driver.time, [end] {
      return end->stream == nullptr || end->FollowsRunningWork();
    });
    stream.Submit([&driver, address] {
      driver.memory.Find(address, 1, kHost, 0);  // A free must be ordered after the allocation.
      driver.memory.Remove(address);
    });
    *end = stream.End();
  });
}

}  // extern "C"
}  // namespace cuda_stand_in
