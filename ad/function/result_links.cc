#include "ad/function/result_links.h"

#include <algorithm>

#include "ad/function/call.h"
#include "ad/tape/recording.h"
#include "ad/tape/rule.h"
#include "ir/trace/builder.h"

namespace tracejit::ad {
namespace {

Value WithoutContents(const Value& value) { return {trace::ZerosLike(value.var()), value.tape()}; }

// For each node, the most results that lie on one path before it.
std::vector<uint32_t> LevelsOf(const TapeCode& tape, const std::vector<uint32_t>& result_at) {
  std::vector<uint32_t> levels(tape.nodes.size());
  for (size_t id = 0; id < levels.size(); ++id) {
    for (const auto [kept, source] : tape.nodes[id].operands) {
      if (source == kNoSource) continue;
      levels[id] = std::max(levels[id], levels[source] + (result_at[source] != kNoResult ? 1 : 0));
    }
  }
  return levels;
}

// The tape that leads to `results` from the inputs and from other results, which go to `earlier`
// and become further inputs.
TapeCode TapeAfterResults(const TapeCode& tape, const std::vector<uint32_t>& result_at,
                          const std::vector<uint32_t>& results, std::vector<uint32_t>& earlier) {
  std::vector<bool> is_inside(tape.nodes.size());
  std::vector<bool> is_input(tape.nodes.size());
  for (const uint32_t result : results) is_inside[tape.results[result]] = true;
  for (size_t id = tape.nodes.size(); id-- > 0;) {
    if (!is_inside[id]) continue;
    for (const auto [kept, source] : tape.nodes[id].operands) {
      if (source != kNoSource)
        (result_at[source] != kNoResult ? is_input : is_inside)[source] = true;
    }
  }

  TapeCode part = {.inputs = tape.inputs,
                   .results = std::vector<uint32_t>(tape.results.size(), kNoSource)};
  std::vector<uint32_t> numbers(tape.nodes.size(), kNoSource);
  const auto add = [&](size_t id, TapeCode::Node node) {
    numbers[id] = static_cast<uint32_t>(part.nodes.size());
    part.nodes.push_back(std::move(node));
  };
  for (size_t id = 0; id < tape.nodes.size(); ++id) {
    if (tape.nodes[id].kind == Operation::Kind::kParameter) add(id, tape.nodes[id]);
  }
  for (size_t id = 0; id < tape.nodes.size(); ++id) {
    if (numbers[id] != kNoSource) continue;
    if (is_input[id]) {
      add(id, {.type = tape.nodes[id].type, .number = static_cast<uint32_t>(part.inputs.size())});
      part.inputs.push_back(Use::kLane);
      earlier.push_back(result_at[id]);
    } else if (is_inside[id]) {
      add(id, tape.nodes[id]);
      for (auto& [kept, source] : part.nodes.back().operands)
        source = source == kNoSource ? source : numbers[source];
    }
  }
  for (const uint32_t result : results) part.results[result] = numbers[tape.results[result]];
  return part;
}

}  // namespace

std::optional<ResultLinks> ResultLinks::Of(const TapedFunction& function) {
  const TapeCode& tape = function.tape();
  const auto is_plain = [&](uint32_t result) {
    return function.primal()->written(result) == kNoParameter &&
           tape.nodes[tape.results[result]].length == 0;
  };

  ResultLinks links;
  std::vector<uint32_t> result_at(tape.nodes.size(), kNoResult);
  for (uint32_t i = 0; i < tape.results.size(); ++i) {
    const uint32_t id = tape.results[i];
    if (id == kNoSource || tape.nodes[id].kind == Operation::Kind::kParameter) continue;
    if (result_at[id] == kNoResult) {
      result_at[id] = i;
    } else {
      links.twins_.emplace_back(i, result_at[id]);
    }
  }

  const std::vector<uint32_t> levels = LevelsOf(tape, result_at);
  for (size_t id = 0; id < levels.size(); ++id) {
    if (result_at[id] == kNoResult || levels[id] == 0) continue;
    if (links.levels_.size() < levels[id]) links.levels_.resize(levels[id]);
    links.levels_[levels[id] - 1].results.push_back(result_at[id]);
  }
  for (Level& level : links.levels_) {
    TapeCode part = TapeAfterResults(tape, result_at, level.results, level.earlier);
    if (!std::ranges::all_of(level.results, is_plain) ||
        !std::ranges::all_of(level.earlier, is_plain)) {
      return std::nullopt;
    }
    level.function = TapedFunction::Get({function.primal(), std::move(part)});
  }
  return links;
}

void ResultLinks::Attach(const Var& guard, absl::Span<const Var> arguments,
                         absl::Span<const Value> inputs, std::vector<Value>& results) const {
  const RecordingScope recording(RecordingScope::Kind::kResume);
  for (const Level& level : levels_) {
    // As in ad::Call, results that depend only on tentative state get a node of their own.
    for (const bool tentative : {false, true}) {
      Shortcut shortcut = {.first_link = arguments.size() + inputs.size(),
                           .link_count = level.earlier.size()};
      std::vector<Var> outputs(results.size());
      for (const uint32_t i : level.results) {
        if (results[i].tape() == nullptr || results[i].tape()->is_tentative() != tentative)
          continue;
        outputs[i] = results[i].var();
        shortcut.outputs.push_back(i);
      }
      if (shortcut.outputs.empty()) continue;

      std::vector<Value> all_inputs(inputs.begin(), inputs.end());
      for (const uint32_t i : level.earlier) all_inputs.push_back(WithoutContents(results[i]));
      for (Value& input : all_inputs) {
        if (tentative && input.tape() != nullptr && !input.tape()->is_tentative())
          input = input.var();
      }
      std::vector<Value> operands = OperandsOfCall(*level.function, guard, arguments, all_inputs);
      for (const uint32_t i : shortcut.outputs) operands.push_back(WithoutContents(results[i]));
      const std::vector<Value> linked =
          ad::Attach(RuleOfCall(level.function, shortcut), operands, outputs);
      for (const uint32_t i : shortcut.outputs) results[i] = linked[i];
    }
  }
  for (const auto& [result, twin] : twins_)
    results[result] = {results[result].var(), results[twin].tape()};
}

}  // namespace tracejit::ad
