// Checks the rules of ir/registry/node.h and ir/function/function.h.

#ifndef IR_FUNCTION_VERIFY_H_
#define IR_FUNCTION_VERIFY_H_

#include "ir/base/op.h"
#include "ir/function/program.h"

namespace tracejit {

// Throws an internal error unless `program` is a well-formed graph or function, as `stage` says.
void Verify(const Program& program, Stage stage);

}  // namespace tracejit

#endif  // IR_FUNCTION_VERIFY_H_
