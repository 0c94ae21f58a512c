// Gathers and scatters.
//
// Inactive lanes, and those that a loop or a branch has turned off, touch no memory. An active
// index that is out of range throws ErrorCode::kIndex, when a value that depends on the access is
// read.
//
// A vector of n entries may be packed in a flat array, with entry k of element i at i * n + k.

#ifndef TRACEJIT_MEMORY_H_
#define TRACEJIT_MEMORY_H_

#include <tracejit/create.h>
#include <tracejit/detail/call.h>
#include <tracejit/error.h>
#include <tracejit/reduce.h>
#include <tracejit/traits.h>
#include <tracejit/tree.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace tracejit::inline v0 {

// What a T is gathered from and scattered to: a std::vector if it is plain, and otherwise a T.
template <typename T>
using buffer_t = std::conditional_t<Plain<T> || std::is_pointer_v<T>, std::vector<T>, T>;

namespace detail {

template <typename T>
concept IsIndex = Integral<T> && IsLanes<T>;
template <typename T>
concept IsMask = Boolean<T> && IsLanes<T>;

template <typename T>
inline constexpr bool kIsStdVector = false;
template <typename T>
inline constexpr bool kIsStdVector<std::vector<T>> = true;

// Whether it is a std::vector that a plain index chooses one element of.
template <typename Buffer, typename Index>
concept IsPlainAccess = kIsStdVector<Buffer> && IsNumber<Index>;

template <typename Index>
size_t CheckIndex(const char* call, Index index, size_t size) {
  if (std::cmp_greater_equal(+index, 0) && std::cmp_less(+index, size))
    return static_cast<size_t>(index);
  throw Error(ErrorCode::kIndex, std::string("tracejit::") + call + "(): index " +
                                     std::to_string(index) + " is out of range for a size of " +
                                     std::to_string(size) + ".");
}

// Visits the elements of `buffer` that hold element `index`, with the parts of `value`.
template <typename Function, typename Buffer, typename T, typename Index>
void VisitElement(const char* call, const Function& visit, Buffer& buffer, T& value, Index index) {
  if constexpr (IsNested<std::remove_const_t<T>> && IsNumber<typename Buffer::value_type>) {
    constexpr size_t kCount = sizeof(T) / sizeof(scalar_t<std::remove_const_t<T>>);
    size_t next = CheckIndex(call, index, buffer.size() / kCount) * kCount;
    Visit([&](auto& leaf) { visit(buffer[next++], leaf); }, value);
  } else {
    visit(buffer[CheckIndex(call, index, buffer.size())], value);
  }
}

// `combine` does for plain numbers what the function `kName` of the library does.
template <Name kName, typename Function, typename Target, typename T, typename Index, typename Mask>
void Scatter([[maybe_unused]] const Function& combine, Target& target, const T& value,
             const Index& index, const Mask& active) {
  if constexpr (IsPlainAccess<Target, Index>) {
    if (active) VisitElement(kName.text, combine, target, value, index);
  } else if constexpr (IsFlat<Target>) {
    const WithLeaf<T, Target> elements = value;
    Packer pack;
    Invoke<kName>(Flatten(target), Values{pack(elements)}, index, active);
  } else {
    const Owning<Target> elements = value;
    Visit([]<typename Leaf>(Leaf& leaf,
                            const Leaf& other) { ReconcileLeaf(kName.text, leaf, other); },
          target, elements);
    Invoke<kName>(Flatten(target), Flatten(elements), index, active);
  }
}

}  // namespace detail

// `source[index]` in each lane, and zero in inactive ones. `source` is a buffer_t<T>, for any tree
// T, or a flat array in which T is packed.
template <typename T, typename Source, detail::IsIndex Index, detail::IsMask Mask = bool>
T gather(const Source& source, const Index& index, const Mask& active = true) {
  if constexpr (detail::IsPlainAccess<Source, Index> && !std::is_same_v<Source, T>) {
    T value = zeros<T>();
    if (active) {
      detail::VisitElement(
          "gather", [](const auto& from, auto& to) { to = from; }, source, value, index);
    }
    return value;
  } else if constexpr (Traced<T>) {
    return detail::Call<T, "gather">(detail::TypeOf<T>(), source, index, active);
  } else {
    static_assert(std::is_same_v<Source, T>,
                  "tracejit: the source must have the type that is gathered.");
    static_assert(!detail::kHasReferences<T>, "tracejit: a result cannot hold references.");
    T value = detail::CopyOf(source);
    detail::Visit(
        [&]<typename Leaf>(Leaf& leaf, const Leaf& from) {
          if constexpr (detail::IsHandle<Leaf>) leaf = gather<Leaf>(from, index, active);
        },
        value, source);
    return value;
  }
}

// `target[index] = value`. Of lanes with the same index, one wins.
template <typename Target, typename T, detail::IsIndex Index, detail::IsMask Mask = bool>
void scatter(Target& target, const T& value, const Index& index, const Mask& active = true) {
  const auto store = [](auto&& to, const auto& from) { to = from; };
  detail::Scatter<"scatter">(store, target, value, index, active);
}

// These combine `target[index]` with `value`. Lanes may share an index.
#define TRACEJIT_SCATTER(name, op)                                                           \
  template <typename Target, typename T, detail::IsIndex Index, detail::IsMask Mask = bool>  \
  void name(Target& target, const T& value, const Index& index, const Mask& active = true) { \
    const auto combine = [](auto& to, const auto& from) {                                    \
      to = detail::Combine<ReduceOp::op>(to, from);                                          \
    };                                                                                       \
    detail::Scatter<#name>(combine, target, value, index, active);                           \
  }
TRACEJIT_SCATTER(scatter_add, kAdd)
TRACEJIT_SCATTER(scatter_min, kMin)
TRACEJIT_SCATTER(scatter_max, kMax)
TRACEJIT_SCATTER(scatter_and, kAnd)
TRACEJIT_SCATTER(scatter_or, kOr)
#undef TRACEJIT_SCATTER

// Atomically adds one to `target[index]`, and returns what it held.
template <Backend B, detail::IsIndex Index, detail::IsMask Mask = bool>
JitArray<uint32_t, B> scatter_inc(JitArray<uint32_t, B>& target, const Index& index,
                                  const Mask& active = true) {
  return detail::Call<JitArray<uint32_t, B>, "scatter_inc">(target, index, active);
}
template <detail::IsNumber Index>
uint32_t scatter_inc(std::vector<uint32_t>& target, Index index, bool active = true) {
  return active ? target[detail::CheckIndex("scatter_inc", index, target.size())]++ : 0;
}

// Packs an array into a flat one, and back.
template <Traced T>
JitArray<scalar_t<T>, backend_v<T>> ravel(const T& array) {
  return detail::Call<JitArray<scalar_t<T>, backend_v<T>>, "ravel">(array);
}
template <Traced T>
T unravel(const leaf_t<T>& flat) {
  return detail::Call<T, "unravel">(detail::TypeOf<T>(), flat);
}

}  // namespace tracejit::inline v0

#endif  // TRACEJIT_MEMORY_H_
