// A loan is a node whose buffer belongs to another library, which may overwrite it later.

#ifndef INTEROP_DLPACK_LOAN_H_
#define INTEROP_DLPACK_LOAN_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "ir/base/buffer.h"
#include "ir/base/ref.h"
#include "ir/registry/var.h"

namespace tracejit::interop {

class BorrowedBuffer : public Buffer {
 public:
  BorrowedBuffer(void* data, size_t size) : Buffer(data, size, Origin::kBorrowed) {}

  // Whether it is lent for one call, after which its owner is free to overwrite it.
  bool is_temporary = false;
  // How many results of ViewOf show it.
  std::atomic<int> views = 0;
};

// Marks `loan`, which nothing else knows yet, as lent for one call, and returns its buffer.
Ref<BorrowedBuffer> MakeTemporary(const Var& loan);

// The buffer of `var`, for a view that may outlive any call: a temporary loan is ended first.
Ref<Buffer> LastingBufferOf(const Var& var);
// The present memory of `var`, even if that is a temporary loan.
Ref<Buffer> ViewOf(const Var& var);

// Gives `loan` a copy of its contents, so that no value reads the foreign memory any more.
void EndLoan(const Var& loan);

// Ends each of `loans` that can be read other than through `holders` and their tape. The spans must
// be the caller's own handles and not copies: any handle that they do not account for, even one in
// a derivative rule, counts as a reader. The tape before `first_tape_id` is older than the loans.
void EndEscapedLoans(absl::Span<const Var> loans, absl::Span<const ad::Value* const> holders,
                     uint64_t first_tape_id);

}  // namespace tracejit::interop

#endif  // INTEROP_DLPACK_LOAN_H_
