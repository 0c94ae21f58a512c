// How `tracejit._core`, which has no other code than loader.cc, starts the bindings in
// libtracejit.so. They lie there, with the rest, so that no call or thread-local variable of theirs
// crosses between shared objects.

#ifndef PYTHON_EXT_LOADER_H_
#define PYTHON_EXT_LOADER_H_

#include <Python.h>

// Gives what PyInit__core does. Gives null, and in `fault` the reason, if the library is not that
// of `interface`, or cannot reach Python.
extern "C" [[gnu::visibility("default")]] PyObject* tracejit_start_bindings(const char* interface,
                                                                            const char** fault);

#endif  // PYTHON_EXT_LOADER_H_
