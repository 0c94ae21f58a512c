// Finds out which extension module has called into Python, which no Python frame shows.

#ifndef PYTHON_EXT_INTEROP_CALLER_H_
#define PYTHON_EXT_INTEROP_CALLER_H_

#include <string>

namespace tracejit::python {

// The file name of the nearest binary on the stack that is neither this one nor the interpreter's.
// It is empty if there is none nearby.
std::string NativeCaller();

}  // namespace tracejit::python

#endif  // PYTHON_EXT_INTEROP_CALLER_H_
