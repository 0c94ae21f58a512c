#include "python/ext/runtime/host.h"

#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <string>

#include "backends/runtime/host.h"
#include "ir/base/log.h"

namespace tracejit::python {
namespace {

using InterruptFlag = std::atomic<uint8_t>;

// The main thread's flag while it is outside Python, and otherwise null.
constinit std::atomic<InterruptFlag*> blocked_main_thread = nullptr;
thread_local constinit bool is_main_thread = false;
void (*python_signal_handler)(int) = nullptr;

void* ReleaseGil() {
  if (PyGILState_Check() == 0) return nullptr;
  if (is_main_thread) {
    // Python has dealt with a signal that came too late for the previous launch.
    runtime::InterruptFlag().store(0, std::memory_order_relaxed);
    blocked_main_thread.store(&runtime::InterruptFlag(), std::memory_order_release);
  }
  return PyEval_SaveThread();
}

void AcquireGil(void* state) {
  if (state == nullptr) return;
  if (is_main_thread) blocked_main_thread.store(nullptr, std::memory_order_release);
  PyEval_RestoreThread(static_cast<PyThreadState*>(state));
}

void OnInterrupt(int signal) {
  if (InterruptFlag* flag = blocked_main_thread.load(std::memory_order_acquire)) flag->store(1);
  python_signal_handler(signal);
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

void WatchInterrupts() {
  struct sigaction action = {};
  if (sigaction(SIGINT, nullptr, &action) != 0 || (action.sa_flags & SA_SIGINFO) != 0 ||
      action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
      action.sa_handler == OnInterrupt) {
    return;
  }
  const Object handler = Call(Import("_signal", "getsignal").get(), {NewInt(SIGINT).get()});
  if (handler.get() != Import("_signal", "default_int_handler").get()) return;
  const Object main = Call(Import("threading", "main_thread").get());
  is_main_thread = Call(Import("threading", "current_thread").get()).get() == main.get();
  if (!is_main_thread) return;

  python_signal_handler = action.sa_handler;
  action.sa_handler = OnInterrupt;
  sigaction(SIGINT, &action, nullptr);
}

void ConnectHost() {
  runtime::SetBlockingHooks({.enter = ReleaseGil, .leave = AcquireGil});
  SetLogSink(LogToPython);
  WatchInterrupts();
}

}  // namespace tracejit::python
