// What tracejit.profile() needs of the runtime.

#ifndef PYTHON_EXT_RUNTIME_PROFILING_H_
#define PYTHON_EXT_RUNTIME_PROFILING_H_

#include "python/ext/object.h"

namespace tracejit::python {

// Gives a frame (python/ext/frames.h).
Object StartProfile(bool by_line);
// Closes the frame, and gives the fields of `Record` in tracejit/_profiler/record.py.
Object StopProfile(PyObject* frame);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_RUNTIME_PROFILING_H_
