// Turns the pending graph under some roots into a Program, and puts the results back.

#ifndef IR_SCHEDULE_CAPTURE_H_
#define IR_SCHEDULE_CAPTURE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ir/base/buffer.h"
#include "ir/base/ref.h"
#include "ir/function/procedure.h"
#include "ir/function/program.h"
#include "ir/registry/graph.h"
#include "ir/registry/var.h"

namespace tracejit::schedule {

struct Output {
  StepId step = kNoStep;
  Ref<Buffer> buffer;
};

// From Begin to End the captured nodes are this thread's to evaluate, so that an effect runs once.
// An object can be used again, which saves its allocations.
//
// Besides the roots, a capture stores what must not be computed twice and is still in use: results
// of scatters, reductions and loops, and values that an earlier evaluation computed as well.
class Capture {
 public:
  enum class Status : uint8_t {
    kBegun,
    kNothingToDo,
    kBusy,  // Another thread is evaluating a part. Call WaitForOthers, and try again.
  };

  // Takes those of `roots` that are on `backend`. They must not depend on loop parameters.
  // A piece of a longer graph stores nothing for being computed twice. What it leaves pending gets
  // a depth of zero, to say that it is a short way from stored values.
  Status Begin(BackendId backend, absl::Span<const Var> roots, bool is_piece = false);
  // Returns early once `interrupt` is non-zero.
  void WaitForOthers(const std::atomic<uint8_t>& interrupt) const;
  // Turns the nodes of `outputs`, which are in the order of their steps, into data.
  void End(absl::Span<Output> outputs) noexcept;

  // For a forked child, which has lost the threads that were evaluating. Their nodes become pending
  // again, and `on_torn` gets the buffers that they may have been overwriting.
  static void AbandonAll(void (*on_torn)(Buffer& buffer));

  // For a new object, in place of Begin. The steps are the nodes under `results` that are inside.
  // The others are appended to `parameters`, which has the placeholders of the states at first.
  Procedure TakeProcedure(const Var& number, absl::Span<const Var> results,
                          const absl::flat_hash_map<const Node*, Node*>& definitions,
                          absl::FunctionRef<bool(const Node&)> is_inside,
                          std::vector<Var>& parameters) &&;

  const Program& program() const { return program_; }
  const Bindings& bindings() const { return bindings_; }
  // The id of the node that a step stands for.
  uint64_t id_of(StepId step) const { return facts_[step].node->id; }
  // For each step, a number that gives the order in which the user traced them.
  std::vector<uint64_t> TraceOrder() const;

 private:
  struct Facts {
    Node* node;
    uint32_t uses;  // Within the capture.
    uint16_t cost;  // Of computing it again, roughly, up to a cap.
    bool survives;
  };

  bool Visit(Node* root);
  void Append(Node* node);
  StepId AppendLeaf(Node* node, Op op, uint32_t index);
  void AppendGatherFromRow(Node* node);
  void NoteOrigins();
  uint32_t WidthClass(uint32_t width);
  uint32_t FunctionNumber(const std::shared_ptr<const Function>& function);
  void ChooseStored(Graph& graph, bool is_piece);
  void ChooseDonated();

  Program program_;
  Bindings bindings_;
  std::vector<Facts> facts_;
  std::vector<Var> stored_;  // Keeps all captured nodes alive.
  std::vector<std::pair<Node*, uint32_t>> stack_;
  std::vector<Node*> siblings_;
  std::vector<std::pair<const Scope*, StepId>> open_loops_;
  absl::flat_hash_map<const Function*, uint32_t> function_numbers_;
  uint64_t visit_ = 0;
  uint32_t ends_seen_ = 0;
};

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_CAPTURE_H_
