#include "array/core/convert.h"

#include <algorithm>

#include "ad/tape/ops.h"
#include "ad/tape/recording.h"
#include "array/core/create.h"
#include "array/core/layout.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/base/scalar.h"
#include "ir/trace/builder.h"

namespace tracejit::array {
namespace {

constexpr int kOneDynamicLevel[] = {kDynamic};

[[noreturn]] void FailConversion(const Array& source, const ArrayType& type,
                                 absl::string_view cause) {
  Fail(ErrorKind::kType, type.FullName(), "(): cannot convert a ", source.type().FullName(), ": ",
       cause);
}

// A scalar flat array is a dynamic vector of numbers.
absl::Span<const int> Levels(const ArrayType& type) {
  return type.is_flat() && !type.is_jit() ? absl::MakeConstSpan(kOneDynamicLevel) : type.dims();
}

// One value for the whole array: a multiple of the unit for special types.
ArrayRef Spread(const Array& value, const ArrayType& type) {
  const size_t size = type.dims()[0] == kDynamic ? 1 : type.dims()[0];
  const ArrayType& child = type.child();
  if (type.kind() == Kind::kMatrix) {
    return Generate(type, size, [&](size_t row) {
      return Generate(child, size, [&](size_t column) {
        return row == column ? Convert(value, child.child()) : Zeros(child.child());
      });
    });
  }
  const size_t real = type.kind() == Kind::kQuaternion ? 3 : 0;
  const ArrayRef entry = Convert(value, child);
  return Generate(type, size, [&](size_t i) {
    return !type.is_special() || i == real ? Copy(*entry) : Zeros(child);
  });
}

// Crops a matrix, or extends it with the identity.
ArrayRef Resize(const Array& matrix, const ArrayType& type) {
  ArrayRef result = Spread(*Constant(type.leaf(), 1), type);
  const size_t size = std::min(matrix.size(), result->size());
  for (size_t row = 0; row < size; ++row) {
    for (size_t column = 0; column < size; ++column) {
      (*result)[row].entries[column] = Convert(matrix[row][column], type.child().child());
    }
  }
  return result;
}

ArrayRef FromElements(ad::Value elements, absl::Span<const int64_t> shape, const ArrayType& type) {
  if (shape.empty() && type.is_nested()) {
    return Spread(*MakeLeaf(type.leaf(), ConvertValue(elements, type)), type);
  }
  const bool reads = type.leaf().is_number() || elements.backend() == BackendId::kScalar;
  return Unflatten(type, shape, [&](uint32_t offset, uint32_t count) -> ad::Value {
    if (count == 1 && reads) {
      const Var element =
          trace::Literal(elements.backend(), elements.type(), ReadElement(elements, offset));
      return ConvertValue(element, type);
    }
    return ConvertValue(SliceValue(elements, offset, count), type);
  });
}

ArrayRef FromLeaf(const Array& source, const ArrayType& type) {
  const ArrayType& from = source.type();
  if (type.is_flat()) return MakeLeaf(type, ConvertValue(source.value, type));
  if (from.is_jit() && type.is_jit() && !type.is_number()) return Spread(source, type);
  const uint32_t width = source.value.width();
  if (type.is_number()) {
    if (width != 1) FailConversion(source, type, absl::StrCat("it has ", width, " lanes, not 1."));
    return FromElements(source.value, {}, type);
  }
  if (from.is_number()) return Spread(source, type);

  // The lanes of the source become the entries of the result.
  if (type.dims()[0] != kDynamic && type.dims()[0] != int64_t{width}) {
    FailConversion(source, type,
                   absl::StrCat("it has ", width, " entries, not ", type.dims()[0], "."));
  }
  const ad::Value elements = source.value;
  const ArrayType& number = ArrayType::Number(from.element());
  return Generate(type, width, [&](size_t i) {
    const Bits bits = ReadElement(elements, static_cast<uint32_t>(i));
    return Convert(*Full(number, bits, {}), type.child());
  });
}

// A matrix from an array of fewer levels: a matrix with simpler entries, one entry for the whole
// diagonal, or a vector of all entries in row-major order.
ArrayRef MatrixFromShallower(const Array& source, const ArrayType& type) {
  const ArrayType& from = source.type();
  const ArrayType& entry = type.child().child();
  const size_t size = type.dims()[0];
  const bool is_matrix = from.dims() == type.dims().first(2);
  if (from.dims() == entry.dims()) return Spread(source, type);
  if (!is_matrix && (from.dims().size() != 1 || source.size() != size * size)) {
    FailConversion(source, type, "give all rows, or use diag() for a diagonal matrix.");
  }
  return Generate(type, size, [&](size_t row) {
    return Generate(type.child(), size, [&](size_t column) {
      return Convert(is_matrix ? source[row][column] : source[(row * size) + column], entry);
    });
  });
}

ArrayRef FromNested(const Array& source, const ArrayType& type) {
  const ArrayType& from = source.type();
  if (type.is_flat() && from.depth() == 1) {
    return MakeLeaf(type, ConvertValue(Flatten(source), type));
  }
  if (from.dims().size() > type.dims().size()) {
    FailConversion(source, type, "it has more levels. Pick an entry, or flatten it with ravel().");
  }
  if (from.is_jit() && !type.is_jit()) {
    FailConversion(source, type, "it has lanes. Pick one with slice().");
  }
  if (from.kind() == Kind::kMatrix && type.kind() == Kind::kMatrix &&
      from.dims()[0] != type.dims()[0]) {
    return Resize(source, type);
  }

  const int size = type.dims()[0];
  const bool sizes_match = size == kDynamic || static_cast<size_t>(size) == source.size();
  if (from.dims().size() < type.dims().size()) {
    if (type.kind() == Kind::kMatrix) return MatrixFromShallower(source, type);
    const bool is_entry = from.dims() == type.dims().last(from.dims().size());
    if (is_entry && (from.is_jit() == type.is_jit() || !sizes_match)) return Spread(source, type);
  }
  if (!sizes_match) {
    FailConversion(source, type,
                   absl::StrCat("it has ", source.size(), " entries, not ", size, "."));
  }
  return Generate(type, source.size(), [&](size_t i) { return Convert(source[i], type.child()); });
}

// The levels of the result of an operation on two nested types, if they agree.
bool MergeLevels(absl::Span<const int> deep, absl::Span<const int> shallow,
                 absl::InlinedVector<int, kMaxNesting>& merged) {
  merged.assign(deep.begin(), deep.end());
  if (deep.size() != shallow.size()) {
    return shallow == deep.first(shallow.size()) || shallow == deep.last(shallow.size());
  }
  for (size_t i = 0; i < deep.size(); ++i) {
    if (shallow[i] == kDynamic) merged[i] = kDynamic;
    if (merged[i] != kDynamic && merged[i] != shallow[i]) return false;
  }
  return true;
}

}  // namespace

ad::Value ConvertValue(const ad::Value& value, const ArrayType& type) {
  if (value.backend() != type.backend()) {
    // A copy, since the slot may be rebound while this thread waits.
    const Var var = value.var();  // NOLINT(performance-unnecessary-copy-initialization)
    const Var moved = var.is_literal()
                          ? trace::Literal(type.backend(), var.type(), var.literal(), var.width())
                          : runtime::Migrate(var, type.backend());
    return ConvertValue(moved, type);
  }
  const Var& var = value.var();
  const Type element = type.element();
  if (type.differentiable() && ad::RecordingScope::Records(value.tape())) {
    return var.type() == element ? value : ad::Cast(value, element);
  }
  return trace::Cast(var, element);
}

ArrayRef Convert(const Array& source, const ArrayType& type) {
  const ArrayType& from = source.type();
  if (from == type) {
    // Like any operation, a copy has no derivative where recording is suspended.
    return MapLeaves(source, type, [](Array& leaf) {
      return ad::RecordingScope::Records(leaf.value.tape()) ? leaf.value : leaf.value.var();
    });
  }
  if (type.is_tensor()) {
    Shape shape = ShapeOf(source);
    return MakeTensor(type, std::move(shape), ConvertValue(Flatten(source), type));
  }
  if (from.is_tensor()) return FromElements(Flatten(source), Shape(source.shape), type);
  return from.is_leaf() ? FromLeaf(source, type) : FromNested(source, type);
}

ArrayRef Coerce(const Array& source, const ArrayType& type) {
  return source.type() == type ? ArrayRef(const_cast<Array*>(&source)) : Convert(source, type);
}

ArrayRef Reinterpret(const Array& source, const ArrayType& type) {
  const ArrayType& from = source.type();
  if (SizeOf(from.element()) != SizeOf(type.element()) || from.dims() != type.dims() ||
      from.is_tensor() != type.is_tensor() || from.backend() != type.backend()) {
    Fail(ErrorKind::kRuntime, "tracejit.reinterpret_array(): ", from.FullName(), " and ",
         type.FullName(), " differ in backend, shape or element size.");
  }
  return MapLeaves(source, type, [&](Array& leaf) {
    return from.element() == type.element() ? leaf.value : ad::Bitcast(leaf.value, type.element());
  });
}

const ArrayType* TryPromote(const ArrayType& a, const ArrayType& b) {
  if (a == b) return &a;
  if (a.leaf() == b && (a.is_jit() || b.is_number())) return &a;
  if (b.leaf() == a && (b.is_jit() || a.is_number())) return &b;
  if (a.is_jit() && b.is_jit() && a.backend() != b.backend()) return nullptr;
  const BackendId backend = std::max(a.backend(), b.backend());
  const bool differentiable = a.differentiable() || b.differentiable();
  const Type element = std::max(a.element(), b.element());
  if (a.is_tensor() || b.is_tensor()) {
    if (a.is_nested() || b.is_nested()) return nullptr;
    return &ArrayType::Get(backend, differentiable, element, Kind::kTensor);
  }

  const bool a_is_deeper = Levels(a).size() >= Levels(b).size();
  const ArrayType& deep = a_is_deeper ? a : b;
  const ArrayType& shallow = a_is_deeper ? b : a;
  absl::InlinedVector<int, kMaxNesting> dims;
  if (!MergeLevels(Levels(deep), Levels(shallow), dims)) return nullptr;
  Kind kind = Kind::kVector;
  if (a.is_special() || b.is_special()) {
    const ArrayType& special = a.is_special() ? a : b;
    const ArrayType& other = a.is_special() ? b : a;
    const bool matrices =
        a.kind() == Kind::kMatrix && b.kind() == Kind::kMatrix && a.dims()[0] == b.dims()[0];
    if (!matrices && !Levels(other).empty() && Levels(other) != special.dims()) return nullptr;
    if (other.is_special() && other.kind() != special.kind()) return nullptr;
    kind = special.kind();
  }
  return &ArrayType::Get(backend, differentiable, element, kind, dims);
}

const ArrayType& Promote(absl::string_view call, const ArrayType& a, const ArrayType& b) {
  if (const ArrayType* type = TryPromote(a, b)) return *type;
  Fail(ErrorKind::kRuntime, CallText(call), ": the types ", a.FullName(), " and ", b.FullName(),
       " are incompatible. Convert one of them first.");
}

}  // namespace tracejit::array
