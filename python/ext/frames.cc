#include "python/ext/frames.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "ir/base/error.h"

namespace tracejit::python {
namespace {

struct OpenScope {
  int64_t number;
  const void* tag;
  std::shared_ptr<void> object;
  OpenScope* below;
  bool is_abandoned = false;  // It was closed from behind a barrier.
};

// What a thread leaves open is leaked: by then the scopes' own thread-local state may be gone.
thread_local constinit OpenScope* top = nullptr;
thread_local constinit int64_t barrier = -1;  // The newest frame that is out of reach.
constinit int64_t frame_count = 0;

void Pop() {
  const std::unique_ptr<OpenScope> closed(top);
  top = closed->below;
}

// Closes the frames above `frame` and returns true, if it is open on this thread.
bool Uncover(PyObject* frame) {
  const int64_t number = AsInt(frame);
  OpenScope* scope = top;
  while (scope != nullptr && scope->number != number) scope = scope->below;
  if (scope == nullptr) return false;
  if (number <= barrier) {
    scope->is_abandoned = true;
    return false;
  }
  while (top != nullptr && top->number > number) Pop();
  return top != nullptr && top->number == number;
}

}  // namespace

Object internal::PushFrame(std::shared_ptr<void> object, const void* tag) {
  Object number = NewInt(++frame_count);
  top = new OpenScope{frame_count, tag, std::move(object), top};
  return number;
}

std::shared_ptr<void> internal::FindFrame(PyObject* frame, const void* tag) {
  if (!Uncover(frame) || top->tag != tag) {
    Fail(ErrorKind::kRuntime,
         "tracejit: a loop, branch or gradient scope is ended on another thread, or after the one "
         "around it. Do not yield or await inside it.");
  }
  return top->object;
}

FrameBarrier::FrameBarrier() : outer_(std::exchange(barrier, frame_count)) {}

FrameBarrier::~FrameBarrier() {
  int64_t oldest = std::exchange(barrier, outer_) + 1;
  for (const OpenScope* scope = top; scope != nullptr && scope->number > outer_;
       scope = scope->below) {
    if (scope->is_abandoned) oldest = std::min(oldest, scope->number);
  }
  while (top != nullptr && top->number >= oldest) Pop();
}

void CloseFrame(PyObject* frame) {
  if (Uncover(frame)) Pop();
}

}  // namespace tracejit::python
