// Calls the program's code, and carries its exceptions through ours.

#ifndef CAPI_CALLBACKS_H_
#define CAPI_CALLBACKS_H_

#include <tracejit/detail/c_api.h>

#include <memory>
#include <stdexcept>
#include <utility>

#include "capi/values.h"

namespace tracejit::capi {

// What a callback threw. It is no tracejit::Error, so nothing on its way takes it for one of ours.
// If it reaches Python, that gets the message.
class ForeignException : public std::runtime_error {
 public:
  struct Destroy {
    void operator()(Error* error) const { error->destroy(error); }
  };
  using Handle = std::unique_ptr<Error, Destroy>;

  explicit ForeignException(Handle error)
      : std::runtime_error(error->message), error_(std::make_shared<Handle>(std::move(error))) {}

  // Null the second time.
  Error* Take() const { return error_->release(); }

 private:
  std::shared_ptr<Handle> error_;
};

struct Reply {
  Arrays first;
  Arrays second;
};

// `arguments` is a list. Throws ForeignException.
Reply Invoke(const Callback& callback, Owned arguments);

// A callback that outlives the call that it was given to.
struct KeptCallback : Object {
  std::shared_ptr<const Callback> callback;
};

void DefineCallbacks();

}  // namespace tracejit::capi

#endif  // CAPI_CALLBACKS_H_
