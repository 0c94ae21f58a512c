// What <tracejit/pybind11.h> asks of the library, for the modules of users.

#ifndef PYTHON_EXT_FOREIGN_MODULES_H_
#define PYTHON_EXT_FOREIGN_MODULES_H_

namespace tracejit::python {

void DefineConversions();

}  // namespace tracejit::python

#endif  // PYTHON_EXT_FOREIGN_MODULES_H_
