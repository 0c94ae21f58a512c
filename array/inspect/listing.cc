#include "array/inspect/listing.h"

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"

namespace tracejit::array {
namespace {

std::string MemoryText(size_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  auto amount = static_cast<double>(bytes) / 1024;
  const char* unit = "KMGT";
  for (; amount >= 1024 && unit[1] != '\0'; ++unit) amount /= 1024;
  return absl::StrFormat("%.1f %ciB", amount, *unit);
}

// For a quoted DOT string, in which Graphviz reads backslash escapes and HTML entities.
std::string Escape(absl::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      escaped += {'\\', c};
    } else if (c == '&') {
      escaped += "&amp;";
    } else if (c == '\n') {
      escaped += "\\n";
    } else {
      escaped += absl::ascii_iscntrl(c) ? ' ' : c;
    }
  }
  return escaped;
}

}  // namespace

std::string Table(absl::Span<const ListedNode> nodes) {
  constexpr char kRow[] = "%8s  %-12s %-14s %10s %10s  %-20s %s";
  std::string text;
  const auto add_line = [&](const std::string& line) {
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  };
  add_line(
      absl::StrFormat(kRow, "ID", "Operation", "Type", "Width", "Memory", "Operands", "Label"));
  size_t bytes = 0;
  for (const ListedNode& node : nodes) {
    bytes += node.bytes;
    add_line(
        absl::StrFormat(kRow, absl::StrCat(node.id), node.operation, node.type,
                        absl::StrCat(node.width), node.bytes == 0 ? "" : MemoryText(node.bytes),
                        absl::StrJoin(node.operands, ", "), absl::Utf8SafeCEscape(node.label)));
  }
  add_line(absl::StrCat(nodes.size(), " nodes",
                        bytes == 0 ? "" : ", which hold " + MemoryText(bytes), "."));
  return text;
}

std::string Diagram(absl::Span<const ListedNode> nodes) {
  std::string text = "digraph {\n  node [shape=box, fontname=monospace];\n";
  for (const ListedNode& node : nodes) {
    const std::string title = node.label.empty() ? "" : Escape(node.label) + "\\n";
    absl::StrAppend(&text, "  n", node.id, " [label=\"", title, Escape(node.operation), "\\n#",
                    node.id, ": ", Escape(node.type), "[", node.width, "]\"",
                    node.bytes == 0 ? "" : ", style=filled, fillcolor=lightblue", "];\n");
    for (const uint64_t operand : node.operands) {
      absl::StrAppend(&text, "  n", operand, " -> n", node.id, ";\n");
    }
  }
  return text + "}\n";
}

}  // namespace tracejit::array
