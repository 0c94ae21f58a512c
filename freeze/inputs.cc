#include "freeze/inputs.h"

#include <algorithm>
#include <utility>

#include "ad/sweep/gradient.h"
#include "ad/sweep/isolation.h"
#include "ad/tape/recording.h"
#include "ad/tape/tape.h"
#include "backends/runtime/eval.h"
#include "freeze/script.h"
#include "freeze/script_writer.h"
#include "ir/base/flags.h"
#include "ir/base/origin.h"
#include "ir/registry/graph.h"
#include "ir/registry/scope.h"

namespace tracejit::freeze {
namespace {

// JitFlag.KernelFreezing.
constexpr uint32_t kKernelFreezing = 1U << 20;

template <typename... Fields>
void Append(std::string& key, const Fields&... fields) {
  (key.append(reinterpret_cast<const char*>(&fields), sizeof(Fields)), ...);
}

void AddArray(array::Array& array, Inputs& inputs) {
  const auto [entry, is_new] = inputs.array_numbers.try_emplace(&array, inputs.arrays.size());
  Append(inputs.key, entry->second);
  if (!is_new) return;
  inputs.arrays.emplace_back(&array);
  Append(inputs.key, reinterpret_cast<uintptr_t>(&array.type()));
  if (array.type().is_leaf()) return inputs.leaves.push_back(&array);
  Append(inputs.key, array.size(), array.shape.size());
  for (const int64_t size : array.shape) Append(inputs.key, size);
  for (const array::ArrayRef& part : array.entries) AddArray(*part, inputs);
}

void AddItems(Inputs& inputs) {
  absl::flat_hash_map<const ad::TapeNode*, uint32_t> numbers;
  inputs.items.reserve(inputs.leaves.size());
  for (const array::Array* leaf : inputs.leaves) {
    Inputs::Item& item = inputs.items.emplace_back();
    item.var = leaf->value.var();
    if (leaf->value.tape() == nullptr) continue;
    const auto [entry, is_new] = numbers.try_emplace(leaf->value.tape(), inputs.variables.size());
    item.variable = entry->second;
    if (is_new) inputs.variables.push_back({.value = leaf->value});
  }
  for (Inputs::Variable& variable : inputs.variables) {
    const ad::TapeNode* node = variable.value.tape();
    variable.has_history = HasHistory(*node);
    const ad::Value gradient = node->gradient();
    inputs.is_plain &= gradient.tape() == nullptr && node->scope() == nullptr;
    if (gradient) {
      variable.gradient = static_cast<uint32_t>(inputs.items.size());
      inputs.items.emplace_back().var = gradient.var();
    }
    Append(inputs.key, variable.gradient, variable.has_history, ad::RecordingScope::Records(node));
  }
}

void EvaluateItems(const Inputs& inputs) {
  std::vector<Var> pending;
  pending.reserve(inputs.items.size());
  {
    const Graph graph;
    for (const Inputs::Item& item : inputs.items) {
      const Op op = item.var.node()->op;
      if (op != Op::kData && op != Op::kLiteral && op != Op::kArgument) pending.push_back(item.var);
    }
  }
  if (!pending.empty()) runtime::Eval(pending);
}

// 0 and 1 stand for themselves, since they fold in ways of their own.
uint32_t WidthClass(uint32_t width, std::vector<uint32_t>& widths) {
  if (width <= 1) return width;
  const auto position = static_cast<uint32_t>(std::ranges::find(widths, width) - widths.begin());
  if (position == widths.size()) widths.push_back(width);
  return position + 2;
}

}  // namespace

bool CanFreezeHere() {
  return (trace_state.flags & kKernelFreezing) != 0 && ScriptWriter::Current() == nullptr &&
         trace_state.scope == nullptr && trace_state.mask == nullptr && !ad::HasEnqueued();
}

bool HasHistory(const ad::TapeNode& node) {
  if (node.kind() == ad::Operation::Kind::kLeaf) return false;
  const ad::TapeLock lock;
  return std::ranges::any_of(node.operation(lock).operands,
                             [](const ad::Edge& edge) { return edge.node() != nullptr; });
}

Inputs::Inputs(absl::Span<array::Array* const> roots, absl::Span<const uint32_t> opaque,
               bool all_opaque) {
  key.reserve(32 * (roots.size() + 1));
  arrays.reserve(roots.size());
  array_numbers.reserve(roots.size());
  Append(key, trace_state.flags & ~ReportingFlags(), ad::RecordingScope::AllSuspended(),
         ad::Isolation::Current() != nullptr, NotesOrigins());
  for (array::Array* root : roots) AddArray(*root, *this);
  AddItems(*this);
  for (const Item& item : items) is_plain &= item.var.scope() == nullptr && item.var.length() == 0;
  if (!is_plain) return;

  EvaluateItems(*this);
  for (uint32_t i = 0; i < items.size(); ++i) {
    Item& item = items[i];
    const Var& var = item.var;
    const bool stays_literal =
        var.is_literal() && (var.backend() == BackendId::kScalar || var.free_width() == 0 ||
                             (!all_opaque && !std::ranges::binary_search(opaque, i)));
    Append(key, stays_literal, item.variable, WidthClass(var.free_width(), widths));
    if (stays_literal) {
      Append(key, var.literal());
    } else {
      item.buffer = Materialize(var);
    }
  }
}

}  // namespace tracejit::freeze
