#include "python/ext/frames.h"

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
};

// What a thread leaves open is leaked: by then the scopes' own thread-local state may be gone.
thread_local constinit OpenScope* top = nullptr;
constinit int64_t frame_count = 0;

void Pop() {
  const std::unique_ptr<OpenScope> closed(top);
  top = closed->below;
}

// Closes the frames above `frame` and returns true, if it is open on this thread.
bool Uncover(PyObject* frame) {
  const int64_t number = AsInt(frame);
  const OpenScope* scope = top;
  while (scope != nullptr && scope->number != number) scope = scope->below;
  if (scope == nullptr) return false;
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

void CloseFrame(PyObject* frame) {
  if (Uncover(frame)) Pop();
}

}  // namespace tracejit::python
