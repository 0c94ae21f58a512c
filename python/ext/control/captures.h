// Questions about arrays that Python code keeps outside the state of a loop or branch.

#ifndef PYTHON_EXT_CONTROL_CAPTURES_H_
#define PYTHON_EXT_CONTROL_CAPTURES_H_

#include <string>

#include "array/core/array.h"
#include "python/ext/object.h"

namespace tracejit::python {

// Whether two PyTrees have a slot in common.
bool SharesSlots(PyObject* a, PyObject* b);

// Whether `array` has contents that a lane could go on with: it is traced, not empty, and belongs
// to no region that has ended.
bool IsLive(array::Array& array);

// Whether `array` is symbolic. If so, a use after its region will say that it was left in `place`.
bool NoteEscape(array::Array& array, const std::string& place);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_CONTROL_CAPTURES_H_
