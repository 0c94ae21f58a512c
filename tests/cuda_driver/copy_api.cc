// Copies and fills, which return as early as the driver's documentation allows.

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "tests/cuda_driver/driver.h"

namespace cuda_stand_in {
namespace {

// One end of a copy.
struct Span {
  uint64_t address;
  uint64_t size;
  bool pageable;
  uint64_t time;

  uint8_t* Resolve(const AddressSpace& memory) const {
    if (pageable) return reinterpret_cast<uint8_t*>(address);
    const Mapping mapping = memory.Find(address, size, kHost, time);
    return mapping.bytes + (address - mapping.address);
  }
};

Span OnDevice(const Driver& driver, CUdeviceptr address, size_t size) {
  if (size != 0) driver.memory.CheckRange(address, size);
  return {address, size, false, driver.time};
}

Span OnHost(const Driver& driver, const void* pointer, size_t size) {
  const auto address = reinterpret_cast<uint64_t>(pointer);
  Require(size == 0 || (address != 0 && !AddressSpace::IsDeviceAddress(address)),
          "the host pointer is null or points to device memory");
  if (driver.memory.Holding(address) != nullptr) return OnDevice(driver, address, size);
  return {address, size, true, driver.time};
}

// A pageable source is staged during the call. Pinned memory is read when the copy runs.
void Copy(Driver& driver, Span target, Span source, Stream& stream) {
  const uint64_t size = source.size;
  if (size == 0) return;
  Require(target.address - source.address >= size && source.address - target.address >= size,
          "the source and the target overlap");
  std::vector<uint8_t> staged;
  if (source.pageable) {
    const uint8_t* bytes = source.Resolve(driver.memory);
    staged.assign(bytes, bytes + size);
  }
  stream.Submit([&memory = driver.memory, target, source, staged = std::move(staged)] {
    std::memcpy(target.Resolve(memory), source.pageable ? staged.data() : source.Resolve(memory),
                source.size);
  });
}

template <typename Element>
CUresult Fill(const char* name, CUdeviceptr address, Element value, size_t count, CUstream handle) {
  return Enter(name, [&](Driver& driver) {
    Stream& stream = driver.StreamOf(handle);
    Require(address % sizeof(Element) == 0, "the address is misaligned");
    Require(count <= SIZE_MAX / sizeof(Element), "the count is too large");
    if (count == 0) return;
    const Span target = OnDevice(driver, address, count * sizeof(Element));
    stream.Submit([&memory = driver.memory, target, value, count] {
      std::fill_n(reinterpret_cast<Element*>(target.Resolve(memory)), count, value);
    });
  });
}

}  // namespace

extern "C" {

CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void* source, size_t size, CUstream handle) {
  return Enter(__func__, [&](Driver& driver) {
    Stream& stream = driver.StreamOf(handle);
    Copy(driver, OnDevice(driver, target, size), OnHost(driver, source, size), stream);
  });
}

CUresult cuMemcpyDtoHAsync(void* target, CUdeviceptr source, size_t size, CUstream handle) {
  return Enter(__func__, [&](Driver& driver) {
    Stream& stream = driver.StreamOf(handle);
    Copy(driver, OnHost(driver, target, size), OnDevice(driver, source, size), stream);
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream handle) {
  return Enter(__func__, [&](Driver& driver) {
    Stream& stream = driver.StreamOf(handle);
    Copy(driver, OnDevice(driver, target, size), OnDevice(driver, source, size), stream);
  });
}

// From pageable memory this returns once the data is staged, before it has arrived.
CUresult cuMemcpyHtoD(CUdeviceptr target, const void* source, size_t size) {
  return Enter(__func__, [&](Driver& driver) {
    Stream& stream = driver.StreamOf(CU_STREAM_LEGACY);
    const Span from = OnHost(driver, source, size);
    const Marker before = stream.End();
    Copy(driver, OnDevice(driver, target, size), from, stream);
    driver.Wait(from.pageable ? before : stream.End(), *stream.context);
  });
}

CUresult cuMemcpyDtoH(void* target, CUdeviceptr source, size_t size) {
  return Enter(__func__, [&](Driver& driver) {
    Stream& stream = driver.StreamOf(CU_STREAM_LEGACY);
    Copy(driver, OnHost(driver, target, size), OnDevice(driver, source, size), stream);
    driver.Wait(stream.End(), *stream.context);
  });
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t count, CUstream stream) {
  return Fill(__func__, target, value, count, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr target, uint16_t value, size_t count, CUstream stream) {
  return Fill(__func__, target, value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr target, unsigned value, size_t count, CUstream stream) {
  return Fill(__func__, target, value, count, stream);
}

}  // extern "C"
}  // namespace cuda_stand_in
