// Connects the runtime to the interpreter: its lock, its warnings and Ctrl-C.

#ifndef PYTHON_EXT_RUNTIME_HOST_H_
#define PYTHON_EXT_RUNTIME_HOST_H_

#include "python/ext/object.h"

namespace tracejit::python {

void ConnectHost();

}  // namespace tracejit::python

#endif  // PYTHON_EXT_RUNTIME_HOST_H_
