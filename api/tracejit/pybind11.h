// Lets the functions of a pybind11 module take and return tracejit's arrays, with their
// derivatives. Include it in each file of the module.
//
// A reference parameter is the Python array itself, as is a member that def_readwrite() exposes.
// What goes by value is a copy, and a mutable reference refuses what it would have to convert. An
// Error becomes the Python exception that its code names.

#ifndef TRACEJIT_PYBIND11_H_
#define TRACEJIT_PYBIND11_H_

#include <pybind11/pybind11.h>
#include <tracejit/tracejit.h>

#include <cstddef>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

namespace tracejit::inline v0 {
namespace detail {

// NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 asks for this signature.
inline void TranslateError(std::exception_ptr exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    PyObject* type = PyExc_RuntimeError;
    if (error.code() == ErrorCode::kType) type = PyExc_TypeError;
    if (error.code() == ErrorCode::kValue) type = PyExc_ValueError;
    if (error.code() == ErrorCode::kIndex) type = PyExc_IndexError;
    if (error.code() == ErrorCode::kMemory) type = PyExc_MemoryError;
    if (error.code() == ErrorCode::kInterrupt) {
      // Python has noted the same signal, and must not raise it a second time.
      if (PyErr_CheckSignals() < 0) return;
      type = PyExc_KeyboardInterrupt;
    }
    PyErr_SetString(type, error.what());
  }
}

[[gnu::visibility("hidden")]] inline bool RegisterTranslator() {
  pybind11::register_local_exception_translator(&TranslateError);
  return true;
}

// A module does it as it is loaded. A program that embeds Python has none yet, and does it later.
[[gnu::visibility("hidden")]] inline bool has_translator =
    Py_IsInitialized() != 0 && PyGILState_Check() != 0 && RegisterTranslator();

// Importing the package teaches the library about Python's objects.
[[gnu::visibility("hidden")]] inline void ConnectToPython() {
  static bool is_connected = false;
  if (is_connected) return;
  if (!has_translator) has_translator = RegisterTranslator();
  pybind11::module_::import("tracejit");
  is_connected = true;
}

// The object's own variables if it is a T. Else, with `convert`, new ones. Else nothing.
template <typename T>
Result FromPython(pybind11::handle object, bool convert) {
  ConnectToPython();
  return Invoke<"from_python">(TypeOf<T>(), object.ptr(), convert);
}

// Makes `array` the variable of `object`, and returns whether that has its type.
template <IsHandle T>
bool Share(T& array, pybind11::handle object, bool convert) {
  Result result = FromPython<T>(object, convert);
  if (result.value.tag == Tag::kNone) return false;
  Exchange(array, result.value);
  return true;
}

template <Numeric T>
pybind11::object ToPython(const T& array, pybind11::return_value_policy policy) {
  ConnectToPython();
  const bool is_shared = policy == pybind11::return_value_policy::reference ||
                         policy == pybind11::return_value_policy::reference_internal;
  void* object = Invoke<"to_python">(array, is_shared).value.pointer;
  return pybind11::reinterpret_steal<pybind11::object>(static_cast<PyObject*>(object));
}

// A reference that any thread may drop.
inline std::shared_ptr<void> Owner(pybind11::object object) {
  return {object.release().ptr(), [](PyObject* reference) {
            if (Py_IsInitialized() == 0) return;
            const pybind11::gil_scoped_acquire gil;
            Py_DECREF(reference);
          }};
}

// What PYBIND11_TYPE_CASTER declares, but no value is made before one is loaded.
template <typename T, typename Self>
class Caster {
 public:
  // What a parameter gets that can change the argument. pybind11 uses the conversion to `T&` for
  // other ends too.
  struct Mutable {
    operator T*() const { return value; }
    operator T&() const { return *value; }
    T* value;
  };

  template <typename U>
  using cast_op_type =
      std::conditional_t<std::is_same_v<U, T&> || std::is_same_v<std::remove_cvref_t<U>, T*>,
                         Mutable, pybind11::detail::movable_cast_op_type<U>>;
  explicit operator Mutable() {
    if (is_shared_) return {value_.get()};
    throw pybind11::type_error(
        std::string("tracejit: the function may change its ") + Self::name.text +
        " argument, but would get a copy. Only traced arrays and generators of exactly its type, "
        "from an `.ad` module, can be passed by mutable reference.");
  }
  operator T*() { return value_.get(); }
  operator T&() { return *value_; }
  operator T&&() && { return std::move(*value_); }

  static pybind11::handle cast(const T& value, pybind11::return_value_policy policy,
                               pybind11::handle parent) {
    return Self::Convert(value, policy, parent).release();
  }
  static pybind11::handle cast(T& value, pybind11::return_value_policy policy,
                               pybind11::handle parent) {
    return cast(std::as_const(value), ForMutable(policy), parent);
  }
  static pybind11::handle cast(T* value, pybind11::return_value_policy policy,
                               pybind11::handle parent) {
    return cast(static_cast<const T*>(value), ForMutable(policy), parent);
  }
  static pybind11::handle cast(T&& value, pybind11::return_value_policy, pybind11::handle parent) {
    return Self::Convert(value, pybind11::return_value_policy::copy, parent).release();
  }
  static pybind11::handle cast(const T* value, pybind11::return_value_policy policy,
                               pybind11::handle parent) {
    if (value == nullptr) return pybind11::none().release();
    const bool is_owned = policy == pybind11::return_value_policy::take_ownership;
    const std::unique_ptr<const T> owner(is_owned ? value : nullptr);
    return cast(*value, policy, parent);
  }

 protected:
  std::unique_ptr<T> value_;
  bool is_shared_ = false;  // Whether a change to `value_` reaches Python's object.

 private:
  // The arguments of a call to Python, such as an override, come with `automatic_reference`.
  static pybind11::return_value_policy ForMutable(pybind11::return_value_policy policy) {
    using Policy = pybind11::return_value_policy;
    return policy == Policy::automatic_reference ? Policy::reference : policy;
  }
};

// For signatures, as in "Array3f".
template <typename T>
constexpr auto PythonName() {
  using pybind11::detail::const_name;
  constexpr auto kElement = static_cast<size_t>(ElementOf<scalar_t<T>>());
  constexpr auto kEnding = std::get<kElement>(
      std::tuple(const_name("b"), const_name("i8"), const_name("u8"), const_name("i16"),
                 const_name("u16"), const_name("i"), const_name("u"), const_name("i64"),
                 const_name("u64"), const_name("f16"), const_name("f"), const_name("f64")));
  if constexpr (IsFlat<T>) {
    return std::get<kElement>(std::tuple(
        const_name("Bool"), const_name("Int8"), const_name("UInt8"), const_name("Int16"),
        const_name("UInt16"), const_name("Int"), const_name("UInt"), const_name("Int64"),
        const_name("UInt64"), const_name("Float16"), const_name("Float"), const_name("Float64")));
  } else if constexpr (IsTensor<T>) {
    return const_name("TensorX") + kEnding;
  } else if constexpr (IsHypercomplex<T>) {
    return const_name<T::kSize == 2>("Complex2", "Quaternion4") + kEnding;
  } else if constexpr (IsVector<T> && kDepth<T> > 1) {
    return const_name("Array") + const_name<T::kSize>() + const_name<T::Entry::kSize>() + kEnding;
  } else {
    return const_name<IsMatrix<T>>("Matrix", "Array") + const_name<T::kSize>() + kEnding;
  }
}

// Takes the next of the comma-separated `names`.
inline std::string NextName(std::string_view& names) {
  const std::string_view part = names.substr(0, names.find(','));
  names.remove_prefix(std::min(part.size() + 1, names.size()));
  const size_t first = part.find_first_not_of(' ');
  return std::string(part.substr(first, part.find_last_not_of(' ') + 1 - first));
}

template <typename T, size_t kPosition>
using FieldOf =
    std::remove_cvref_t<decltype(std::get<kPosition>(std::declval<T&>().tracejit_fields()))>;

template <typename T, size_t... kPositions>
void BindFields(pybind11::class_<T>& cls, std::index_sequence<kPositions...>) {
  std::string_view rest = T::tracejit_field_names();
  const std::string names[] = {(static_cast<void>(kPositions), NextName(rest))...};
  (cls.def_property(
       names[kPositions].c_str(),
       [](T& self) -> FieldOf<T, kPositions>& {
         return std::get<kPositions>(self.tracejit_fields());
       },
       [](T& self, const FieldOf<T, kPositions>& value) {
         std::get<kPositions>(self.tracejit_fields()) = value;
       }),
   ...);
  cls.def(pybind11::init([](const FieldOf<T, kPositions>&... fields) {
            T tree{};
            tree.tracejit_fields() = std::tie(fields...);
            return tree;
          }),
          pybind11::arg(names[kPositions].c_str())...);

  pybind11::dict types;
  const pybind11::object sample = cls();
  for (const std::string& name : names)
    types[name.c_str()] = pybind11::type::of(pybind11::getattr(sample, name.c_str()));
  cls.attr("DRJIT_STRUCT") = types;
}

}  // namespace detail

// Binds a struct that has TRACEJIT_STRUCT, with its fields, as a class that is a PyTree.
template <detail::IsStruct T>
pybind11::class_<T> bind_struct(pybind11::handle scope, const char* name) {
  pybind11::class_<T> cls(scope, name);
  cls.def(pybind11::init([] { return T{}; }));
  cls.def("__copy__", [](const T& self) { return self; });
  using Fields = decltype(std::declval<T&>().tracejit_fields());
  detail::BindFields(cls, std::make_index_sequence<std::tuple_size_v<Fields>>());
  return cls;
}

}  // namespace tracejit::inline v0

namespace PYBIND11_NAMESPACE {
namespace detail {

// Traced types are those of the `.ad` modules, and plain vectors those of `tracejit.scalar`.
template <typename T>
class type_caster<T, std::enable_if_t<tracejit::Numeric<T> && std::is_class_v<T>>>
    : public tracejit::detail::Caster<T, type_caster<T>> {
 public:
  static constexpr auto name = tracejit::detail::PythonName<T>();

  bool load(handle source, bool convert) {
    tracejit::detail::Result result = tracejit::detail::FromPython<T>(source, false);
    const bool is_exact = result.value.tag != tracejit::detail::Tag::kNone;
    if (!is_exact && convert) result = tracejit::detail::FromPython<T>(source, true);
    if (result.value.tag == tracejit::detail::Tag::kNone) return false;
    this->is_shared_ = is_exact && tracejit::Traced<T>;
    // In place, since a move would copy what Python shares.
    this->value_.reset(new T(tracejit::detail::Unpack<T>(result.value)));
    return true;
  }

  static object Convert(const T& array, return_value_policy policy, handle) {
    return tracejit::detail::ToPython(array, policy);
  }
};

template <tracejit::Traced T>
class type_caster<tracejit::Pcg32<T>>
    : public tracejit::detail::Caster<tracejit::Pcg32<T>, type_caster<tracejit::Pcg32<T>>> {
 public:
  static constexpr auto name = const_name("PCG32");

  bool load(handle source, bool convert) {
    if (!isinstance(source, module_::import("tracejit._sampling.pcg32").attr("PCG32")))
      return false;
    this->value_ = std::make_unique<tracejit::Pcg32<T>>();
    const auto share = [&](bool may_convert) {
      return tracejit::detail::Share(this->value_->state, source.attr("state"), may_convert) &&
             tracejit::detail::Share(this->value_->inc, source.attr("inc"), may_convert);
    };
    this->is_shared_ = share(false);
    return this->is_shared_ || (convert && share(true));
  }

  static object Convert(const tracejit::Pcg32<T>& generator, return_value_policy policy, handle) {
    const object state = tracejit::detail::ToPython(generator.state, policy);
    const auto types = type::of(state).attr("__module__").cast<std::string>();
    object result = module_::import(types.c_str()).attr("PCG32")();
    result.attr("_state") = state;
    result.attr("_inc") = tracejit::detail::ToPython(generator.inc, policy);
    return result;
  }
};

// A tracejit.ObjectArray of instances of the bound `Class`. Each side keeps the other's objects
// alive.
template <typename Class, tracejit::Backend B>
class type_caster<tracejit::PointerArray<Class, B>>
    : public tracejit::detail::Caster<tracejit::PointerArray<Class, B>,
                                      type_caster<tracejit::PointerArray<Class, B>>> {
  using Pointers = tracejit::PointerArray<Class, B>;
  using Table = tracejit::detail::ObjectTable;

 public:
  static constexpr auto name =
      const_name("ObjectArray[") + make_caster<Class>::name + const_name("]");

  bool load(handle source, bool convert) {
    if (!isinstance(source, module_::import("tracejit").attr("ObjectArray"))) return false;
    const tuple instances = source.attr("objects");
    const std::shared_ptr<void> owner = tracejit::detail::Owner(instances);
    Table::Objects objects;
    for (const handle instance : instances) {
      make_caster<Class> caster;
      if (!caster.load(instance, false)) return false;
      objects.emplace_back(owner, static_cast<Class*>(cast_op<Class*>(caster)));
    }
    this->value_ = std::make_unique<Pointers>();
    const auto fields = this->value_->tracejit_fields();
    std::get<1>(fields) = Table(std::move(objects));
    // Always a copy: an assignment could not change the objects that Python's array has.
    typename Pointers::Index index;
    if (!tracejit::detail::Share(index, source.attr("_index"), convert)) return false;
    std::get<0>(fields) = index;
    return true;
  }

  static object Convert(const Pointers& pointers, return_value_policy policy, handle parent) {
    const auto& [index, table] = pointers.tracejit_fields();
    tracejit::detail::CheckObjectsAreKnown(index, table);
    tuple instances(table.size());
    for (size_t i = 0; i < table.size(); ++i) instances[i] = Instance(table[i], parent);
    const object lanes = tracejit::detail::ToPython(index, policy);
    return module_::import("tracejit").attr("ObjectArray").attr("_from_table")(instances, lanes);
  }

 private:
  using Shared = std::shared_ptr<const void>;

  // An object that the table does not own may be a part of `parent`.
  static object Instance(const Shared& shared, handle parent) {
    using Bound = std::remove_const_t<Class>;
    auto* pointer = static_cast<Bound*>(const_cast<void*>(shared.get()));
    if (shared.use_count() == 0) {
      using Policy = return_value_policy;
      return pybind11::cast(pointer, parent ? Policy::reference_internal : Policy::reference,
                            parent);
    }
    if (HasSharedHolder()) return pybind11::cast(std::shared_ptr<Bound>(shared, pointer));
    const capsule owner(new Shared(shared), [](void* kept) { delete static_cast<Shared*>(kept); });
    return pybind11::cast(pointer, return_value_policy::reference_internal, owner);
  }

  static bool HasSharedHolder() {
    const type_info* info = get_type_info(typeid(Class));
    if (info == nullptr) return false;
#if PYBIND11_VERSION_MAJOR >= 3
    return info->holder_enum_v == holder_enum_t::std_shared_ptr ||
           info->holder_enum_v == holder_enum_t::smart_holder;
#else
    return !info->default_holder && info->holder_size_in_ptrs * sizeof(void*) == sizeof(Shared);
#endif
  }
};

}  // namespace detail
}  // namespace PYBIND11_NAMESPACE

#endif  // TRACEJIT_PYBIND11_H_
