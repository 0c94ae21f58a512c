// One call from another library into traced code, and its derivatives, which are calls too.

#ifndef INTEROP_CALL_CALL_H_
#define INTEROP_CALL_CALL_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ad/sweep/gradient.h"
#include "interop/dlpack/export.h"
#include "interop/dlpack/import.h"
#include "interop/dlpack/loan.h"
#include "interop/dlpack/tensor.h"
#include "ir/base/ref.h"
#include "ir/registry/var.h"

namespace tracejit::interop {

// A call runs with its own flags, outside of the loops, branches and suspensions that are open on
// the thread. Once finished it is immutable, and any threads may derive from it at once.
class Call {
 public:
  struct Input {
    Imported imported;
    bool watched = false;  // Whether derivatives with respect to it may be asked for.
  };
  using Callee = absl::FunctionRef<std::vector<Tensor>(absl::Span<const Tensor>)>;

  // Traces `function`, and evaluates nothing. To the call, whatever else it uses is a constant.
  Call(uint32_t flags, std::vector<Input> inputs, Callee function);

  // kBackward takes a seed for each output, and its outputs are the cotangents of the watched
  // inputs. kForward takes one for each input, and gives the tangents of the outputs that are
  // floats. A missing seed is zero.
  //
  // If `differentiable`, the result can be derived from in turn: its inputs are this call's and
  // then the seeds that are there, which are watched. Otherwise it keeps nothing of this call.
  Call Derive(ad::Mode mode, std::vector<std::optional<Imported>> seeds, bool differentiable) const;

  // Computes the outputs of all `calls` in shared launches, and returns them one call after
  // another. From then on, even if it throws, only the tapes of these calls and of their
  // derivatives read the inputs' foreign memory. A call without watched inputs keeps nothing.
  // It warns if an export that shows that memory is still there.
  static std::vector<Exported> Finish(absl::Span<Call* const> calls);

  struct Members {
    Var placeholder;
    Imported imported;  // It has the axes of the batch first.
  };
  // Finish, for a call that was traced on placeholders and stands for each member of a batch. The
  // outputs have the axes `batch` first. Its derivatives depend on the same placeholders.
  std::vector<Exported> FinishBatch(const array::Shape& batch, std::vector<Members> inputs);

  absl::Span<const Tensor> outputs() const { return outputs_; }

  Call(Call&&) = default;
  Call& operator=(Call&&) = delete;
  ~Call();

 private:
  explicit Call(uint32_t flags);

  Tensor Borrow(Imported imported, bool watched);
  void Forget();
  void SettleLoans();

  uint32_t flags_;
  uint64_t first_tape_id_;
  bool is_member_ = false;  // Another call has its outputs for the whole batch.
  bool is_nested_ = false;  // An input was on the tape already.
  std::vector<Tensor> inputs_;
  std::vector<size_t> watched_;  // Positions in `inputs_`.
  std::vector<Tensor> outputs_;
  std::vector<Var> loans_;
  std::vector<Ref<BorrowedBuffer>> lent_buffers_;  // Until the call is finished.
};

}  // namespace tracejit::interop

#endif  // INTEROP_CALL_CALL_H_
