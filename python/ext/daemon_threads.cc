// At exit, Python before 3.14 ends a daemon thread that asks for the GIL by unwinding its stack.
// Our destructors would then use Python without the GIL, and the system's unwinder would meet the
// private one that is linked in here, which aborts. So the thread stops for good at the first of
// our frames, as it does in later versions of Python.
//
// The linker puts this routine in the place of the one that every unwinder calls for a C++ frame.

#include <Python.h>
#include <unistd.h>
#include <unwind.h>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

_Unwind_Reason_Code __real___gxx_personality_v0(int version, _Unwind_Action actions,
                                                _Unwind_Exception_Class kind,
                                                _Unwind_Exception* exception,
                                                _Unwind_Context* context);

_Unwind_Reason_Code __wrap___gxx_personality_v0(int version, _Unwind_Action actions,
                                                _Unwind_Exception_Class kind,
                                                _Unwind_Exception* exception,
                                                _Unwind_Context* context) {
  if ((actions & _UA_FORCE_UNWIND) != 0 && &Py_IsInitialized != nullptr &&
      Py_IsInitialized() == 0) {
    for (;;) pause();
  }
  return __real___gxx_personality_v0(version, actions, kind, exception, context);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
