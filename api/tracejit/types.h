// The usual names of types, as Python has them. Those in `tracejit` run on the CPU, those in
// `tracejit::cuda` on a GPU, and those in `tracejit::scalar` are plain numbers. All traced floats
// can have derivatives.

#ifndef TRACEJIT_TYPES_H_
#define TRACEJIT_TYPES_H_

#include <tracejit/array.h>
#include <tracejit/jit_array.h>
#include <tracejit/random.h>
#include <tracejit/tensor.h>
#include <tracejit/texture.h>
#include <tracejit/traits.h>

#include <cstdint>

namespace tracejit::inline v0 {

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define TRACEJIT_FAMILY(name, ending, Scalar) \
  using name = Lanes<Scalar>;                 \
  using Array2##ending = Array<name, 2>;      \
  using Array3##ending = Array<name, 3>;      \
  using Array4##ending = Array<name, 4>;      \
  using TensorX##ending = Tensor<Scalar, backend_v<name>>;

#define TRACEJIT_FLOATS(name, ending, Scalar)   \
  TRACEJIT_FAMILY(name, ending, Scalar)         \
  using Matrix2##ending = Matrix<name, 2>;      \
  using Matrix3##ending = Matrix<name, 3>;      \
  using Matrix4##ending = Matrix<name, 4>;      \
  using Complex2##ending = Complex<name>;       \
  using Quaternion4##ending = Quaternion<name>; \
  using Texture1##ending = Texture<name, 1>;    \
  using Texture2##ending = Texture<name, 2>;    \
  using Texture3##ending = Texture<name, 3>;

// NOLINTEND(bugprone-macro-parentheses)

#define TRACEJIT_TYPES                   \
  TRACEJIT_FAMILY(Bool, b, bool)         \
  TRACEJIT_FAMILY(Int8, i8, int8_t)      \
  TRACEJIT_FAMILY(UInt8, u8, uint8_t)    \
  TRACEJIT_FAMILY(Int32, i, int32_t)     \
  TRACEJIT_FAMILY(UInt32, u, uint32_t)   \
  TRACEJIT_FAMILY(Int64, i64, int64_t)   \
  TRACEJIT_FAMILY(UInt64, u64, uint64_t) \
  TRACEJIT_FLOATS(Float, f, float)       \
  TRACEJIT_FLOATS(Float64, f64, double)  \
  using Int = Int32;                     \
  using UInt = UInt32;                   \
  using Float32 = Float;                 \
  using PCG32 = Pcg32<Float>;            \
  using Philox4x32 = Philox<Float>;

inline namespace cpu {
template <typename T>
using Lanes = JitArray<T, Backend::kCpu>;
TRACEJIT_TYPES
TRACEJIT_FLOATS(Float16, f16, Half)
}  // namespace cpu

namespace cuda {
template <typename T>
using Lanes = JitArray<T, Backend::kCuda>;
TRACEJIT_TYPES
TRACEJIT_FLOATS(Float16, f16, Half)
}  // namespace cuda

namespace scalar {
template <typename T>
using Lanes = T;
TRACEJIT_TYPES
}  // namespace scalar

#undef TRACEJIT_TYPES
#undef TRACEJIT_FLOATS
#undef TRACEJIT_FAMILY

}  // namespace tracejit::inline v0

#endif  // TRACEJIT_TYPES_H_
