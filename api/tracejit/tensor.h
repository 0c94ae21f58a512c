// Arrays with a shape, which broadcast and are indexed as in NumPy.

#ifndef TRACEJIT_TENSOR_H_
#define TRACEJIT_TENSOR_H_

#include <tracejit/detail/call.h>
#include <tracejit/jit_array.h>
#include <tracejit/reduce.h>
#include <tracejit/traits.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace tracejit::inline v0 {

using Shape = std::vector<int64_t>;

// Python's `start:stop:step`. To go backwards over all of an axis, use `Slice::reversed()`.
struct Slice {
  static Slice reversed() { return {-1, std::numeric_limits<int64_t>::min(), -1}; }

  int64_t start = 0;
  int64_t stop = std::numeric_limits<int64_t>::max();
  int64_t step = 1;
};

// One axis or several. Negative ones count from the end.
struct Axes {
  Axes(int64_t axis) : list{axis} {}
  Axes(std::initializer_list<int64_t> axes) : list(axes) {}

  std::vector<int64_t> list;
};

// A value, like a flat array. Its elements are in row-major order.
template <typename T, Backend B>
class Tensor : public detail::Handle {
 public:
  using Storage = JitArray<T, B>;
  using Host = typename Storage::Host;
  using Handle::Handle;

  // These two have no axis.
  Tensor() : Tensor(Host()) {}
  template <detail::IsNumber U>
  Tensor(U number) : Tensor(Storage(number), {}) {}

  // An array of one lane fills any shape.
  Tensor(const Storage& elements, const Shape& shape)
      : Handle(detail::Invoke<"tensor">(elements, shape)) {}

  // Casts a tensor. Any other array gets an axis for each of its levels, and then one for its
  // lanes.
  template <Numeric U>
    requires(!detail::IsNumber<U> && !std::is_same_v<U, Tensor>)
  explicit Tensor(const U& other)
      : Handle(detail::Invoke<"convert">(detail::TypeOf<Tensor>(), other)) {}

  Shape shape() const { return detail::Call<Shape, "shape">(*this); }
  size_t ndim() const { return shape().size(); }
  // A copy of the elements, with their derivatives.
  Storage array() const { return detail::Call<Storage, "ravel">(*this); }
  std::vector<Host> to_vector() const { return array().to_vector(); }

  // Python's `tensor[...]`. A subscript is an integer, a Slice, or an array of integers or of bool.
  template <typename... Subscripts>
  Tensor operator()(const Subscripts&... key) const {
    detail::Packer pack;
    return detail::Call<Tensor, "get_items">(*this, detail::Values{Subscript(pack, key)...});
  }

  // Python's `tensor[...] = value`.
  template <typename... Subscripts>
  void set(const Tensor& value, const Subscripts&... key) {
    detail::Packer pack;
    detail::Invoke<"set_items">(*this, detail::Values{Subscript(pack, key)...}, value);
  }

 private:
  template <typename Key>
  static detail::Value Subscript(detail::Packer& pack, const Key& key) {
    if constexpr (std::is_same_v<Key, Slice>) {
      return pack(Shape{key.start, key.stop, key.step});
    } else {
      static_assert(Integral<Key> || (Boolean<Key> && Traced<Key>),
                    "tracejit: this is no subscript.");
      return pack(key);
    }
  }
};

// Along `axes`, which `keepdims` leaves with size 1.
#define TRACEJIT_ALONG_AXES(name)                                    \
  template <detail::IsTensor T>                                      \
  T name(const T& tensor, const Axes& axes, bool keepdims = false) { \
    if (axes.list.size() == 0) return tensor;                        \
    return detail::Call<T, #name>(tensor, axes.list, keepdims);      \
  }
TRACEJIT_ALONG_AXES(sum)
TRACEJIT_ALONG_AXES(prod)
TRACEJIT_ALONG_AXES(min)
TRACEJIT_ALONG_AXES(max)
TRACEJIT_ALONG_AXES(all)
TRACEJIT_ALONG_AXES(any)
TRACEJIT_ALONG_AXES(mean)
TRACEJIT_ALONG_AXES(logsumexp)
#undef TRACEJIT_ALONG_AXES

template <detail::IsTensor T>
  requires Floating<T>
T softmax(const T& tensor, int64_t axis = -1) {
  return detail::Call<T, "softmax">(tensor, axis);
}

// One size may be -1.
template <detail::IsTensor T>
T reshape(const T& tensor, const Shape& shape) {
  return detail::Call<T, "reshape">(tensor, shape);
}

// Axis k of the result is axis `axes[k]`. Without them, all are reversed.
template <detail::IsTensor T>
T transpose(const T& tensor, const std::vector<int64_t>& axes = {}) {
  return detail::Call<T, "transpose">(tensor, axes);
}

// It joins flat arrays too.
template <detail::IsHandle T>
T concat(const std::vector<T>& parts, int64_t axis = 0) {
  return detail::Call<T, "concat">(parts, axis);
}
template <detail::IsHandle T>
T concat(std::initializer_list<T> parts, int64_t axis = 0) {
  return detail::Call<T, "concat">(parts, axis);
}

template <detail::IsTensor T>
T matmul(const T& a, const T& b) {
  return detail::Call<T, "matmul">(a, b);
}

template <detail::IsTensor T, std::same_as<T>... Others>
T einsum(std::string_view subscripts, const T& first, const Others&... others) {
  detail::Packer pack;
  return detail::Call<T, "einsum">(subscripts, detail::Values{pack(first), pack(others)...});
}

// These three take the matrices in the last two axes.
template <detail::IsTensor T>
T det(const T& matrices) {
  return detail::Call<T, "det">(matrices);
}
template <detail::IsTensor T>
T inverse(const T& matrices) {
  return detail::Call<T, "inverse">(matrices);
}
template <detail::IsTensor T>
T solve(const T& matrices, const T& b) {
  return detail::Call<T, "solve">(matrices, b);
}

}  // namespace tracejit::inline v0

#endif  // TRACEJIT_TENSOR_H_
