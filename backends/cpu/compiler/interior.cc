#include "backends/cpu/compiler/interior.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace tracejit::cpu {
namespace {

using Span = RowAccess::Span;
// The positions at which a mask changes or the row ends, by the length of the row.
using Edges = std::map<uint32_t, std::set<uint32_t>>;

constexpr uint32_t kFewestPackets = 3;
// In longer code, the mask of the valid lanes takes too small a share of the time.
constexpr size_t kLongestForValid = 400;
// What an access along rows takes on average, with the tests and loads for the edges.
constexpr size_t kEdgeInstructions = 10;
// In a longer row, the edges take too small a share of the time.
constexpr uint32_t kMostPacketsInRow = 64;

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

// Whether it does no harm to run it a second time for some lanes.
bool CanRepeatLanes(const Kernel& body, std::span<const AccessRun> runs) {
  std::set<ValueId> stores_along_rows;
  for (const AccessRun& run : runs) {
    if (run.rows) stores_along_rows.insert(run.members[0]);
  }
  for (ValueId id = 0; id < body.code.size(); ++id) {
    const Instruction& in = body.code[id];
    if (in.op == Op::kGather && body.buffers[in.imm].access == BufferUse::Access::kUpdate)
      return false;
    const bool overwrites = in.op == Op::kStore || in.op == Op::kReport ||
                            (in.op == Op::kScatter && stores_along_rows.contains(id));
    if (Has(in.op, kWritesMemory | kRunsCode) && !overwrites) return false;
  }
  return true;
}

// The span along the shortest row, if the grid is best walked row by row.
std::optional<Span> FindColumns(const Kernel& body, std::span<const AccessRun> runs,
                                const Edges& edges, uint32_t packet) {
  const auto shortest = edges.upper_bound(0);
  if (shortest == edges.end()) return std::nullopt;
  const uint32_t row = shortest->first;
  const Span columns = LongestBetween(row, shortest->second);
  const auto has_whole_rows = [row](const AccessRun& run) {
    return !run.rows || run.rows->any_row % row == 0;
  };
  const bool fits =
      row >= packet && row <= kMostPacketsInRow * packet && columns.begin <= packet / 2 &&
      row - columns.begin - columns.extent <= packet / 2 &&
      std::ranges::all_of(edges, [row](const auto& other) { return other.first % row == 0; }) &&
      std::ranges::all_of(runs, has_whole_rows);
  // The lanes that run twice must not cost more than the edges would.
  const size_t twice = (packet - row % packet) % packet;
  const auto accesses = static_cast<size_t>(
      std::ranges::count_if(runs, [](const AccessRun& run) { return run.rows.has_value(); }));
  const bool pays = twice * body.code.size() <= kEdgeInstructions * accesses * row;
  return fits && pays && CanRepeatLanes(body, runs) ? std::optional(columns) : std::nullopt;
}

}  // namespace

std::optional<Interior> FindInterior(const Kernel& body, std::span<const AccessRun> runs,
                                     const RowFinder& finder, uint32_t packet) {
  const bool has_rows =
      std::ranges::any_of(runs, [](const AccessRun& run) { return run.rows.has_value(); });
  if (!has_rows && (body.code.size() > kLongestForValid || !Contains(body, Op::kValid)))
    return std::nullopt;
  Edges edges;
  for (const AccessRun& run : runs) {
    if (!run.rows) continue;
    if (run.rows->row != 0) edges.try_emplace(run.rows->row);
    for (const Span& span : run.rows->spans)
      edges[span.row].insert({span.begin, span.begin + span.extent});
  }
  for (auto& [row, positions] : edges) positions.insert(row);
  Interior interior;
  interior.columns = FindColumns(body, runs, edges, packet);
  for (const auto& [row, positions] : edges) {
    if (interior.columns && row == interior.columns->row) continue;
    interior.spans.push_back(LongestBetween(row, positions));
    if (interior.spans.back().extent < kFewestPackets * packet) return std::nullopt;
  }
  for (ValueId id = body.body_start; id < body.code.size(); ++id) {
    if (body.code[id].op == Op::kValid) interior.masks[id] = true;
    const std::optional<Span> mask = finder.SpanOf(id);
    if (!mask) continue;
    if (interior.columns && mask->row == interior.columns->row) {
      interior.column_masks[id] = *mask;
      if (const std::optional<bool> value = ValueIn(*mask, *interior.columns))
        interior.masks[id] = *value;
    }
    for (const Span& span : interior.spans) {
      if (const std::optional<bool> value = ValueIn(*mask, span)) interior.masks[id] = *value;
    }
  }
  return interior;
}

}  // namespace tracejit::cpu
