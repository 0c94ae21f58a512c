#include "capi/callbacks.h"

#include "capi/releases.h"
#include "capi/table.h"

namespace tracejit::capi {

Reply Invoke(const Callback& callback, Owned arguments) {
  Reply reply;
  if (Error* error = callback.call(callback.context, &arguments.value(), &reply)) {
    throw ForeignException(ForeignException::Handle(error));
  }
  return reply;
}

void DefineCallbacks() {
  Define("reply", [](Call, Reply* reply, const Arrays& first, const Arrays& second) {
    *reply = {first, second};
  });
  // If it fails, the callback is still the caller's.
  Define("keep_callback", [](Call, const Callback& callback) -> std::unique_ptr<Object> {
    struct Owner : Callback {
      explicit Owner(const Callback& given) : Callback(given) {}
      Owner(const Owner&) = delete;
      Owner& operator=(const Owner&) = delete;
      ~Owner() {
        const ReleaseWatch accepting;  // The tape may drop it in the middle of any statement.
        destroy(context);
      }
    };
    auto kept = std::make_unique<KeptCallback>();
    kept->callback = std::make_shared<const Owner>(callback);
    return kept;
  });
}

}  // namespace tracejit::capi
