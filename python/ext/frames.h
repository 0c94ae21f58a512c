// C++ scopes that Python code opens and closes, kept in order on a stack for each thread.
//
// The libraries' scopes must end in reverse order on their own thread. Python cannot promise that,
// since a generator may be dropped at any time, so it gets a number and never the object.

#ifndef PYTHON_EXT_FRAMES_H_
#define PYTHON_EXT_FRAMES_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "python/ext/object.h"

namespace tracejit::python {

namespace internal {
Object PushFrame(std::shared_ptr<void> object, const void* tag);
std::shared_ptr<void> FindFrame(PyObject* frame, const void* tag);
template <typename T>
inline constexpr char kFrameTag = 0;
}  // namespace internal

// Makes a T on top of this thread's stack, and returns its number.
template <typename T, typename... Args>
Object OpenFrame(Args&&... args) {
  return internal::PushFrame(std::make_shared<T>(std::forward<Args>(args)...),
                             &internal::kFrameTag<T>);
}

// The object of a frame, after closing any frames above it. Throws unless it is an open T.
template <typename T>
std::shared_ptr<T> Frame(PyObject* frame) {
  return std::static_pointer_cast<T>(internal::FindFrame(frame, &internal::kFrameTag<T>));
}

// Also closes the frames above, and ignores one that is not open here.
void CloseFrame(PyObject* frame);

// For C++ code that has scopes of its own open while it calls Python. The frames from before it
// stay open while it lives, and those that are opened after it end with it at the latest.
class FrameBarrier {
 public:
  FrameBarrier();
  FrameBarrier(const FrameBarrier&) = delete;
  FrameBarrier& operator=(const FrameBarrier&) = delete;
  ~FrameBarrier();

 private:
  int64_t outer_;
};

}  // namespace tracejit::python

#endif  // PYTHON_EXT_FRAMES_H_
