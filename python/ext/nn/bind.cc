#include "python/ext/nn/bind.h"

#include <optional>
#include <utility>
#include <vector>

#include "array/nn/hash_encoding.h"
#include "array/nn/matrix_view.h"
#include "ir/base/error.h"
#include "python/ext/casters.h"
#include "python/ext/coerce.h"

namespace tracejit::python {
namespace {

using ad::Value;
using array::Array;
using array::ArrayRef;
using array::ArrayType;
using array::HashEncoding;
using array::MatrixView;

int64_t IntAttribute(PyObject* object, const char* name) {
  return AsInt(GetAttr(object, name).get());
}

// From a tracejit.nn.MatrixView.
MatrixView ToView(PyObject* view) {
  const array::Shape shape = ToShape("tracejit.nn", GetAttr(view, "shape").get());
  const Object buffer = GetAttr(view, "buffer");
  if (shape.size() != 2 || !IsArray(buffer.get())) {
    Fail(ErrorKind::kRuntime,
         "tracejit: the view has no matrix. Get one from nn.view() or nn.pack().");
  }
  return {ArrayRef(&Unwrap(buffer.get())),
          IntAttribute(view, "offset"),
          shape[0],
          shape[1],
          IntAttribute(view, "stride"),
          AsBool(GetAttr(view, "transpose").get())};
}

ArrayRef MatVec(PyObject* matrix, const Array& x, PyObject* bias) {
  std::optional<MatrixView> column;
  if (bias != Py_None) column = ToView(bias);
  return array::MatVec(ToView(matrix), x, column ? &*column : nullptr);
}

ArrayRef Pack(PyObject* views) {
  std::vector<MatrixView> matrices;
  for (const Object& view : Items(views)) matrices.push_back(ToView(view.get()));
  return array::Pack(matrices);
}

// From the named tuple `tracejit.hashgrid._Grid`.
HashEncoding ToEncoding(PyObject* grid) {
  const auto number = [&](const char* name) { return AsDouble(GetAttr(grid, name).get()); };
  const auto flag = [&](const char* name) { return AsBool(GetAttr(grid, name).get()); };
  return HashEncoding(
      {.lattice = flag("simplices") ? array::Lattice::kSimplices : array::Lattice::kCubes,
       .dimension = IntAttribute(grid, "dimension"),
       .levels = IntAttribute(grid, "levels"),
       .features = IntAttribute(grid, "features"),
       .table_size = IntAttribute(grid, "table_size"),
       .base_resolution = number("base_resolution"),
       .growth = number("growth"),
       .aligns_corners = flag("aligns_corners"),
       .smoothing = number("smoothing")});
}

std::vector<Value> ValuesOf(const Array& vector) {
  std::vector<Value> values;
  array::ForEachLeaf(vector, [&](const Array& leaf) { values.push_back(leaf.value); });
  return values;
}

ArrayRef VectorOf(const ArrayType& flat, absl::Span<const Value> values) {
  return array::Generate(flat.WithShape(array::Kind::kVector, {array::kDynamic}), values.size(),
                         [&](size_t i) { return array::MakeLeaf(flat, values[i]); });
}

ArrayRef Index(PyObject* grid, const Array& vertex, int64_t level, PyObject* hasher) {
  const HashEncoding encoding = ToEncoding(grid);
  const ArrayType& type = vertex.type().flat();
  const std::vector<Value> axes = ValuesOf(vertex);
  const Value hash =
      encoding.IsDense(level)
          ? Value()
          : CoerceValue(type, Call(hasher, {Wrap(VectorOf(type, axes)).get()}).get());
  return array::MakeLeaf(type, encoding.Index(axes, level, hash));
}

ArrayRef Encode(PyObject* grid, Array& table, const Array& position, PyObject* active,
                PyObject* indexer) {
  const ArrayType& stored = table.type();
  if (!stored.is_flat() || !stored.is_jit() || !IsFloat(stored.element())) {
    Fail(ErrorKind::kType, "tracejit: the parameters must be a flat array of floats, not a ",
         stored.FullName(), ".");
  }
  const ArrayType& type = stored.WithBackend(
      stored.backend(), stored.differentiable() || position.type().differentiable());
  HashEncoding::Indexer callback;
  if (indexer != Py_None) {
    callback = [&](HashEncoding::Vertex vertex, int64_t level) {
      const ArrayType& index = type.WithElement(Type::kUInt32);
      const Object key = Wrap(VectorOf(index, vertex));
      return CoerceValue(index, Call(indexer, {key.get(), NewInt(level).get()}).get());
    };
  }
  const Var mask = CoerceValue(type.mask(), active).var();
  return VectorOf(type, ToEncoding(grid).Encode(table, ValuesOf(position), mask, callback));
}

}  // namespace

void BindNetworks(PyObject* handle) {
  py::module_ module = AsModule(handle);
  module.def("view_matvec", &MatVec, "Returns a view times a dynamic vector, plus a view or None.");
  module.def("view_pack", &Pack, "Returns a flat array with the rows of all views.");
  module.def(
      "view_tensor", [](PyObject* view) { return array::ToTensor(ToView(view)); },
      "Returns the matrix of a view as a tensor.");
  module.def(
      "as_subclass", [](PyObject* cls, const ArrayRef& array) { return WrapLike(cls, array); },
      "Returns an instance of a subclass that shares the slots of an array.");
  module.def(
      "grid_offsets", [](PyObject* grid) { return ToEncoding(grid).LevelOffsets(); },
      "Returns the first vertex of each level of a hash encoding, and the count of all.");
  module.def(
      "grid_hash",
      [](PyObject* grid, const Array& vertex) {
        return array::MakeLeaf(vertex.type().flat(), ToEncoding(grid).Hash(ValuesOf(vertex)));
      },
      "Returns the hash of a vertex.");
  module.def("grid_index", &Index, "Returns the number of a vertex, by the given hash function.");
  module.def("grid_encode", &Encode,
             "Returns the features at a position. The last argument numbers vertices, or is None.");
}

}  // namespace tracejit::python
