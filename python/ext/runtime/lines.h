// Numbers the lines of the user's program, for the origins of ir/base/origin.h.

#ifndef PYTHON_EXT_RUNTIME_LINES_H_
#define PYTHON_EXT_RUNTIME_LINES_H_

#include <cstdint>

#include "python/ext/object.h"

namespace tracejit::python {

// The number of the line in the innermost frame outside the package. It is 0 if there is no such
// frame, or if the thread lacks the GIL. A line keeps its number for the life of the process.
uint32_t CurrentLine() noexcept;

// (file, qualified name of the function, line number), or None for 0.
Object DescribeLine(uint32_t number);

// Lets go of the code objects that CurrentLine has seen.
void ForgetCode();

}  // namespace tracejit::python

#endif  // PYTHON_EXT_RUNTIME_LINES_H_
