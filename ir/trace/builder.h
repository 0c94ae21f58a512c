// Records elementwise operations: it checks them, folds them, and numbers their values.
//
// Operands must have one backend, the types that the op table asks for, and one width apart from
// those of width 1. Nothing is promoted here.

#ifndef IR_TRACE_BUILDER_H_
#define IR_TRACE_BUILDER_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ir/base/buffer.h"
#include "ir/base/op.h"
#include "ir/base/ref.h"
#include "ir/base/type.h"
#include "ir/registry/graph.h"
#include "ir/registry/var.h"

namespace tracejit::trace {

// Throws if `width` is above kMaxWidth.
uint32_t CheckedWidth(uint64_t width);

Var Literal(BackendId backend, Type type, Bits bits, Extent width = 1);
// A literal with the type and backend of `like`, and width 1.
Var LiteralLike(const Var& like, double value);
// Zeros with all the dimensions of `like`, which may be a local array.
Var ZerosLike(const Var& like);
// One element that reaches kernels as an argument, so that changing it compiles nothing.
Var Argument(BackendId backend, Type type, Bits bits);
// The UInt32 values 0, 1, ..., width - 1.
Var Lanes(BackendId backend, Extent width);
// `width` as a UInt32 argument, so that one kernel, and one recording, serves arrays of all sizes.
Var WidthArgument(BackendId backend, Extent width);
Var FromBuffer(BackendId backend, Type type, uint32_t width, Ref<Buffer> buffer);

// Any elementwise op but the conversions, or kMerge. Under Flag::kFastMath, CUDA may get an
// approximation or a kFma in its place.
Var Apply(Op op, const Var& a);
Var Apply(Op op, const Var& a, const Var& b);
Var Apply(Op op, const Var& a, const Var& b, const Var& c);
// The same for the copy of a node, which must round as that does whatever the flags are now.
Var ApplyAgain(Op op, uint8_t mode, absl::Span<const Var> operands);
Var Cast(const Var& a, Type type);
Var Bitcast(const Var& a, Type type);
// `a` must have width 1 or `width`.
Var Broadcast(const Var& a, Extent width);

// The value of `a` as a member of `scope`, and the value under any such copies.
Var MoveTo(const Var& a, Scope* scope);
Var Unwrap(const Var& a);

// A new node with the contents of `a`, which is no local array. Whatever is computed from it has it
// among its operands, even if `a` is a literal or is used under another name too.
Var OpaqueCopy(const Var& a);
// The same for the argument of a function, while that is traced.
Var ArgumentCopy(const Var& a);
// Unwrap, for what needs a whole array. It goes through the copies of arguments too, which then
// count as exposed: the trace holds only for these very arguments.
Var Expose(const Var& a);
bool IsExposed(const Var& copy);

// The width that `a` and `b` broadcast to. Throws, naming `call`, if there is none.
uint32_t CommonWidth(absl::string_view call, uint32_t a, uint32_t b);

// Checks the operands of an op named `call` that works lane by lane, and gives its backend, width
// and scope.
NodeSpec LaneSpec(absl::string_view call, absl::Span<const Var* const> operands);

enum class VarState : uint8_t { kLiteral, kPending, kPendingWrite, kEvaluated, kSymbolic };
VarState StateOf(const Var& var);

void SetLabel(const Var& var, std::string label);
std::string LabelOf(const Var& var);

}  // namespace tracejit::trace

#endif  // IR_TRACE_BUILDER_H_
