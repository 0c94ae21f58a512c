# Written by tools/generate_stubs.py. Do not edit.
# fmt: off
# ruff: noqa

from tracejit import ArrayBase
from tracejit._sampling.pcg32 import PCG32 as _PCG32
from tracejit._sampling.philox import Philox4x32 as _Philox4x32
from tracejit._sampling.texture import Texture as _Texture

class Array0b(ArrayBase): """A vector of 0 Bool entries."""
class Array0f(ArrayBase): """A vector of 0 Float32 entries."""
class Array0f16(ArrayBase): """A vector of 0 Float16 entries."""
class Array0f64(ArrayBase): """A vector of 0 Float64 entries."""
class Array0i(ArrayBase): """A vector of 0 Int32 entries."""
class Array0i64(ArrayBase): """A vector of 0 Int64 entries."""
class Array0i8(ArrayBase): """A vector of 0 Int8 entries."""
class Array0u(ArrayBase): """A vector of 0 UInt32 entries."""
class Array0u64(ArrayBase): """A vector of 0 UInt64 entries."""
class Array0u8(ArrayBase): """A vector of 0 UInt8 entries."""
class Array1b(ArrayBase): """A vector of 1 Bool entries."""
class Array1f(ArrayBase): """A vector of 1 Float32 entries."""
class Array1f16(ArrayBase): """A vector of 1 Float16 entries."""
class Array1f64(ArrayBase): """A vector of 1 Float64 entries."""
class Array1i(ArrayBase): """A vector of 1 Int32 entries."""
class Array1i64(ArrayBase): """A vector of 1 Int64 entries."""
class Array1i8(ArrayBase): """A vector of 1 Int8 entries."""
class Array1u(ArrayBase): """A vector of 1 UInt32 entries."""
class Array1u64(ArrayBase): """A vector of 1 UInt64 entries."""
class Array1u8(ArrayBase): """A vector of 1 UInt8 entries."""
class Array22b(ArrayBase): """A vector of 2 Array2b entries."""
class Array22f(ArrayBase): """A vector of 2 Array2f entries."""
class Array22f16(ArrayBase): """A vector of 2 Array2f16 entries."""
class Array22f64(ArrayBase): """A vector of 2 Array2f64 entries."""
class Array2b(ArrayBase): """A vector of 2 Bool entries."""
class Array2f(ArrayBase): """A vector of 2 Float32 entries."""
class Array2f16(ArrayBase): """A vector of 2 Float16 entries."""
class Array2f64(ArrayBase): """A vector of 2 Float64 entries."""
class Array2i(ArrayBase): """A vector of 2 Int32 entries."""
class Array2i64(ArrayBase): """A vector of 2 Int64 entries."""
class Array2i8(ArrayBase): """A vector of 2 Int8 entries."""
class Array2u(ArrayBase): """A vector of 2 UInt32 entries."""
class Array2u64(ArrayBase): """A vector of 2 UInt64 entries."""
class Array2u8(ArrayBase): """A vector of 2 UInt8 entries."""
class Array334b(ArrayBase): """A vector of 3 Array34b entries."""
class Array334f(ArrayBase): """A vector of 3 Array34f entries."""
class Array334f16(ArrayBase): """A vector of 3 Array34f16 entries."""
class Array334f64(ArrayBase): """A vector of 3 Array34f64 entries."""
class Array33b(ArrayBase): """A vector of 3 Array3b entries."""
class Array33f(ArrayBase): """A vector of 3 Array3f entries."""
class Array33f16(ArrayBase): """A vector of 3 Array3f16 entries."""
class Array33f64(ArrayBase): """A vector of 3 Array3f64 entries."""
class Array34b(ArrayBase): """A vector of 3 Array4b entries."""
class Array34f(ArrayBase): """A vector of 3 Array4f entries."""
class Array34f16(ArrayBase): """A vector of 3 Array4f16 entries."""
class Array34f64(ArrayBase): """A vector of 3 Array4f64 entries."""
class Array3b(ArrayBase): """A vector of 3 Bool entries."""
class Array3f(ArrayBase): """A vector of 3 Float32 entries."""
class Array3f16(ArrayBase): """A vector of 3 Float16 entries."""
class Array3f64(ArrayBase): """A vector of 3 Float64 entries."""
class Array3i(ArrayBase): """A vector of 3 Int32 entries."""
class Array3i64(ArrayBase): """A vector of 3 Int64 entries."""
class Array3i8(ArrayBase): """A vector of 3 Int8 entries."""
class Array3u(ArrayBase): """A vector of 3 UInt32 entries."""
class Array3u64(ArrayBase): """A vector of 3 UInt64 entries."""
class Array3u8(ArrayBase): """A vector of 3 UInt8 entries."""
class Array41b(ArrayBase): """A vector of 4 Array1b entries."""
class Array41f(ArrayBase): """A vector of 4 Array1f entries."""
class Array41f16(ArrayBase): """A vector of 4 Array1f16 entries."""
class Array41f64(ArrayBase): """A vector of 4 Array1f64 entries."""
class Array43b(ArrayBase): """A vector of 4 Array3b entries."""
class Array43f(ArrayBase): """A vector of 4 Array3f entries."""
class Array43f16(ArrayBase): """A vector of 4 Array3f16 entries."""
class Array43f64(ArrayBase): """A vector of 4 Array3f64 entries."""
class Array441b(ArrayBase): """A vector of 4 Array41b entries."""
class Array441f(ArrayBase): """A vector of 4 Array41f entries."""
class Array441f16(ArrayBase): """A vector of 4 Array41f16 entries."""
class Array441f64(ArrayBase): """A vector of 4 Array41f64 entries."""
class Array443b(ArrayBase): """A vector of 4 Array43b entries."""
class Array443f(ArrayBase): """A vector of 4 Array43f entries."""
class Array443f16(ArrayBase): """A vector of 4 Array43f16 entries."""
class Array443f64(ArrayBase): """A vector of 4 Array43f64 entries."""
class Array444b(ArrayBase): """A vector of 4 Array44b entries."""
class Array444f(ArrayBase): """A vector of 4 Array44f entries."""
class Array444f16(ArrayBase): """A vector of 4 Array44f16 entries."""
class Array444f64(ArrayBase): """A vector of 4 Array44f64 entries."""
class Array44b(ArrayBase): """A vector of 4 Array4b entries."""
class Array44f(ArrayBase): """A vector of 4 Array4f entries."""
class Array44f16(ArrayBase): """A vector of 4 Array4f16 entries."""
class Array44f64(ArrayBase): """A vector of 4 Array4f64 entries."""
class Array4b(ArrayBase): """A vector of 4 Bool entries."""
class Array4f(ArrayBase): """A vector of 4 Float32 entries."""
class Array4f16(ArrayBase): """A vector of 4 Float16 entries."""
class Array4f64(ArrayBase): """A vector of 4 Float64 entries."""
class Array4i(ArrayBase): """A vector of 4 Int32 entries."""
class Array4i64(ArrayBase): """A vector of 4 Int64 entries."""
class Array4i8(ArrayBase): """A vector of 4 Int8 entries."""
class Array4u(ArrayBase): """A vector of 4 UInt32 entries."""
class Array4u64(ArrayBase): """A vector of 4 UInt64 entries."""
class Array4u8(ArrayBase): """A vector of 4 UInt8 entries."""
class ArrayXb(ArrayBase): """A flat array of Bool values."""
class ArrayXf(ArrayBase): """A flat array of Float32 values."""
class ArrayXf16(ArrayBase): """A flat array of Float16 values."""
class ArrayXf64(ArrayBase): """A flat array of Float64 values."""
class ArrayXi(ArrayBase): """A flat array of Int32 values."""
class ArrayXi64(ArrayBase): """A flat array of Int64 values."""
class ArrayXi8(ArrayBase): """A flat array of Int8 values."""
class ArrayXu(ArrayBase): """A flat array of UInt32 values."""
class ArrayXu64(ArrayBase): """A flat array of UInt64 values."""
class ArrayXu8(ArrayBase): """A flat array of UInt8 values."""
Bool = bool
class Complex2f(ArrayBase): """A complex number, whose real and imaginary parts are each a Float32."""
class Complex2f64(ArrayBase): """A complex number, whose real and imaginary parts are each a Float64."""
Float = float
Float16 = float
Float32 = float
Float64 = float
Int = int
Int16 = int
Int32 = int
Int64 = int
Int8 = int
class Matrix2f(ArrayBase): """A square matrix, whose rows are each an Array2f."""
class Matrix2f16(ArrayBase): """A square matrix, whose rows are each an Array2f16."""
class Matrix2f64(ArrayBase): """A square matrix, whose rows are each an Array2f64."""
class Matrix34f(ArrayBase): """A square matrix, whose rows are each an Array34f."""
class Matrix34f16(ArrayBase): """A square matrix, whose rows are each an Array34f16."""
class Matrix34f64(ArrayBase): """A square matrix, whose rows are each an Array34f64."""
class Matrix3f(ArrayBase): """A square matrix, whose rows are each an Array3f."""
class Matrix3f16(ArrayBase): """A square matrix, whose rows are each an Array3f16."""
class Matrix3f64(ArrayBase): """A square matrix, whose rows are each an Array3f64."""
class Matrix41f(ArrayBase): """A square matrix, whose rows are each an Array41f."""
class Matrix41f16(ArrayBase): """A square matrix, whose rows are each an Array41f16."""
class Matrix41f64(ArrayBase): """A square matrix, whose rows are each an Array41f64."""
class Matrix43f(ArrayBase): """A square matrix, whose rows are each an Array43f."""
class Matrix43f16(ArrayBase): """A square matrix, whose rows are each an Array43f16."""
class Matrix43f64(ArrayBase): """A square matrix, whose rows are each an Array43f64."""
class Matrix44f(ArrayBase): """A square matrix, whose rows are each an Array44f."""
class Matrix44f16(ArrayBase): """A square matrix, whose rows are each an Array44f16."""
class Matrix44f64(ArrayBase): """A square matrix, whose rows are each an Array44f64."""
class Matrix4f(ArrayBase): """A square matrix, whose rows are each an Array4f."""
class Matrix4f16(ArrayBase): """A square matrix, whose rows are each an Array4f16."""
class Matrix4f64(ArrayBase): """A square matrix, whose rows are each an Array4f64."""
class PCG32(_PCG32): ...
class Philox4x32(_Philox4x32): ...
class Quaternion4f(ArrayBase): """A quaternion x i + y j + z k + w, whose parts are each a Float32."""
class Quaternion4f16(ArrayBase): """A quaternion x i + y j + z k + w, whose parts are each a Float16."""
class Quaternion4f64(ArrayBase): """A quaternion x i + y j + z k + w, whose parts are each a Float64."""
class TensorXb(ArrayBase): """An array of Bool values with any shape."""
class TensorXf(ArrayBase): """An array of Float32 values with any shape."""
class TensorXf16(ArrayBase): """An array of Float16 values with any shape."""
class TensorXf64(ArrayBase): """An array of Float64 values with any shape."""
class TensorXi(ArrayBase): """An array of Int32 values with any shape."""
class TensorXi64(ArrayBase): """An array of Int64 values with any shape."""
class TensorXi8(ArrayBase): """An array of Int8 values with any shape."""
class TensorXu(ArrayBase): """An array of UInt32 values with any shape."""
class TensorXu64(ArrayBase): """An array of UInt64 values with any shape."""
class TensorXu8(ArrayBase): """An array of UInt8 values with any shape."""
class Texture1f(_Texture): ...
class Texture1f16(_Texture): ...
class Texture1f64(_Texture): ...
class Texture1f8u(_Texture): ...
class Texture2f(_Texture): ...
class Texture2f16(_Texture): ...
class Texture2f64(_Texture): ...
class Texture2f8u(_Texture): ...
class Texture3f(_Texture): ...
class Texture3f16(_Texture): ...
class Texture3f64(_Texture): ...
class Texture3f8u(_Texture): ...
UInt = int
UInt16 = int
UInt32 = int
UInt64 = int
UInt8 = int
