// Derivatives as PyTrees, and as the flat lists that ad/ works on.

#ifndef PYTHON_EXT_AUTODIFF_SEEDS_H_
#define PYTHON_EXT_AUTODIFF_SEEDS_H_

#include <vector>

#include "absl/strings/string_view.h"
#include "ad/tape/value.h"
#include "python/ext/object.h"

namespace tracejit::python {

// The values of the slots in `tree` that can have a derivative.
std::vector<ad::Value> DifferentiableValues(absl::string_view call, PyObject* tree);

// One seed for each of those, from a tree of the same structure. None stands for zeros.
std::vector<ad::Value> SeedsFor(absl::string_view call, PyObject* tree, PyObject* seeds);

// A tree like `like` that holds `derivatives`, and zeros where there can be none.
Object ArrangeDerivatives(absl::string_view call, PyObject* like,
                          const std::vector<ad::Value>& derivatives);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_AUTODIFF_SEEDS_H_
