// Functions that are traced for one member of a batch. bind.cc documents each of these.
//
// In a batch, a tensor has the members along a further first axis, and any other array has one lane
// for each. `parameters`, `arguments` and `results` are lists of arrays.

#ifndef PYTHON_EXT_AUTODIFF_MEMBERS_H_
#define PYTHON_EXT_AUTODIFF_MEMBERS_H_

#include <cstdint>
#include <utility>

#include "python/ext/object.h"

namespace tracejit::python {

Object MemberParameters(PyObject* arguments);
Object MapMembers(PyObject* parameters, PyObject* results, std::pair<uint64_t, uint64_t> span,
                  uint32_t size, PyObject* arguments);
uint32_t WidestMember(PyObject* parameters, PyObject* results);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_AUTODIFF_MEMBERS_H_
