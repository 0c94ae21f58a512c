// Reads the memory of a Python object that offers the buffer protocol, such as a NumPy array.

#ifndef PYTHON_EXT_HOST_ARRAY_H_
#define PYTHON_EXT_HOST_ARRAY_H_

#include <cstddef>
#include <cstdint>

#include "array/core/array.h"
#include "array/core/array_type.h"
#include "ir/base/type.h"
#include "python/ext/object.h"

namespace tracejit::python {

// Any strides, alignment and byte order will do.
class HostArray {
 public:
  explicit HostArray(PyObject* object);
  HostArray(const HostArray&) = delete;
  HostArray& operator=(const HostArray&) = delete;
  ~HostArray();

  // Whether the object has a buffer of numbers. Nothing else may be called otherwise.
  explicit operator bool() const { return usable_; }

  // The closest element type; that of the parts, if the numbers are complex.
  Type element() const { return element_; }
  bool is_complex() const { return is_complex_; }
  const array::Shape& shape() const { return shape_; }

  void ReverseAxes();

  // A copy, with elements cast as NumPy's astype() does, except that floats saturate.
  array::ArrayRef ToArray(const array::ArrayType& type);

 private:
  bool ParseFormat();
  // Elements `offset` to `offset + count` in row-major order.
  void Read(uint32_t offset, uint32_t count, Type type, char* target) const;
  void ReadRun(const char* source, int64_t stride, size_t count, Type type, char* target) const;

  Py_buffer buffer_ = {};
  bool usable_ = false;
  Type element_ = Type::kUInt8;
  bool is_complex_ = false;
  bool is_swapped_ = false;
  bool is_long_double_ = false;
  array::Shape shape_;
  array::Shape strides_;  // In bytes.
};

}  // namespace tracejit::python

#endif  // PYTHON_EXT_HOST_ARRAY_H_
