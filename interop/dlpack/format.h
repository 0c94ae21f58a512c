// Element types and devices, as DLPack and NumPy name them.

#ifndef INTEROP_DLPACK_FORMAT_H_
#define INTEROP_DLPACK_FORMAT_H_

#include <dlpack/dlpack.h>

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "ir/base/type.h"

namespace tracejit::interop {

// How a foreign element is stored.
struct Format {
  enum class Encoding : uint8_t {
    kPlain,
    kBfloat16,  // The upper half of a Float32, as a UInt16.
    kComplex,   // A real and an imaginary part, side by side.
  };

  Type stored = Type::kFloat32;
  Encoding encoding = Encoding::kPlain;
};

// Throws, naming the type, if no array can hold it without loss.
Format FormatOf(DLDataType type);
DLDataType ToDataType(Format format);

// As in "float32". TypeNamed throws for any other name.
std::string DtypeName(Type type);
Type TypeNamed(absl::string_view name);

// Throws if no backend can address the device's memory.
BackendId BackendOf(DLDevice device);
DLDevice DeviceOf(BackendId backend);

}  // namespace tracejit::interop

#endif  // INTEROP_DLPACK_FORMAT_H_
