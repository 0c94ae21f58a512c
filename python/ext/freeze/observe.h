// Finds out which Python code a call runs, and which attributes anything looks up meanwhile.

#ifndef PYTHON_EXT_FREEZE_OBSERVE_H_
#define PYTHON_EXT_FREEZE_OBSERVE_H_

#include <cstdint>

#include "python/ext/object.h"

namespace tracejit::python {

// Calls `function`, and returns two lists:
//  - (code, globals) for each code object that this thread ran;
//  - (owner, name, globals) for each attribute that any thread looked up in an instance of exactly
//    one of `classes`, whether it exists or not. The owner is that instance if it is a class, a
//    module or a function, and otherwise its class. The globals are those of the running code, or
//    None. A use of all attributes at once shows as "__dict__".
// A lookup that the interpreter has cached for a class or module is not listed, but its name is
// among those of code that ran. The process may have only one such call under way.
Object ObserveCall(PyObject* function, PyObject* classes);

// A number that differs for each such call while this thread is inside it, and is otherwise zero.
uint64_t ObservationNumber();

}  // namespace tracejit::python

#endif  // PYTHON_EXT_FREEZE_OBSERVE_H_
