// Which of the machine's GPUs the backend uses. It uses one at a time, for the whole process.

#ifndef BACKENDS_CUDA_DEVICES_H_
#define BACKENDS_CUDA_DEVICES_H_

#include <cstdint>
#include <memory>
#include <string>

namespace tracejit::cuda {

class DeviceState;

// Why no device can be used, or an empty string if one can.
const std::string& WhyUnavailable();
// Throws, with that reason, if there is one.
void RequireAvailable();

// Those that the driver lists, or zero without a driver.
int DeviceCount();
// At first, the lowest that is new enough. Zero if there is none.
int CurrentDevice();
// Throws if there is no such device, if it is too old, or if the current one still has arrays.
void SetDevice(int64_t number);
// The current device's name and compute capability, and the driver's version.
std::string DescribeDevice();

// While one of these exists, the device cannot be changed. It is for memory that is not the
// backend's own.
std::shared_ptr<const void> HoldDevice();

// The current device's. The first call for a device creates its context.
DeviceState& CurrentDeviceState();
// Null before that.
DeviceState* StartedDeviceState();

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_DEVICES_H_
