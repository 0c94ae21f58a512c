#include "backends/cpu/compiler/interior.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace tracejit::cpu {
namespace {

using Span = RowAccess::Span;

constexpr uint32_t kFewestPackets = 3;
// In longer code, the mask of the valid lanes takes too small a share of the time.
constexpr size_t kLongestForValid = 400;

Span LongestBetween(uint32_t row, const std::set<uint32_t>& edges) {
  Span longest = {.row = row};
  uint32_t previous = 0;
  for (const uint32_t edge : edges) {
    if (edge - previous > longest.extent) longest = {row, previous, edge - previous};
    previous = edge;
  }
  return longest;
}

// Whether `mask` is true in all of `lanes` or in none, if so.
std::optional<bool> ValueIn(const Span& mask, const Span& lanes) {
  if (mask.row != lanes.row) return std::nullopt;
  const uint32_t mask_end = mask.begin + mask.extent;
  const uint32_t lanes_end = lanes.begin + lanes.extent;
  if (mask.begin <= lanes.begin && lanes_end <= mask_end) return true;
  if (mask_end <= lanes.begin || lanes_end <= mask.begin) return false;
  return std::nullopt;
}

}  // namespace

std::optional<Interior> FindInterior(const Kernel& body, std::span<const AccessRun> runs,
                                     const RowFinder& finder, uint32_t packet) {
  const bool has_rows =
      std::ranges::any_of(runs, [](const AccessRun& run) { return run.rows.has_value(); });
  if (!has_rows && (body.code.size() > kLongestForValid || !Contains(body, Op::kValid)))
    return std::nullopt;
  std::map<uint32_t, std::set<uint32_t>> edges;  // By the length of the row.
  for (const AccessRun& run : runs) {
    if (!run.rows) continue;
    if (run.rows->row != 0) edges.try_emplace(run.rows->row);
    for (const Span& span : run.rows->spans)
      edges[span.row].insert({span.begin, span.begin + span.extent});
  }
  Interior interior;
  for (auto& [row, positions] : edges) {
    positions.insert(row);
    interior.spans.push_back(LongestBetween(row, positions));
    if (interior.spans.back().extent < kFewestPackets * packet) return std::nullopt;
  }
  for (ValueId id = body.body_start; id < body.code.size(); ++id) {
    if (body.code[id].op == Op::kValid) interior.masks[id] = true;
    const std::optional<Span> mask = finder.SpanOf(id);
    if (!mask) continue;
    for (const Span& span : interior.spans) {
      if (const std::optional<bool> value = ValueIn(*mask, span)) interior.masks[id] = *value;
    }
  }
  return interior;
}

}  // namespace tracejit::cpu
