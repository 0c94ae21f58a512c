// Connects the runtime to the interpreter: its lock, its warnings and Ctrl-C.

#ifndef PYTHON_EXT_RUNTIME_HOST_H_
#define PYTHON_EXT_RUNTIME_HOST_H_

#include "python/ext/object.h"

namespace tracejit::python {

void ConnectHost();

// Python looks at signals between bytecodes only, so Ctrl-C could not end a kernel that loops for
// ever. This puts a handler before Python's default one, and leaves any other alone. Notebooks set
// the default again for each cell, so it is also called whenever a loop is traced.
void WatchInterrupts();

}  // namespace tracejit::python

#endif  // PYTHON_EXT_RUNTIME_HOST_H_
