#include "array/core/array_type.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ir/base/error.h"

namespace tracejit::array {
namespace {

constexpr int kMaxStaticSize = 1024;

// By element type: the name of the flat array, and the ending of all other names.
constexpr std::pair<const char*, const char*> kElementNames[kTypeCount] = {
    {"Bool", "b"},     {"Int8", "i8"},     {"UInt8", "u8"}, {"Int16", "i16"},
    {"UInt16", "u16"}, {"Int", "i"},       {"UInt", "u"},   {"Int64", "i64"},
    {"UInt64", "u64"}, {"Float16", "f16"}, {"Float", "f"},  {"Float64", "f64"},
};

std::string NameOf(BackendId backend, Type element, Kind kind, absl::Span<const int> dims) {
  const auto [flat, ending] = kElementNames[static_cast<int>(element)];
  std::string sizes;
  for (const int size : dims.subspan(kind == Kind::kMatrix ? 1 : 0)) {
    absl::StrAppend(&sizes, size == kDynamic ? "X" : absl::StrCat(size));
  }
  switch (kind) {
    case Kind::kNumber: return flat;
    case Kind::kFlat: return backend == BackendId::kScalar ? absl::StrCat("ArrayX", ending) : flat;
    case Kind::kVector: return absl::StrCat("Array", sizes, ending);
    case Kind::kComplex: return absl::StrCat("Complex", sizes, ending);
    case Kind::kQuaternion: return absl::StrCat("Quaternion", sizes, ending);
    case Kind::kMatrix: return absl::StrCat("Matrix", sizes, ending);
    case Kind::kTensor: break;
  }
  return absl::StrCat("TensorX", ending);
}

bool IsValid(Kind kind, absl::Span<const int> dims) {
  const auto in_range = [](int size) { return size >= kDynamic && size <= kMaxStaticSize; };
  if (dims.size() > kMaxNesting || !std::ranges::all_of(dims, in_range)) return false;
  switch (kind) {
    case Kind::kVector: return true;
    case Kind::kComplex: return dims.size() == 1 && dims[0] == 2;
    case Kind::kQuaternion: return dims.size() == 1 && dims[0] == 4;
    case Kind::kMatrix: return dims.size() >= 2 && dims[0] == dims[1] && dims[0] > 0;
    default: return dims.empty();
  }
}

// The table of what the type modules list: each shape of a family, with each of its elements.
struct Family {
  Kind kind;
  std::vector<std::vector<int>> shapes;
  std::vector<Type> elements;
};

std::vector<Family> Families() {
  using enum Type;
  const std::vector<Type> all = {kBool,  kInt8,   kUInt8,   kInt32,   kUInt32,
                                 kInt64, kUInt64, kFloat16, kFloat32, kFloat64};
  const std::vector<Type> floats = {kFloat16, kFloat32, kFloat64};
  const std::vector<Type> floats_and_masks = {kBool, kFloat16, kFloat32, kFloat64};
  const std::vector<std::vector<int>> square = {{2, 2},    {3, 3},    {4, 4},   {3, 3, 4},
                                                {4, 4, 1}, {4, 4, 3}, {4, 4, 4}};
  return {
      {Kind::kVector, {{}, {0}, {1}, {2}, {3}, {4}, {kDynamic}}, all},
      {Kind::kVector, {{3, 4}, {4, 1}, {4, 3}}, floats_and_masks},
      {Kind::kVector, square, floats_and_masks},
      {Kind::kMatrix, square, floats},
      {Kind::kComplex, {{2}}, {kFloat32, kFloat64}},
      {Kind::kQuaternion, {{4}}, floats},
      {Kind::kTensor, {{}}, all},
  };
}

struct Listing {
  std::string name;
  Type element;
  Kind kind;
  std::vector<int> dims;
  bool scalar_only = false;
};

const std::vector<Listing>& Listings() {
  static const auto* const kListings = [] {
    auto* listings = new std::vector<Listing>;
    for (const Family& family : Families()) {
      for (const std::vector<int>& dims : family.shapes) {
        const bool leaf = family.kind == Kind::kVector && dims.empty();
        for (const Type element : family.elements) {
          listings->push_back(
              {NameOf(BackendId::kCpu, element, leaf ? Kind::kFlat : family.kind, dims), element,
               family.kind, dims});
        }
      }
    }
    for (const Type element :
         {Type::kInt32, Type::kUInt32, Type::kFloat32, Type::kInt16, Type::kUInt16}) {
      listings->push_back({Name(element), element, Kind::kVector, {}, SizeOf(element) == 2});
    }
    return listings;
  }();
  return *kListings;
}

}  // namespace

ArrayType::ArrayType(BackendId backend, bool differentiable, Type element, Kind kind,
                     absl::Span<const int> dims, const ArrayType* child)
    : backend_(backend),
      differentiable_(differentiable),
      element_(element),
      kind_(kind),
      nesting_(static_cast<uint8_t>(dims.size())),
      child_(child),
      leaf_(child != nullptr ? child->leaf_ : this),
      name_(NameOf(backend, element, kind, dims)) {
  std::ranges::copy(dims, dims_.begin());
}

const ArrayType& ArrayType::Get(BackendId backend, bool differentiable, Type element, Kind kind,
                                absl::Span<const int> dims) {
  if (!IsValid(kind, dims)) {
    Fail(ErrorKind::kType, "tracejit: there is no array type like ",
         NameOf(backend, element, kind, dims), ". Use a tensor.");
  }
  const bool scalar = backend == BackendId::kScalar;
  if (scalar) differentiable = false;
  if (kind == Kind::kNumber || (kind == Kind::kVector && dims.empty())) {
    kind = scalar ? Kind::kNumber : Kind::kFlat;
  } else if (scalar && kind == Kind::kVector && dims.size() == 1 && dims[0] == kDynamic) {
    kind = Kind::kFlat;
    dims = {};
  }

  uint64_t key = static_cast<uint64_t>(backend) << 8 | uint64_t{differentiable} << 7 |
                 static_cast<uint64_t>(element) << 3 | static_cast<uint64_t>(kind);
  for (size_t i = 0; i < dims.size(); ++i)
    key |= static_cast<uint64_t>(dims[i] + 2) << 16 * (i + 1);

  // Recursive, because making a type makes its child.
  static auto* const kMutex = new std::recursive_mutex;
  static auto* const kTypes = new absl::flat_hash_map<uint64_t, const ArrayType*>;
  const std::lock_guard lock(*kMutex);
  if (const auto found = kTypes->find(key); found != kTypes->end()) return *found->second;
  const ArrayType* child = nullptr;
  if (kind == Kind::kTensor) {
    child = &Get(backend, differentiable, element, Kind::kFlat);
  } else if (!dims.empty()) {
    child = &Get(backend, differentiable, element, Kind::kVector, dims.subspan(1));
  }
  return *((*kTypes)[key] = new ArrayType(backend, differentiable, element, kind, dims, child));
}

const ArrayType& ArrayType::Flat(BackendId backend, bool differentiable, Type element) {
  static constinit std::atomic<const ArrayType*> cache[kBackendCount][2][kTypeCount] = {};
  auto& entry = cache[static_cast<int>(backend)][differentiable ? 1 : 0][static_cast<int>(element)];
  const ArrayType* type = entry.load(std::memory_order_acquire);
  if (type == nullptr) [[unlikely]] {
    type = &Get(backend, differentiable, element, Kind::kFlat);
    entry.store(type, std::memory_order_release);
  }
  return *type;
}

const ArrayType& ArrayType::Number(Type element) {
  static const auto kTypes = [] {
    std::array<const ArrayType*, kTypeCount> types = {};
    for (int i = 0; i < kTypeCount; ++i) {
      types[i] = &Get(BackendId::kScalar, false, static_cast<Type>(i), Kind::kNumber);
    }
    return types;
  }();
  return *kTypes[static_cast<int>(element)];
}

const ArrayType* ArrayType::Find(BackendId backend, bool differentiable, absl::string_view name) {
  for (const Listing& listing : Listings()) {
    if (listing.name == name && (backend == BackendId::kScalar || !listing.scalar_only)) {
      return &Get(backend, differentiable, listing.element, listing.kind, listing.dims);
    }
  }
  return nullptr;
}

std::vector<std::string> ArrayType::Names(BackendId backend) {
  std::vector<std::string> names;
  for (const Listing& listing : Listings()) {
    if (backend == BackendId::kScalar || !listing.scalar_only) names.push_back(listing.name);
  }
  return names;
}

const ArrayType& ArrayType::WithElement(Type element) const {
  if (element == element_) return *this;
  if (is_flat()) return Flat(backend_, differentiable_, element);
  return Get(backend_, differentiable_, element, kind_, dims());
}

const ArrayType& ArrayType::WithBackend(BackendId backend, bool differentiable) const {
  if (backend == backend_ && differentiable == differentiable_) return *this;
  return Get(backend, differentiable, element_, kind_, dims());
}

const ArrayType& ArrayType::WithShape(Kind kind, absl::Span<const int> dims) const {
  return Get(backend_, differentiable_, element_, kind, dims);
}

std::string ArrayType::ModuleName() const {
  return absl::StrCat("tracejit.", Name(backend_), differentiable_ ? ".ad" : "");
}

std::string ArrayType::FullName() const { return absl::StrCat(ModuleName(), ".", name_); }

}  // namespace tracejit::array
