// Reductions, scans and their blockwise forms.

#ifndef PYTHON_EXT_TENSOR_REDUCTIONS_H_
#define PYTHON_EXT_TENSOR_REDUCTIONS_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "array/tensor/scan.h"
#include "ir/base/op.h"
#include "python/ext/object.h"

namespace tracejit::python {

// Defines sum, dot, norm and the others that programs apply to small vectors.
void BindReductions(PyObject* module);

// bind.cc documents these.
Object Scan(absl::string_view call, PyObject* value, PyObject* axis,
            const array::PrefixOptions& options);
Object BlockScan(absl::string_view call, PyObject* tree, int64_t block_size,
                 const array::PrefixOptions& options);
Object BlockReduce(absl::string_view call, ReduceOp op, PyObject* tree, int64_t block_size,
                   PyObject* mode);
Object Compress(PyObject* object);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TENSOR_REDUCTIONS_H_
