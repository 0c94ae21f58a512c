// Captures the graph between placeholders and results, which stays as it is.

#include <algorithm>
#include <tuple>

#include "absl/cleanup/cleanup.h"
#include "ir/schedule/capture.h"

namespace tracejit::schedule {

// Room between two nodes in the order of tracing.
constexpr int kRankBits = 8;

StepId Capture::AppendLeaf(Node* node, Op op, uint32_t index) {
  node->visit = visit_;
  node->visit_index = static_cast<StepId>(program_.size());
  program_.steps.push_back({.op = op,
                            .type = node->type,
                            .width_class = WidthClass(node->width),
                            .length = node->length,
                            .index = index,
                            .first_operand = static_cast<uint32_t>(program_.operand_lists.size())});
  facts_.push_back({.node = node, .uses = 0, .cost = 0, .survives = false});
  return node->visit_index;
}

// A gather from a row of an array reads the array itself, so that the row is not copied.
void Capture::AppendGatherFromRow(Node* node) {
  const StepId row = node->inline_operands[0]->visit_index;
  if (program_[row].op != Op::kGather) return Append(node);
  const auto [array, index, mask] =
      std::tuple(program_.operands(row)[0], program_.operands(row)[1], program_.operands(row)[2]);
  const bool is_whole =
      program_[mask].op == Op::kLiteral && bindings_.constants[program_[mask].index] != 0;
  if (!is_whole || program_[index].op != Op::kAdd) return Append(node);
  const StepId first = program_.operands(index)[0];
  if (program_[first].width_class != kUnitWidth ||
      program_[program_.operands(index)[1]].op != Op::kLane)
    return Append(node);

  const StepId position = node->inline_operands[1]->visit_index;
  const auto sum = static_cast<StepId>(program_.size());
  program_.steps.push_back({.op = Op::kAdd,
                            .type = Type::kUInt32,
                            .width_class = program_[position].width_class,
                            .home = program_[position].home,
                            .first_operand = static_cast<uint32_t>(program_.operand_lists.size()),
                            .operand_count = 2});
  program_.operand_lists.insert(program_.operand_lists.end(), {position, first});
  facts_.push_back({.node = node, .uses = 0, .cost = 0, .survives = false});
  Append(node);
  StepId* operands = &program_.operand_lists[program_.steps.back().first_operand];
  operands[0] = array;
  operands[1] = sum;
}

Procedure Capture::TakeProcedure(const Var& number, absl::Span<const Var> results,
                                 const absl::flat_hash_map<const Node*, Node*>& definitions,
                                 absl::FunctionRef<bool(const Node&)> is_inside,
                                 std::vector<Var>& parameters) && {
  Procedure procedure;
  program_.backend = number.backend();
  bindings_.widths.assign(1, 1);

  Graph graph;
  visit_ = graph.NewVisit();
  // The marks tell which nodes other threads are evaluating, so they are put back.
  std::vector<std::tuple<Node*, uint64_t>> marks;
  const absl::Cleanup restore = [&] {
    for (const auto& [node, visit] : marks) node->visit = visit;
  };
  const auto enter = [&](Node* node) {
    if (node->visit == visit_) return;
    marks.emplace_back(node, node->visit);
    if (node == number.node()) {
      procedure.number = AppendLeaf(node, Op::kArgument, bindings_.constants.size());
      bindings_.constants.push_back(0);
    } else if (is_inside(*node)) {
      node->visit = visit_;
      stack_.emplace_back(node, 0);
    } else {
      AppendLeaf(node, Op::kData, parameters.size());
      parameters.emplace_back() = graph.Share(node);
    }
  };
  for (uint32_t i = 0; i < parameters.size(); ++i) {
    marks.emplace_back(parameters[i].node(), parameters[i].node()->visit);
    AppendLeaf(parameters[i].node(), Op::kData, i);
  }

  for (const Var& result : results) {
    enter(result.node());
    while (!stack_.empty()) {
      auto& [node, position] = stack_.back();
      const auto definition = definitions.find(node);
      const bool is_defined = definition != definitions.end();
      const absl::Span<Node* const> operands =
          is_defined ? absl::MakeConstSpan(&definition->second, 1) : node->operands();
      if (position < operands.size()) {
        enter(operands[position++]);
        continue;
      }
      if (is_defined) {
        node->visit_index = operands[0]->visit_index;
      } else if (node->op == Op::kGather && definitions.contains(operands[0])) {
        AppendGatherFromRow(node);
      } else {
        Append(node);
      }
      stack_.pop_back();
    }
    procedure.results.push_back(result.node()->visit_index);
  }

  for (StepId& result : procedure.results) {
    // Only what a kernel computes can be stored.
    Step copy = program_[result];
    if (copy.op != Op::kLiteral && copy.op != Op::kArgument) continue;
    copy = {.op = Op::kCopy,
            .type = copy.type,
            .width_class = copy.width_class,
            .first_operand = static_cast<uint32_t>(program_.operand_lists.size()),
            .operand_count = 1};
    program_.operand_lists.push_back(result);
    facts_.push_back(facts_[result]);
    result = static_cast<StepId>(program_.size());
    program_.steps.push_back(copy);
  }
  NoteOrigins();
  // A definition is traced after the users of its placeholder, and must come before them.
  std::vector<uint64_t>& order = procedure.trace_order = TraceOrder();
  for (uint64_t& rank : order) rank <<= kRankBits;
  for (StepId id = program_.size(); id-- > 0;) {
    for (const StepId operand : program_.operands(id)) {
      order[operand] = std::min(order[operand], order[id] - 1);
    }
  }
  procedure.parameter_count = static_cast<uint32_t>(parameters.size());
  procedure.body = std::move(program_);
  procedure.bindings = std::move(bindings_);
  return procedure;
}

}  // namespace tracejit::schedule
