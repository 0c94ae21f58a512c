// Shows a snapshot of a graph as a table or as a Graphviz diagram.

#ifndef ARRAY_INSPECT_LISTING_H_
#define ARRAY_INSPECT_LISTING_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"

namespace tracejit::array {

struct ListedNode {
  uint64_t id = 0;
  std::string operation;
  std::string type;
  uint32_t width = 0;
  size_t bytes = 0;   // Of the memory that it holds.
  std::string label;  // The user's: any text at all.
  std::vector<uint64_t> operands;
};

// One line for each node, and then the totals.
std::string Table(absl::Span<const ListedNode> nodes);

// DOT source, with edges from operands to their users. Labels stay text.
std::string Diagram(absl::Span<const ListedNode> nodes);

}  // namespace tracejit::array

#endif  // ARRAY_INSPECT_LISTING_H_
