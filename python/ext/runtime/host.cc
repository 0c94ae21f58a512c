#include "python/ext/runtime/host.h"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <string>

#include "backends/runtime/host.h"
#include "ir/base/log.h"
#include "python/ext/gil.h"

namespace tracejit::python {
namespace {

using InterruptFlag = std::atomic<uint8_t>;

// The main thread's flag while it is outside Python, and otherwise null.
constinit std::atomic<InterruptFlag*> blocked_main_thread = nullptr;
pthread_t main_thread = 0;
void (*python_signal_handler)(int) = nullptr;
PyObject* get_signal = nullptr;
PyObject* default_int_handler = nullptr;

bool IsMainThread() { return pthread_equal(pthread_self(), main_thread) != 0; }

void* ReleaseGil() {
  if (PyGILState_Check() == 0) return nullptr;
  if (IsMainThread()) {
    // Python has dealt with a signal that came too late for the previous launch.
    runtime::InterruptFlag().store(0, std::memory_order_relaxed);
    blocked_main_thread.store(&runtime::InterruptFlag(), std::memory_order_release);
  }
  return PyEval_SaveThread();
}

void AcquireGil(void* state) {
  if (state == nullptr) return;
  if (IsMainThread()) blocked_main_thread.store(nullptr, std::memory_order_release);
  PyEval_RestoreThread(static_cast<PyThreadState*>(state));
}

void OnInterrupt(int signal) {
  if (InterruptFlag* flag = blocked_main_thread.load(std::memory_order_acquire)) flag->store(1);
  python_signal_handler(signal);
}

// Python looks at signals between bytecodes only, so Ctrl-C could not end a kernel that loops for
// ever. This puts a handler before Python's default one, and leaves any other alone. Every call of
// signal.signal() removes it, and a notebook makes one for each cell.
void WatchInterrupts() {
  struct sigaction action = {};
  if (!IsMainThread() || sigaction(SIGINT, nullptr, &action) != 0 ||
      action.sa_handler == OnInterrupt || (action.sa_flags & SA_SIGINFO) != 0 ||
      action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN || Py_IsInitialized() == 0) {
    return;
  }
  const HoldGil gil;
  if (Call(get_signal, {NewInt(SIGINT).get()}).get() != default_int_handler) return;
  python_signal_handler = action.sa_handler;
  action.sa_handler = OnInterrupt;
  sigaction(SIGINT, &action, nullptr);
  // One that came earlier in this evaluation. Asking takes it from Python, and this gives it back.
  if (PyOS_InterruptOccurred() != 0) OnInterrupt(SIGINT);
}

void ShowProgress(const std::string& text) {
  const HoldGil gil;
  PyObject* stream = PySys_GetObject("stderr");
  if (stream == nullptr || stream == Py_None) return;
  // Python code that runs here may be the first to see Ctrl-C.
  Call(GetAttr(stream, "write").get(), {NewString(text).get()});
  Call(GetAttr(stream, "flush").get());
}

// Returns false if it leaves an exception pending, as a warning that is filtered to an error does.
bool Show(LogLevel level, const std::string& message) {
  if (level == LogLevel::kWarn) return PyErr_WarnEx(PyExc_RuntimeWarning, message.c_str(), 1) == 0;
  if (level == LogLevel::kError) {
    PySys_FormatStderr("%s\n", message.c_str());
  } else {
    PySys_FormatStdout("%s\n", message.c_str());
  }
  return true;
}

void LogToPython(LogLevel level, const std::string& message) {
  if (Py_IsInitialized() == 0) {
    std::fprintf(stderr, "%s\n", message.c_str());
  } else if (PyGILState_Check() != 0) {
    if (!Show(level, message)) ThrowPending();
  } else {
    const PyGILState_STATE state = PyGILState_Ensure();
    if (!Show(level, message)) PyErr_WriteUnraisable(nullptr);
    PyGILState_Release(state);
  }
}

}  // namespace

void ConnectHost() {
  get_signal = Import("_signal", "getsignal").release();
  default_int_handler = Import("_signal", "default_int_handler").release();
  const Object main = Call(Import("threading", "main_thread").get());
  main_thread = AsInt(GetAttr(main.get(), "ident").get());
  pthread_atfork(nullptr, nullptr, [] {
    main_thread = pthread_self();
    blocked_main_thread.store(nullptr);
  });
  runtime::SetBlockingHooks({.enter = ReleaseGil,
                             .leave = AcquireGil,
                             .watch_interrupts = WatchInterrupts,
                             .show_progress = ShowProgress});
  SetLogSink(LogToPython);
}

}  // namespace tracejit::python
