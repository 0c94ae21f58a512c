// Trees of arrays, which pass through loops, branches and derivatives as one value.
//
// A tree is an array, a plain number, an enumerator or a pointer; or a std::tuple, std::pair,
// std::array or std::vector of trees; or a struct with TRACEJIT_STRUCT. What is plain in it is the
// same for all lanes. A tuple of references, such as std::tie gives, is read like one of values,
// and results have the type of that.

#ifndef TRACEJIT_TREE_H_
#define TRACEJIT_TREE_H_

#include <tracejit/detail/call.h>
#include <tracejit/detail/object_table.h>
#include <tracejit/error.h>
#include <tracejit/math.h>
#include <tracejit/traits.h>

#include <array>
#include <cstddef>
#include <cstring>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

// In a public part of a struct and after its members, makes it a tree of those that are listed.
#define TRACEJIT_STRUCT(...)                                     \
  auto tracejit_fields() { return std::tie(__VA_ARGS__); }       \
  auto tracejit_fields() const { return std::tie(__VA_ARGS__); } \
  static constexpr const char* tracejit_field_names() { return #__VA_ARGS__; }

namespace tracejit::inline v0 {
namespace detail {

template <typename T>
concept IsStruct = requires(T& tree) { tree.tracejit_fields(); };
template <typename T>
concept IsConstant = std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_pointer_v<T>;
template <typename T>
concept IsLeaf = IsHandle<T> || IsConstant<T> || std::is_same_v<T, ObjectTable>;

template <typename T>
struct TreeTraits {
  static constexpr bool kIsTree = IsLeaf<T> || IsNested<T> || IsStruct<T>;
  static constexpr bool kIsTuple = false;
};

template <typename T>
concept IsTree = TreeTraits<std::remove_cvref_t<T>>::kIsTree;
template <typename T>
concept IsTuple = TreeTraits<std::remove_cvref_t<T>>::kIsTuple;

template <bool kTuple, typename... Parts>
struct ContainerTraits {
  static constexpr bool kIsTree = (IsTree<Parts> && ...);
  static constexpr bool kIsTuple = kTuple;
};
template <typename... Parts>
struct TreeTraits<std::tuple<Parts...>> : ContainerTraits<true, Parts...> {};
template <typename A, typename B>
struct TreeTraits<std::pair<A, B>> : ContainerTraits<true, A, B> {};
template <typename T, size_t N>
struct TreeTraits<std::array<T, N>> : ContainerTraits<false, T> {};
template <typename T>
struct TreeTraits<std::vector<T>> : ContainerTraits<false, T> {};

template <typename T>
struct WithoutReferences {
  using type = T;
};
// The type that holds the values of a `T`, where that may only refer to them.
template <typename T>
using Owning = typename WithoutReferences<std::remove_cvref_t<T>>::type;
template <typename... Parts>
struct WithoutReferences<std::tuple<Parts...>> {
  using type = std::tuple<Owning<Parts>...>;
};
template <typename A, typename B>
struct WithoutReferences<std::pair<A, B>> {
  using type = std::pair<Owning<A>, Owning<B>>;
};

template <typename T>
inline constexpr bool kHasReferences = !std::is_same_v<Owning<T>, std::remove_cvref_t<T>>;

// Calls `visit` with each leaf of `tree`, and those in the same place of `others`.
template <typename Function, typename Tree, typename... Others>
void Visit(const Function& visit, Tree&& tree, Others&&... others) {
  using T = std::remove_cvref_t<Tree>;
  static_assert(IsTree<T>,
                "tracejit: this type cannot hold lanes. Give a struct TRACEJIT_STRUCT(...).");
  if constexpr (IsLeaf<T>) {
    visit(tree, others...);
  } else if constexpr (IsStruct<T>) {
    Visit(visit, tree.tracejit_fields(), others.tracejit_fields()...);
  } else if constexpr (IsTuple<T>) {
    const auto part = [&](auto position) {
      Visit(visit, std::get<position()>(tree), std::get<position()>(others)...);
    };
    [&]<size_t... kPositions>(std::index_sequence<kPositions...>) {
      (part(std::integral_constant<size_t, kPositions>()), ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else {
    if (((others.size() != tree.size()) || ...)) {
      throw Error(ErrorCode::kRuntime,
                  "tracejit: two versions of a std::vector differ in size. It must be the same in "
                  "all lanes, branches and iterations.");
    }
    for (size_t i = 0; i < tree.size(); ++i) Visit(visit, tree[i], others[i]...);
  }
}

// The arrays of `trees`.
template <typename... Trees>
Values Flatten(const Trees&... trees) {
  Values arrays;
  [[maybe_unused]] const auto add = [&]<typename T>(const T& leaf) {
    if constexpr (IsHandle<T>) arrays.push_back(Packer()(leaf));
  };
  (Visit(add, trees), ...);
  return arrays;
}

// A copy that shares no variable with `tree`.
template <typename Tree>
Owning<Tree> CopyOf(const Tree& tree) {
  Owning<Tree> copy(tree);
  if constexpr (!Numeric<Tree>) {
    const auto check = []<typename T>(const T& leaf, const T& original) {
      if constexpr (IsHandle<T>) {
        if (ArrayOf(leaf) == nullptr || ArrayOf(leaf) != ArrayOf(original)) return;
        throw Error(ErrorCode::kType,
                    "tracejit: a copy of this tree shares its arrays. Structs and containers must "
                    "hold them by value, and not by reference.");
      }
    };
    Visit(check, copy, tree);
  }
  return copy;
}

// `like`, with the variables in `list` in place of its arrays.
template <typename Tree>
Owning<Tree> Refill(const Tree& like, const Value& list) {
  Owning<Tree> tree = CopyOf(like);
  size_t next = 0;
  Visit(
      [&]<typename T>(T& leaf) {
        if constexpr (IsHandle<T>) Exchange(leaf, list.items[next++]);
      },
      tree);
  return tree;
}

// Makes a leaf that has no lanes stand for `other` too.
template <typename T>
void ReconcileLeaf([[maybe_unused]] const char* call, T& leaf, const T& other) {
  if constexpr (std::is_same_v<T, ObjectTable>) {
    leaf.Join(other);
  } else if constexpr (IsConstant<T>) {
    if (leaf == other || std::memcmp(&leaf, &other, sizeof(T)) == 0) return;
    throw Error(ErrorCode::kRuntime,
                std::string("tracejit::") + call +
                    "(): a plain number or pointer would differ between the lanes or the steps. "
                    "Give it a traced type, such as UInt32 or PointerArray.");
  }
}

// Throws unless two versions of a tree differ only in their arrays.
template <typename Tree>
void Reconcile(const char* call, Tree& tree, const Tree& other) {
  Visit([&](auto& leaf, const auto& other_leaf) { ReconcileLeaf(call, leaf, other_leaf); }, tree,
        other);
}

// Calls `function` with the parts of a tuple or a pair, or with any other tree as a whole.
template <typename Function, typename Tree>
decltype(auto) Spread(Function& function, Tree& tree) {
  if constexpr (IsTuple<Tree>) {
    return std::apply(function, tree);
  } else {
    return function(tree);
  }
}

}  // namespace detail

template <Boolean Mask, typename A, typename B>
  requires(!(Numeric<A> && Numeric<B>) && detail::IsTree<std::common_type_t<A, B>>)
detail::Owning<std::common_type_t<A, B>> select(const Mask& mask, const A& a, const B& b) {
  using Tree = detail::Owning<std::common_type_t<A, B>>;
  if constexpr (detail::IsNumber<Mask>) {
    return mask ? Tree(a) : Tree(b);
  } else {
    Tree result = detail::CopyOf<Tree>(a);
    detail::Visit(
        [&]<typename T>(T& leaf, const T& other) {
          if constexpr (detail::IsHandle<T>) leaf = select(mask, leaf, other);
          detail::ReconcileLeaf("select", leaf, other);
        },
        result, static_cast<const Tree&>(b));
    return result;
  }
}

// The lanes that all arrays of `trees` broadcast to.
template <typename... Trees>
size_t width(const Trees&... trees) {
  return detail::Call<size_t, "common_width">(detail::Flatten(trees...));
}

}  // namespace tracejit::inline v0

#endif  // TRACEJIT_TREE_H_
