// For code that the tape calls, which may run on any thread.

#ifndef PYTHON_EXT_GIL_H_
#define PYTHON_EXT_GIL_H_

#include "python/ext/object.h"

namespace tracejit::python {

class HoldGil {
 public:
  HoldGil() = default;
  HoldGil(const HoldGil&) = delete;
  HoldGil& operator=(const HoldGil&) = delete;
  ~HoldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = PyGILState_Ensure();
};

// Needs neither the GIL nor an interpreter that is still running.
inline void DropAnywhere(Object& object) {
  PyObject* reference = object.release();
  if (Py_IsInitialized() == 0) return;
  const HoldGil gil;
  Py_DECREF(reference);
}

}  // namespace tracejit::python

#endif  // PYTHON_EXT_GIL_H_
