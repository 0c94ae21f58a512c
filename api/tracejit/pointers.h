// Arrays of pointers, and virtual calls on them.

#ifndef TRACEJIT_POINTERS_H_
#define TRACEJIT_POINTERS_H_

#include <tracejit/create.h>
#include <tracejit/detail/arms.h>
#include <tracejit/detail/call.h>
#include <tracejit/detail/object_table.h>
#include <tracejit/error.h>
#include <tracejit/jit_array.h>
#include <tracejit/operators.h>
#include <tracejit/traits.h>
#include <tracejit/tree.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

namespace tracejit::inline v0 {
namespace detail {

// Throws if later steps of a loop may give `index` objects, of which `table` knows nothing yet.
inline void CheckObjectsAreKnown(const Handle& index, const ObjectTable& table) {
  if (table.size() != 0 || !Call<bool, "varies_by_step">(index)) return;
  throw Error(
      ErrorCode::kValue,
      "tracejit: this PointerArray knows no object yet, but the loop may give it some later. "
      "Start it with an inactive gather from the array that has them.");
}

}  // namespace detail

// A pointer to a `Class`, or null, in each lane. It is a tree, so it can be gathered, scattered,
// selected and kept in a loop's state.
//
// It knows the objects that it was made from, and so does each array that is derived from it. A
// call records the method of each of those. Arrays that were made from different objects cannot be
// mixed.
template <typename Class, Backend B = Backend::kCpu>
class PointerArray {
 public:
  using Index = JitArray<uint32_t, B>;

  // One null lane.
  PointerArray() = default;
  PointerArray(std::nullptr_t) {}

  // One lane for each pointer. It shares the ownership of the objects.
  template <typename Derived>
    requires std::is_convertible_v<Derived*, Class*>
  explicit PointerArray(const std::vector<std::shared_ptr<Derived>>& pointers) {
    detail::ObjectTable::Objects objects;
    std::unordered_map<Class*, uint32_t> numbers = {{nullptr, 0}};
    std::vector<uint32_t> lanes;
    for (const std::shared_ptr<Derived>& pointer : pointers) {
      const auto [entry, is_new] =
          numbers.try_emplace(pointer.get(), static_cast<uint32_t>(numbers.size()));
      if (is_new) objects.emplace_back(pointer, entry->first);
      lanes.push_back(entry->second);
    }
    index_ = Index(lanes);
    table_ = detail::ObjectTable(std::move(objects));
  }

  // The same for objects that outlive all calls on the array.
  explicit PointerArray(const std::vector<Class*>& pointers) : PointerArray(Unowned(pointers)) {}

  PointerArray(const PointerArray&) = default;
  // A move may leave `other` its lanes, which then need their table.
  PointerArray(PointerArray&& other) noexcept : index_(std::move(other.index_)) {
    table_ = ArrayOf(other.index_) != nullptr ? other.table_ : std::move(other.table_);
  }
  ~PointerArray() = default;

  PointerArray& operator=(const PointerArray& other) {
    // In a loop or a branch, the lanes that are not running keep their objects.
    detail::ObjectTable table = other.table_;
    if (ArrayOf(index_) != nullptr && detail::Call<bool, "is_watched">(index_)) {
      table.Join(table_);
    } else if (table != table_ && ArrayOf(other.index_) != nullptr) {
      // Python may share the variable, and would read its lanes with the old objects.
      detail::Result fresh = detail::Invoke<"copy">(other.index_);
      Exchange(index_, fresh.value);
    }
    index_ = other.index_;
    table_ = std::move(table);
    return *this;
  }

  size_t size() const { return index_.size(); }
  // It evaluates the array.
  Class* operator[](size_t lane) const { return Object(index_[lane]); }

  // `pointers->method(arguments...)`, for the methods that TRACEJIT_METHODS lists in `Class`.
  auto operator->() const { return typename Class::template TracejitMethods<PointerArray>{this}; }

  // With another array, a plain pointer or nullptr.
#define TRACEJIT_EQUALITY(First, Second, array, other)                                 \
  friend JitArray<bool, B> operator==(First a, Second b) { return (array).Is(other); } \
  friend JitArray<bool, B> operator!=(First a, Second b) { return !(array).Is(other); }
  TRACEJIT_EQUALITY(const PointerArray&, const PointerArray&, a, b)
  TRACEJIT_EQUALITY(const PointerArray&, const Class*, a, b)
  TRACEJIT_EQUALITY(const Class*, const PointerArray&, b, a)
#undef TRACEJIT_EQUALITY

 private:
  JitArray<bool, B> Is(const PointerArray& other) const {
    detail::ObjectTable(table_).Join(other.table_);
    return index_ == other.index_;
  }
  JitArray<bool, B> Is(const Class* object) const {
    if (object != nullptr) detail::CheckObjectsAreKnown(index_, table_);
    uint32_t number = 0;
    while (number <= table_.size() && Object(number) != object) ++number;
    return index_ == number;
  }

  static std::vector<std::shared_ptr<Class>> Unowned(const std::vector<Class*>& pointers) {
    std::vector<std::shared_ptr<Class>> unowned;
    unowned.reserve(pointers.size());
    for (Class* pointer : pointers) unowned.emplace_back(std::shared_ptr<void>(), pointer);
    return unowned;
  }

  Class* Object(uint32_t number) const {
    return number == 0 ? nullptr : static_cast<Class*>(const_cast<void*>(table_[number - 1].get()));
  }

  Index index_;  // One more than the place in the table, or 0 for null.
  detail::ObjectTable table_;

 public:
  TRACEJIT_STRUCT(index_, table_)
};

// A pointer in each lane of a T: a PointerArray, or a `Class*` if T is plain.
template <Numeric T, typename Class>
using pointer_t = std::conditional_t<Plain<T>, Class*, PointerArray<Class, backend_v<T>>>;

// Returns `function(object, arguments...)` for the object in each lane, and zeros where that is
// null. `function` may be a pointer to a member.
//
// It is one switch, with a function for each distinct piece of code. The result is differentiable
// by the arguments and by the objects' members. Changes to an argument that is a mutable reference,
// or to an object, reach the lanes that call it. A mask as the last argument turns lanes off: they
// call nothing and get zeros, and `function` gets a constant true.
template <typename Class, Backend B, typename Function, typename... Arguments>
auto dispatch(const PointerArray<Class, B>& pointers, Function function, Arguments&&... arguments) {
  // Copies, as a method may assign to `pointers`.
  JitArray<uint32_t, B> index = std::get<0>(pointers.tracejit_fields());
  if constexpr (detail::EndsInMask<Arguments...>)
    index = select(detail::ActiveOf(arguments...), index, 0);
  const detail::ObjectTable table = std::get<1>(pointers.tracejit_fields());
  using Output = detail::ArmResult<JitArray<uint32_t, B>,
                                   std::invoke_result_t<Function&, Class&, Arguments&...>>;
  const auto arm = [&](size_t number, auto&... given) -> Output {
    Class& object = *static_cast<Class*>(const_cast<void*>(table[number].get()));
    return static_cast<Output>(std::invoke(function, object, given...));
  };
  return detail::RunArms<"dispatch", Output>(detail::Flatten(index), table.size(), arm,
                                             std::forward<Arguments>(arguments)...);
}

template <typename Class, typename Function, typename... Arguments>
auto dispatch(Class* pointer, Function function, Arguments&&... arguments) {
  const auto active = detail::ActiveOf(arguments...);
  using Active = std::remove_const_t<decltype(active)>;
  using Output = detail::ArmResult<Active, std::invoke_result_t<Function&, Class&, Arguments&...>>;
  if (pointer == nullptr) return detail::Nothing<Output>();
  if constexpr (Traced<Active>) {
    const PointerArray<Class, backend_v<Active>> pointers(std::vector<Class*>{pointer});
    return dispatch(pointers, std::move(function), std::forward<Arguments>(arguments)...);
  } else {
    if (!active) return detail::Nothing<Output>();
    const auto arm = [&](size_t, auto&... given) {
      return static_cast<Output>(std::invoke(function, *pointer, given...));
    };
    return detail::CallArm(arm, 0, arguments...);
  }
}

}  // namespace tracejit::inline v0

// In a public part of a class, lets `->` of a PointerArray call the listed methods, up to 64.
#define TRACEJIT_METHODS(...)                                     \
  template <typename Pointers>                                    \
  struct TracejitMethods {                                        \
    const Pointers* tracejit_pointers;                            \
    const TracejitMethods* operator->() const { return this; }    \
    TRACEJIT_DETAIL_SCAN_64(TRACEJIT_DETAIL_METHODS(__VA_ARGS__)) \
  };

#define TRACEJIT_DETAIL_METHODS(name, ...)                       \
  template <typename... TracejitArguments>                       \
  auto name(TracejitArguments&&... tracejit_arguments) const {   \
    return ::tracejit::dispatch(                                 \
        *tracejit_pointers,                                      \
        [](auto& tracejit_self, auto&... tracejit_given) {       \
          return tracejit_self.name(tracejit_given...);          \
        },                                                       \
        std::forward<TracejitArguments>(tracejit_arguments)...); \
  }                                                              \
  __VA_OPT__(TRACEJIT_DETAIL_NEXT TRACEJIT_DETAIL_PARENTHESES(__VA_ARGS__))

// A macro cannot call itself, so each scan of the text expands one more method.
#define TRACEJIT_DETAIL_NEXT() TRACEJIT_DETAIL_METHODS
#define TRACEJIT_DETAIL_PARENTHESES ()
#define TRACEJIT_DETAIL_SCAN_64(...) \
  TRACEJIT_DETAIL_SCAN_16(           \
      TRACEJIT_DETAIL_SCAN_16(TRACEJIT_DETAIL_SCAN_16(TRACEJIT_DETAIL_SCAN_16(__VA_ARGS__))))
#define TRACEJIT_DETAIL_SCAN_16(...) \
  TRACEJIT_DETAIL_SCAN_4(            \
      TRACEJIT_DETAIL_SCAN_4(TRACEJIT_DETAIL_SCAN_4(TRACEJIT_DETAIL_SCAN_4(__VA_ARGS__))))
#define TRACEJIT_DETAIL_SCAN_4(...) \
  TRACEJIT_DETAIL_SCAN(             \
      TRACEJIT_DETAIL_SCAN(TRACEJIT_DETAIL_SCAN(TRACEJIT_DETAIL_SCAN(__VA_ARGS__))))
#define TRACEJIT_DETAIL_SCAN(...) __VA_ARGS__

#endif  // TRACEJIT_POINTERS_H_
