#include "interop/dlpack/format.h"

#include <array>

#include "absl/strings/ascii.h"
#include "backends/cuda/devices.h"
#include "ir/base/error.h"

namespace tracejit::interop {
namespace {

DLDataTypeCode CodeOf(Type type) {
  if (type == Type::kBool) return kDLBool;
  if (IsFloat(type)) return kDLFloat;
  return IsSignedInt(type) ? kDLInt : kDLUInt;
}

std::string Describe(DLDataType type) {
  static constexpr std::array kNames = {"int",    "uint",    "float", "handle",
                                        "bfloat", "complex", "bool"};
  std::string name;
  if (type.code < kNames.size()) {
    name = absl::StrCat(kNames[type.code], type.bits);
  } else if (type.code <= kDLFloat4_e2m1fn) {
    name = absl::StrCat("float", type.bits);
  } else {
    name = absl::StrCat("with code ", type.code);
  }
  return type.lanes == 1 ? name : absl::StrCat(name, "x", type.lanes);
}

}  // namespace

Format FormatOf(DLDataType type) {
  if (type.lanes == 1) {
    if (type.code == kDLBfloat && type.bits == 16) {
      return {Type::kUInt16, Format::Encoding::kBfloat16};
    }
    for (int i = 0; i < kTypeCount; ++i) {
      const auto stored = static_cast<Type>(i);
      if (type.code == CodeOf(stored) && type.bits == 8 * SizeOf(stored)) return {stored};
      if (type.code == kDLComplex && IsFloat(stored) && type.bits == 16 * SizeOf(stored)) {
        return {stored, Format::Encoding::kComplex};
      }
    }
  }
  Fail(ErrorKind::kType, "tracejit: no array holds elements of the type ", Describe(type),
       ". Convert the tensor to another type first.");
}

DLDataType ToDataType(Format format) {
  const auto bits = static_cast<uint8_t>(8 * SizeOf(format.stored));
  if (format.encoding == Format::Encoding::kBfloat16) return {kDLBfloat, bits, 1};
  if (format.encoding == Format::Encoding::kComplex) {
    return {kDLComplex, static_cast<uint8_t>(2 * bits), 1};
  }
  return {static_cast<uint8_t>(CodeOf(format.stored)), bits, 1};
}

std::string DtypeName(Type type) { return absl::AsciiStrToLower(Name(type)); }

Type TypeNamed(absl::string_view name) {
  for (int i = 0; i < kTypeCount; ++i) {
    if (DtypeName(static_cast<Type>(i)) == name) return static_cast<Type>(i);
  }
  Fail(ErrorKind::kType, "tracejit: no array holds elements of the type ", name,
       ". Convert the tensor to another type first.");
}

BackendId BackendOf(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return BackendId::kCpu;
  const bool is_cuda = device.device_type == kDLCUDA || device.device_type == kDLCUDAManaged;
  if (is_cuda && device.device_id == DeviceOf(BackendId::kCuda).device_id) return BackendId::kCuda;
  if (is_cuda) {
    Fail(ErrorKind::kValue, "tracejit: the tensor is on CUDA device ", device.device_id,
         ", but device ", DeviceOf(BackendId::kCuda).device_id,
         " is in use. Move it, or call tracejit.set_device() first.");
  }
  Fail(ErrorKind::kValue, "tracejit: no backend can read the memory of the DLPack device (",
       static_cast<int>(device.device_type), ", ", device.device_id,
       "). Move the tensor to the CPU first.");
}

DLDevice DeviceOf(BackendId backend) {
  if (backend != BackendId::kCuda) return {kDLCPU, 0};
  return {kDLCUDA, cuda::CurrentDevice()};
}

}  // namespace tracejit::interop
