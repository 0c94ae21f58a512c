#include "array/core/serialize.h"

#include <bit>
#include <cstdint>
#include <cstring>

#include "array/core/layout.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"

namespace tracejit::array {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr absl::string_view kMagic = "TJAR";
constexpr uint64_t kVersion = 1;
constexpr char kLiteral = 'L';
constexpr char kData = 'D';
constexpr char kNested = 'N';
constexpr char kTensor = 'T';

void Put(std::string& state, uint64_t number, size_t size) {
  state.append(reinterpret_cast<const char*>(&number), size);
}

void PutNode(std::string& state, const Array& array) {
  if (!array.type().is_leaf()) {
    const bool tensor = array.type().is_tensor();
    if (tensor) CheckStorage(array);
    state += tensor ? kTensor : kNested;
    Put(state, tensor ? array.shape.size() : array.size(), 4);
    for (const int64_t size : array.shape) Put(state, size, 4);
    for (const ArrayRef& entry : array.entries) PutNode(state, *entry);
    return;
  }
  const Var& var = array.value.var();
  const size_t size = SizeOf(var.type());
  const bool literal = var.is_literal() || array.type().is_number();
  state += literal ? kLiteral : kData;
  Put(state, var.width(), 4);
  if (literal) return Put(state, ReadElement(var, 0), size);
  const size_t start = state.size();
  state.resize(start + var.width() * size);
  runtime::Download(var, state.data() + start);
}

class Reader {
 public:
  Reader(const ArrayType& type, absl::string_view state) : type_(type), rest_(state) {}

  ArrayRef Run() {
    if (Take(kMagic.size()) != kMagic) Refuse("it is not the state of an array");
    const uint64_t version = Number(2);
    if (version > kVersion) {
      Refuse(absl::StrCat("it has format version ", version, ", and this tracejit reads up to ",
                          kVersion, ". Upgrade tracejit"));
    }
    Expect(version != 0);
    if (Number(1) != static_cast<uint64_t>(type_.element())) Refuse("it has other elements");
    ArrayRef array = Node(type_);
    Expect(rest_.empty());
    return array;
  }

 private:
  [[noreturn]] void Refuse(absl::string_view cause) const {
    Fail(ErrorKind::kValue, "tracejit: cannot restore a ", type_.FullName(),
         " from this state: ", cause, ".");
  }
  void Expect(bool condition) const {
    if (!condition) Refuse("it is damaged, or belongs to another type");
  }

  absl::string_view Take(size_t size) {
    if (size > rest_.size()) {
      Refuse(absl::StrCat("it is truncated, by at least ", size - rest_.size(), " bytes"));
    }
    const absl::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return bytes;
  }
  uint64_t Number(size_t size) {
    uint64_t number = 0;
    std::memcpy(&number, Take(size).data(), size);
    return number;
  }

  ArrayRef Node(const ArrayType& type) {
    const char tag = Take(1)[0];
    const auto count = static_cast<uint32_t>(Number(4));
    if (type.is_leaf()) return Leaf(type, tag, count);
    if (type.is_nested()) {
      Expect(tag == kNested && (type.dims()[0] == kDynamic || type.dims()[0] == int64_t{count}));
      Entries entries;
      for (uint32_t i = 0; i < count; ++i) entries.push_back(Node(type.child()));
      return MakeNested(type, std::move(entries));
    }
    Expect(tag == kTensor && count <= kMaxRank);
    Shape shape;
    for (uint32_t i = 0; i < count; ++i) shape.push_back(static_cast<int64_t>(Number(4)));
    ArrayRef storage = Node(type.child());
    Expect(storage->value.width() == ElementCount(shape));
    return MakeTensor(type, std::move(shape), std::move(storage));
  }

  ArrayRef Leaf(const ArrayType& type, char tag, uint32_t width) {
    Expect((tag == kLiteral || tag == kData) && width <= kMaxWidth);
    Expect(type.is_flat() || (tag == kLiteral && width == 1));
    const Type element = type.element();
    const absl::string_view bytes = Take(SizeOf(element) * (tag == kLiteral ? 1 : width));
    Expect(element != Type::kBool ||
           bytes.find_first_not_of(absl::string_view("\0\1", 2)) == bytes.npos);
    if (tag == kData && width != 0) {
      return MakeLeaf(type, runtime::Upload(type.backend(), element, width,
                                            static_cast<const void*>(bytes.data())));
    }
    Bits bits = 0;
    std::memcpy(&bits, bytes.data(), bytes.size());
    return MakeLeaf(type, trace::Literal(type.backend(), element, bits, width));
  }

  const ArrayType& type_;
  absl::string_view rest_;
};

}  // namespace

std::string Serialize(const Array& array) {
  // A copy, which no other thread can change while this one waits for a kernel.
  const ArrayRef copy = Copy(array);
  Evaluate(*copy);
  std::string state(kMagic);
  Put(state, kVersion, 2);
  Put(state, static_cast<uint64_t>(copy->type().element()), 1);
  PutNode(state, *copy);
  return state;
}

ArrayRef Deserialize(const ArrayType& type, absl::string_view state) {
  return Reader(type, state).Run();
}

}  // namespace tracejit::array
