// A part of the tape as plain data, which tells how derivatives flow through a Function.
//
// The primal code cannot tell that: the user may have detached a value, or replaced its derivative.

#ifndef AD_FUNCTION_TAPE_CODE_H_
#define AD_FUNCTION_TAPE_CODE_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ad/tape/rule.h"
#include "ad/tape/tape.h"
#include "ir/function/program.h"
#include "ir/function/use.h"

namespace tracejit::ad {

inline constexpr uint32_t kNoSource = ~uint32_t{0};

struct TapeCode {
  struct Operand {
    bool operator==(const Operand&) const = default;

    StepId kept = kNoStep;        // The function's step that has its contents, if they are needed.
    uint32_t source = kNoSource;  // The node that its derivative comes from.
  };

  // An Operation. One of the kind kParameter is input `number`: a node from outside.
  struct Node {
    bool operator==(const Node& other) const;

    Operation::Kind kind = Operation::Kind::kParameter;
    Op op = Op::kCopy;
    Type type = Type::kFloat32;
    uint32_t length = 0;
    uint32_t number = 0;
    StepId result = kNoStep;
    Ref<Rule> rule = nullptr;
    absl::InlinedVector<Operand, 3> operands = {};
    uint32_t origin = 0;  // Not compared.
  };

  bool operator==(const TapeCode&) const = default;

  // For each result, whether a derivative can reach it from one of the chosen inputs.
  std::vector<bool> ResultsOf(const std::vector<bool>& chosen) const;

  std::vector<Node> nodes;  // Sources come first.
  // A node from outside is an input once for each way in which it is used.
  std::vector<Use> inputs;
  std::vector<uint32_t> results;  // The node of each of the function's results, or kNoSource.
};

size_t HashOf(const TapeCode& tape);

// Puts `tape` on the tape, in the body of a loop or a derivative. `steps` are the values of the
// function's steps there. Gives each result's node, if it has one.
std::vector<Edge> RecordAgain(const TapeCode& tape, Scope* body, absl::Span<const Var> steps,
                              absl::Span<const Edge> inputs);

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_TAPE_CODE_H_
