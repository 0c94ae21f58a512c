// Stored gradients and their traversals, on PyTrees. bind.cc documents each function.

#ifndef PYTHON_EXT_AUTODIFF_GRADIENTS_H_
#define PYTHON_EXT_AUTODIFF_GRADIENTS_H_

#include "absl/strings/string_view.h"
#include "ad/sweep/gradient.h"
#include "python/ext/object.h"
#include "python/ext/pytree.h"

namespace tracejit::python {

void SetGradEnabled(absl::string_view call, Leaves trees, bool enabled);
bool GradEnabled(Leaves trees);
bool HasGrad(PyObject* tree);
Object Detach(PyObject* tree, bool preserve_type);
Object ReplaceGrad(PyObject* primal, PyObject* source);
Object OpenRecordingScope(bool resume, Leaves trees);

Object GradOf(PyObject* tree, bool preserve_type);
void SetGrad(PyObject* target, PyObject* source);
void AccumGrad(PyObject* target, PyObject* source);
void ClearGrad(PyObject* tree);
Object PairWithGradient(PyObject* target, PyObject* source);

void Enqueue(PyObject* mode, Leaves trees);
void Traverse(PyObject* mode, PyObject* flags);
void PropagateFrom(absl::string_view call, ad::Mode mode, PyObject* tree, PyObject* flags,
                   bool keep_seeds);
// If `flags` is null, an integer that is the second of two `trees` stands for it.
Object PropagateTo(absl::string_view call, ad::Mode mode, Leaves trees, PyObject* flags);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_AUTODIFF_GRADIENTS_H_
