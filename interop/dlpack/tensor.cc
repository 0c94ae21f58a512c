#include "interop/dlpack/tensor.h"

#include <memory>
#include <string>
#include <utility>

#include "array/core/array_type.h"
#include "array/core/convert.h"
#include "backends/runtime/transfer.h"
#include "ir/trace/builder.h"

namespace tracejit::interop {

Tensor ToTensor(const array::Array& array) {
  const array::ArrayType& type = array.type();
  if (type.is_tensor()) return {array.storage().value, array.shape};
  if (type.is_leaf()) return {array.value, array::ShapeOf(array)};
  return ToTensor(*array::Convert(array, type.tensor()));
}

array::ArrayRef ToArray(Tensor tensor) {
  const BackendId backend = tensor.value.backend();
  const array::ArrayType& type = array::ArrayType::Get(backend, backend != BackendId::kScalar,
                                                       tensor.value.type(), array::Kind::kTensor);
  return array::MakeTensor(type, std::move(tensor.shape), std::move(tensor.value));
}

Tensor Placeholder(BackendId backend, Type type, array::Shape shape) {
  const uint32_t width = array::ElementCount(shape);
  // A fault spreads to all that is computed from the buffer, so eval() is harmless and reads fail.
  Ref<Buffer> zero = runtime::CopyOf(trace::Literal(backend, type, 0));
  zero->set_fault(std::make_shared<const std::string>(kPlaceholderRead));
  const Var element = trace::FromBuffer(backend, type, 1, std::move(zero));
  return {trace::Broadcast(element, width), std::move(shape)};
}

}  // namespace tracejit::interop
