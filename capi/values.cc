#include "capi/values.h"

#include <algorithm>
#include <cstddef>
#include <limits>

#include "array/core/convert.h"
#include "ir/base/error.h"
#include "ir/base/scalar.h"
#include "ir/trace/builder.h"

namespace tracejit::capi {
namespace {

using Tag = Value::Tag;

// The public enumerations repeat ours, and are cast to them.
template <auto kPublic, auto kOurs>
constexpr bool kAgree = static_cast<int>(kPublic) == static_cast<int>(kOurs);
static_assert(kAgree<Backend::kCpu, BackendId::kCpu> && kAgree<Backend::kCuda, BackendId::kCuda>);
static_assert(kAgree<Element::kInt32, Type::kInt32> && kAgree<Element::kUInt64, Type::kUInt64> &&
              kAgree<Element::kFloat16, Type::kFloat16> &&
              kAgree<Element::kFloat64, kTypeCount - 1>);
static_assert(kAgree<Form::kVector, array::Kind::kVector> &&
              kAgree<Form::kComplex, array::Kind::kComplex> &&
              kAgree<Form::kMatrix, array::Kind::kMatrix> &&
              kAgree<Form::kTensor, array::Kind::kTensor>);

absl::Span<const Value> ItemsOf(const Value& value) { return {value.items, value.size}; }

Bits CastNumber(absl::string_view call, const Value& number, Type type) {
  const auto from = static_cast<Type>(number.element);
  if (from == type) return number.bits;
  const Bits bits = ApplyPrimitive(Op::kCast, from, type, number.bits);
  if (!IsInteger(from) || !IsInteger(type)) return bits;
  const auto exact = [](Type as, Bits element) -> __int128 {
    return IsSignedInt(as) ? __int128{ToInt(as, element)} : __int128{element};
  };
  const __int128 given = exact(from, number.bits);
  const bool wraps =
      (type == Type::kUInt32 && given < 0 && given >= std::numeric_limits<int32_t>::min()) ||
      (type == Type::kUInt64 && given < 0);
  if (!wraps && given != exact(type, bits)) {
    Fail(ErrorKind::kValue, call, ": ", Name(type), " cannot hold ",
         given < 0 ? absl::StrCat(static_cast<int64_t>(given)) : absl::StrCat(number.bits),
         ". Use a wider type.");
  }
  return bits;
}

ArrayRef ReadNested(const Value& value) {
  if (value.size == 0) FailMismatch("a vector has no entry");
  array::Entries entries;
  for (const Value& item : ItemsOf(value)) entries.push_back(ReadArray(item));
  const ArrayType& entry = entries[0]->type();
  absl::InlinedVector<int, array::kMaxNesting + 1> sizes = {static_cast<int>(value.size)};
  sizes.insert(sizes.end(), entry.dims().begin(), entry.dims().end());
  return MakeNested(entry.WithShape(static_cast<array::Kind>(value.form), sizes),
                    std::move(entries));
}

}  // namespace

bool IsUnshared(const array::Array& array) {
  return array.use_count() == 1 && std::ranges::all_of(array.entries, [](const ArrayRef& entry) {
           return IsUnshared(*entry);
         });
}

void FailMismatch(absl::string_view what) {
  Fail(ErrorKind::kRuntime, "tracejit: the program's headers do not match the library: ", what,
       ". Build the program again, with the headers of this installation.");
}

const Value& Expect(const Value& value, Tag tag) {
  if (value.tag == Tag::kNone || (value.tag == Tag::kArray && value.array == nullptr)) {
    Fail(ErrorKind::kRuntime,
         "tracejit: an object is used after it was moved from. Assign to it first.");
  }
  if (value.tag != tag) FailMismatch("an argument is of another kind");
  return value;  // NOLINT(bugprone-return-const-ref-from-parameter): all are the caller's.
}

ArrayRef ReadArray(const Value& value) {
  if (value.tag == Tag::kNested) return ReadNested(value);
  if (value.tag != Tag::kNumber) return ArrayRef(FromHandle(Expect(value, Tag::kArray).array));
  const auto element = static_cast<Type>(value.element);
  return MakeLeaf(ArrayType::Number(element),
                  trace::Literal(BackendId::kScalar, element, value.bits));
}

Arrays ReadArrays(const Value& list) {
  Arrays arrays;
  arrays.reserve(Expect(list, Tag::kList).size);
  for (const Value& item : ItemsOf(list)) arrays.push_back(ReadArray(item));
  return arrays;
}

const ArrayType& ReadType(const Value& value) {
  const TypeCode& code = *Expect(value, Tag::kType).type;
  const auto backend = static_cast<BackendId>(code.backend);
  const auto element = static_cast<Type>(code.element);
  const bool is_differentiable = backend != BackendId::kScalar;
  if (code.form == Form::kFlat) return ArrayType::Flat(backend, is_differentiable, element);
  if (code.form == Form::kNumber) return ArrayType::Number(element);
  return ArrayType::Get(backend, is_differentiable, element, static_cast<array::Kind>(code.form),
                        {code.sizes, code.depth});
}

int64_t ReadInteger(const Value& value) {
  const auto type = static_cast<Type>(Expect(value, Tag::kNumber).element);
  if (type == Type::kUInt64 || type == Type::kBool) {
    return static_cast<int64_t>(
        std::min<uint64_t>(value.bits, std::numeric_limits<int64_t>::max()));
  }
  return ToInt(type, value.bits);
}

double ReadReal(const Value& value) {
  return ToDouble(static_cast<Type>(Expect(value, Tag::kNumber).element), value.bits);
}

Integers ReadIntegers(const Value& list) {
  Integers integers;
  for (const Value& item : ItemsOf(Expect(list, Tag::kList))) integers.push_back(ReadInteger(item));
  return integers;
}

ad::Value ReadLanes(absl::string_view call, const Value& value, const ArrayType& type) {
  if (value.tag == Tag::kNumber) {
    return trace::Literal(type.backend(), type.element(), CastNumber(call, value, type.element()));
  }
  const array::Array& array = *FromHandle(Expect(value, Tag::kArray).array);
  if (!array.type().is_flat()) FailMismatch("an array is not flat");
  return array.type() == type ? array.value : ConvertValue(array.value, type);
}

ArrayRef ReadAs(absl::string_view call, const Value& value, const ArrayType& type) {
  if (value.tag == Tag::kNumber) {
    const ArrayType& leaf =
        type.is_jit() && !type.is_tensor() ? type.leaf() : ArrayType::Number(type.element());
    return MakeLeaf(leaf, ReadLanes(call, value, leaf));
  }
  ArrayRef array = ReadArray(value);
  const ArrayType& from = array->type();
  if (from.backend() == type.backend() && from.element() == type.element()) return array;
  return Convert(
      *array, from.WithBackend(type.backend(), type.differentiable()).WithElement(type.element()));
}

Owned::Owned(const std::string& text) {
  char* copy = new char[text.size()];
  text.copy(copy, text.size());
  value_.tag = Tag::kText;
  value_.size = static_cast<uint32_t>(text.size());
  value_.text = copy;
}

Owned::Owned(std::unique_ptr<Object> object) {
  value_.tag = Tag::kObject;
  value_.object = object.release();
}

Owned Owned::Shared(ArrayRef array) {
  const ArrayType& type = array->type();
  if (type.is_number() && array->value.var().is_literal()) {
    return Number(static_cast<Element>(type.element()), array->value.var().literal());
  }
  if (type.is_nested()) {
    Owned nested = WithItems(Tag::kNested, array->size());
    nested.value_.form = static_cast<Form>(type.kind());
    for (size_t i = 0; i < array->size(); ++i)
      nested.value_.items[i] = Shared(array->entries[i]).Release();
    return nested;
  }
  Owned owned;
  owned.value_.tag = Tag::kArray;
  owned.value_.array = ToHandle(std::move(array));
  return owned;
}

Owned Owned::Shared(const Arrays& arrays) {
  Owned list = WithItems(Tag::kList, arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) list.value_.items[i] = Shared(arrays[i]).Release();
  return list;
}

Owned Owned::Number(Element element, uint64_t bits) {
  Owned number;
  number.value_.tag = Tag::kNumber;
  number.value_.element = element;
  number.value_.bits = bits;
  return number;
}

Owned Owned::Pointer(void* pointer) {
  Owned owned;
  owned.value_.tag = Tag::kPointer;
  owned.value_.pointer = pointer;
  return owned;
}

Owned Owned::WithItems(Tag tag, size_t count) {
  Owned owned;
  owned.value_.items = new Value[count];
  owned.value_.tag = tag;
  owned.value_.size = static_cast<uint32_t>(count);
  return owned;
}

void Owned::FreeContents(Value& value) noexcept {
  const Value freed = std::exchange(value, {});
  if (freed.tag == Tag::kArray && freed.array != nullptr) FromHandle(freed.array)->Release();
  if (freed.tag == Tag::kText) delete[] freed.text;
  if (freed.tag == Tag::kObject) delete freed.object;
  if (freed.tag == Tag::kList || freed.tag == Tag::kNested) {
    for (uint32_t i = 0; i < freed.size; ++i) Free(freed.items[i]);
    delete[] freed.items;
  }
}

ArrayRef MakeFlat(ad::Value value) {
  const ArrayType& type =
      ArrayType::Flat(value.backend(), value.backend() != BackendId::kScalar, value.type());
  return MakeLeaf(type, std::move(value));
}

Arrays MakeFlats(const std::vector<ad::Value>& values) {
  Arrays arrays;
  arrays.reserve(values.size());
  for (const ad::Value& value : values) arrays.push_back(MakeFlat(value));
  return arrays;
}

std::vector<ad::Value> ValuesOf(const Arrays& arrays) {
  std::vector<ad::Value> values;
  for (const ArrayRef& array : arrays) {
    ForEachLeaf(*array, [&](array::Array& leaf) { values.push_back(leaf.value); });
  }
  return values;
}

}  // namespace tracejit::capi
