// What templates can ask of a numeric type: a plain number, a flat array, a tensor, or a nested
// array of those.

#ifndef TRACEJIT_TRAITS_H_
#define TRACEJIT_TRAITS_H_

#include <tracejit/detail/c_api.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>

namespace tracejit::inline v0 {

using Backend = capi::Backend;

// The element of Float16. The host reads and writes it as a float.
struct Half {};

template <typename T, Backend B>
class JitArray;
template <typename T, Backend B>
class Tensor;
template <typename T, size_t N, capi::Form F>
class Nested;

namespace detail {

using capi::Element;
using capi::Form;

template <typename T>
struct Traits {};

template <typename Self, typename T, Backend B, Form F>
struct LeafTraits {
  using Scalar = T;
  using Leaf = Self;
  template <typename Other>
  using WithLeaf = Other;
  static constexpr Backend kBackend = B;
  static constexpr Form kForm = F;
  static constexpr size_t kDepth = 0;
};

template <typename T>
  requires std::is_arithmetic_v<T>
struct Traits<T> : LeafTraits<T, T, Backend::kScalar, Form::kNumber> {
  template <typename U>
  using WithScalar = U;
  using Mask = bool;
};

template <typename T, Backend B>
struct Traits<JitArray<T, B>> : LeafTraits<JitArray<T, B>, T, B, Form::kFlat> {
  template <typename U>
  using WithScalar = JitArray<U, B>;
  using Mask = WithScalar<bool>;
};

template <typename T, Backend B>
struct Traits<Tensor<T, B>> : LeafTraits<Tensor<T, B>, T, B, Form::kTensor> {
  template <typename U>
  using WithScalar = Tensor<U, B>;
  using Mask = WithScalar<bool>;
};

template <typename T, size_t N, Form F>
struct Traits<Nested<T, N, F>> : Traits<T> {
  template <typename Other>
  using WithLeaf = Nested<typename Traits<T>::template WithLeaf<Other>, N, F>;
  template <typename U>
  using WithScalar = Nested<typename Traits<T>::template WithScalar<U>, N, F>;
  using Mask = Nested<typename Traits<T>::Mask, N, Form::kVector>;
  static constexpr Form kForm = F;
  static constexpr size_t kDepth = Traits<T>::kDepth + 1;
};

}  // namespace detail

template <typename T>
concept Numeric = requires { typename detail::Traits<T>::Scalar; };

// For Array<Float, 3>: float, Float, Array<Bool, 3>, and Array<JitArray<U>, 3>.
template <Numeric T>
using scalar_t = typename detail::Traits<T>::Scalar;
template <Numeric T>
using leaf_t = typename detail::Traits<T>::Leaf;
template <Numeric T>
using mask_t = typename detail::Traits<T>::Mask;
template <Numeric T, typename U>
using replace_scalar_t = typename detail::Traits<T>::template WithScalar<U>;

template <Numeric T>
using int32_array_t = replace_scalar_t<T, int32_t>;
template <Numeric T>
using uint32_array_t = replace_scalar_t<T, uint32_t>;
template <Numeric T>
using uint64_array_t = replace_scalar_t<T, uint64_t>;
template <Numeric T>
using float32_array_t = replace_scalar_t<T, float>;

template <Numeric T>
inline constexpr Backend backend_v = detail::Traits<T>::kBackend;

// Whether it consists of plain numbers, as float and Array<float, 3> do, or of the library's
// arrays.
template <typename T>
concept Plain = Numeric<T> && std::is_arithmetic_v<leaf_t<T>>;
template <typename T>
concept Traced = Numeric<T> && !Plain<T>;

template <typename T>
concept Floating =
    Numeric<T> && (std::is_floating_point_v<scalar_t<T>> || std::is_same_v<scalar_t<T>, Half>);
template <typename T>
concept Boolean = Numeric<T> && std::is_same_v<scalar_t<T>, bool>;
template <typename T>
concept Integral = Numeric<T> && !Floating<T> && !Boolean<T>;

namespace detail {

template <typename T, Form F>
concept HasForm = Numeric<T> && Traits<T>::kForm == F;
template <typename T>
concept IsNumber = HasForm<T, Form::kNumber>;
template <typename T>
concept IsFlat = HasForm<T, Form::kFlat>;
template <typename T>
concept IsTensor = HasForm<T, Form::kTensor>;
template <typename T>
concept IsVector = HasForm<T, Form::kVector>;
template <typename T>
concept IsMatrix = HasForm<T, Form::kMatrix>;
template <typename T>
concept IsHypercomplex = HasForm<T, Form::kComplex> || HasForm<T, Form::kQuaternion>;
template <typename T>
concept IsSpecial = IsMatrix<T> || IsHypercomplex<T>;
template <typename T>
concept IsNested = IsVector<T> || IsSpecial<T>;
// It refers to one variable of the library.
template <typename T>
concept IsHandle = IsFlat<T> || IsTensor<T>;
// It has one number in each lane.
template <typename T>
concept IsLanes = IsNumber<T> || IsFlat<T>;

template <typename T>
inline constexpr size_t kDepth = Traits<T>::kDepth;
template <typename T, typename Leaf>
using WithLeaf = typename Traits<T>::template WithLeaf<Leaf>;

template <typename T>
using HostType = std::conditional_t<std::is_same_v<T, Half>, float, T>;

template <Element E>
using ScalarOf = std::tuple_element_t<static_cast<size_t>(E),
                                      std::tuple<bool, int8_t, uint8_t, int16_t, uint16_t, int32_t,
                                                 uint32_t, int64_t, uint64_t, Half, float, double>>;

template <typename T>
constexpr Element ElementOf() {
  if (std::is_same_v<T, bool>) return Element::kBool;
  if (std::is_same_v<T, Half>) return Element::kFloat16;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Element::kFloat32 : Element::kFloat64;
  constexpr bool kSigned = std::is_signed_v<T>;
  if (sizeof(T) == 1) return kSigned ? Element::kInt8 : Element::kUInt8;
  if (sizeof(T) == 2) return kSigned ? Element::kInt16 : Element::kUInt16;
  if (sizeof(T) == 4) return kSigned ? Element::kInt32 : Element::kUInt32;
  return kSigned ? Element::kInt64 : Element::kUInt64;
}

template <typename T>
constexpr capi::TypeCode CodeOf() {
  capi::TypeCode code = {backend_v<T>, ElementOf<scalar_t<T>>(), Traits<T>::kForm, 0, {}};
  if constexpr (IsNested<T>) {
    static_assert(kDepth<T> <= 3, "tracejit: the library takes at most three levels of nesting.");
    const capi::TypeCode entry = CodeOf<typename T::Entry>();
    code.depth = kDepth<T>;
    code.sizes[0] = T::kSize;
    code.sizes[1] = entry.sizes[0];
    code.sizes[2] = entry.sizes[1];
  }
  return code;
}

// The type in which an operation is done. Plain numbers beside arrays take the arrays' elements,
// unless they are floats beside integers, or integers beside masks.
template <typename... Operands>
struct Promotion {
  static constexpr bool kIsTraced = (Traced<Operands> || ...);
  static constexpr Backend kBackend = std::max({backend_v<Operands>...});
  static_assert(((Plain<Operands> || backend_v<Operands> == kBackend) && ...),
                "tracejit: the operands belong to different backends. Convert one of them.");

  static constexpr Element FindElement() {
    const Element decisive = std::max({(kIsTraced ? Traced<Operands> : IsNested<Operands>)
                                           ? ElementOf<scalar_t<Operands>>()
                                           : Element::kBool...});
    const Element widest = std::max({ElementOf<scalar_t<Operands>>()...});
    if (widest >= Element::kFloat16 && decisive < Element::kFloat16) return Element::kFloat32;
    if (widest != Element::kBool && decisive == Element::kBool) {
      return std::max(widest, Element::kInt32);
    }
    return decisive;
  }

  // The first of the deepest operands, a special one before a vector.
  static constexpr size_t FindShape() {
    const size_t ranks[] = {(2 * kDepth<Operands>)+size_t{IsSpecial<Operands>}...};
    return static_cast<size_t>(std::max_element(ranks, ranks + sizeof...(Operands)) - ranks);
  }

  using Scalar = ScalarOf<FindElement()>;
  using Leaf =
      std::conditional_t<(IsTensor<Operands> || ...), Tensor<Scalar, kBackend>,
                         std::conditional_t<kIsTraced, JitArray<Scalar, kBackend>, Scalar>>;
  using type = WithLeaf<std::tuple_element_t<FindShape(), std::tuple<Operands...>>, Leaf>;
};

template <Numeric... Operands>
using Common =
    typename std::conditional_t<(IsNumber<Operands> && ...), std::common_type<Operands...>,
                                Promotion<Operands...>>::type;

}  // namespace detail
}  // namespace tracejit::inline v0

#endif  // TRACEJIT_TRAITS_H_
