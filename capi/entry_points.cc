// What libtracejit.so exports to C++ programs. No exception leaves these functions.

#include <cxxabi.h>
#include <dlfcn.h>
#include <tracejit/detail/c_api.h>
#include <tracejit/version.h>

#include <exception>
#include <new>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "ad/function/region.h"
#include "capi/callbacks.h"
#include "capi/releases.h"
#include "capi/subjects.h"
#include "capi/table.h"
#include "capi/values.h"
#include "ir/base/error.h"

namespace tracejit::capi {
namespace {

static_assert(static_cast<int>(ErrorCode::kIndex) == static_cast<int>(ErrorKind::kIndex) &&
              static_cast<int>(ErrorCode::kInternal) == static_cast<int>(ErrorKind::kInternal));

constinit Error no_memory = {ErrorCode::kMemory, "tracejit: out of memory.", nullptr,
                             [](Error*) {}};

struct Message : Error {
  std::string text;
};

Error* MakeError(ErrorCode code, const char* text) noexcept {
  try {
    auto* error = new Message{
        {code, nullptr, nullptr, [](Error* self) { delete static_cast<Message*>(self); }}, text};
    error->message = error->text.c_str();
    return error;
  } catch (const std::bad_alloc&) {
    return &no_memory;
  }
}

// For a catch block. The unwinding that ends a thread passes through.
[[gnu::cold]] Error* CurrentError() {
  try {
    throw;
  } catch (const abi::__forced_unwind&) {
    throw;
  } catch (const ForeignException& exception) {
    Error* error = exception.Take();
    return error != nullptr ? error : MakeError(ErrorCode::kRuntime, exception.what());
  } catch (const tracejit::Error& error) {
    return MakeError(static_cast<ErrorCode>(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return &no_memory;
  } catch (const std::length_error&) {
    return &no_memory;
  } catch (const std::exception& exception) {
    return MakeError(ErrorCode::kRuntime, exception.what());
  } catch (...) {
    return MakeError(ErrorCode::kInternal,
                     "tracejit: internal error, please report it: an unknown exception.");
  }
}

bool DefineAll() {
  DefineAlgebra();
  DefineArrays();
  DefineAutodiff();
  DefineCallbacks();
  DefineControl();
  DefineGeometry();
  DefineMemory();
  DefineRuntime();
  DefineSampling();
  DefineTensors();
  return true;
}

void CheckInterface(absl::string_view interface) {
  if (interface == TRACEJIT_INTERFACE) return;
  Dl_info self = {};
  dladdr(&no_memory, &self);
  FailMismatch(absl::StrCat("they are those of ", interface, ", and ",
                            self.dli_fname != nullptr ? self.dli_fname : "it",
                            " is " TRACEJIT_INTERFACE));
}

}  // namespace

extern "C" {

Error* tracejit_find(const char* interface, const char* name, const Function** function) {
  try {
    CheckInterface(interface);
    [[maybe_unused]] static const bool kIsDefined = DefineAll();
    *function = Find(name);
    if (*function == nullptr) FailMismatch(absl::StrCat("it has no function '", name, "'"));
    return nullptr;
  } catch (...) {
    return CurrentError();
  }
}

Error* tracejit_call(const Function* function, const Value* arguments, size_t count,
                     Value* result) {
  try {
    if (count != function->arity)
      FailMismatch(absl::StrCat(function->call, " has ", function->arity, " parameters"));
    *result = function->body(function->call, arguments).Release();
    return nullptr;
  } catch (...) {
    return CurrentError();
  }
}

Array* tracejit_move(Array** source) noexcept {
  array::Array* array = FromHandle(*source);
  if (array == nullptr) return nullptr;
  const ad::Region* region = ad::Region::Current();
  if (IsUnshared(*array) && (region == nullptr || !region->IsOlder(*array)))
    return std::exchange(*source, nullptr);
  try {
    return ToHandle(Copy(*array));
  } catch (const std::bad_alloc&) {
    return nullptr;  // Its first use throws.
  }
}

void tracejit_release_array(Array* array) noexcept {
  if (array == nullptr) return;
  ReleaseWatch::Note(*FromHandle(array));
  FromHandle(array)->Release();
}

void tracejit_release_value(Value* value) noexcept { Owned::Free(*value); }
}

}  // namespace tracejit::capi
