// Moves array contents between the host and the graph. Whatever reads evaluates first, and throws
// ErrorKind::kIndex for contents that depend on an access out of range.

#ifndef BACKENDS_RUNTIME_TRANSFER_H_
#define BACKENDS_RUNTIME_TRANSFER_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "ir/base/buffer.h"
#include "ir/base/ref.h"
#include "ir/base/type.h"
#include "ir/registry/var.h"

namespace tracejit::runtime {

// A new array, whose `width` elements `fill` writes to the host memory that it is given.
Var Upload(BackendId backend, Type type, uint32_t width, absl::FunctionRef<void(void*)> fill);
Var Upload(BackendId backend, Type type, uint32_t width, const void* elements);

void Download(const Var& var, void* elements);
// `index` must be in range.
Bits ReadElement(const Var& var, uint32_t index);

// The buffer of `var`, or a new one for a literal. It stays as it is while the caller holds it,
// and the caller must not write to it unless it is the sole holder.
Ref<Buffer> BufferOf(const Var& var);
// A buffer with the contents of `var` that nothing else refers to.
Ref<Buffer> CopyOf(const Var& var);

// `var` itself, unless it is a literal: then the same value in a form that no kernel builds in.
// Pending values are left for the caller to evaluate.
Var Opaque(const Var& var);

// The same contents on another backend.
Var Migrate(const Var& var, BackendId backend);

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_TRANSFER_H_
