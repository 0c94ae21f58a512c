// All of tracejit's C++ interface, but for <tracejit/pybind11.h>.

#ifndef TRACEJIT_TRACEJIT_H_
#define TRACEJIT_TRACEJIT_H_

#include <tracejit/algebra.h>
#include <tracejit/array.h>
#include <tracejit/autodiff.h>
#include <tracejit/control.h>
#include <tracejit/create.h>
#include <tracejit/error.h>
#include <tracejit/jit_array.h>
#include <tracejit/math.h>
#include <tracejit/memory.h>
#include <tracejit/mesh.h>
#include <tracejit/operators.h>
#include <tracejit/pointers.h>
#include <tracejit/random.h>
#include <tracejit/reduce.h>
#include <tracejit/runtime.h>
#include <tracejit/tensor.h>
#include <tracejit/texture.h>
#include <tracejit/traits.h>
#include <tracejit/tree.h>
#include <tracejit/types.h>
#include <tracejit/version.h>

#endif  // TRACEJIT_TRACEJIT_H_
