#include "array/inspect/listing.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

namespace tracejit::array {
namespace {

std::vector<ListedNode> TwoNodes(const std::string& label) {
  return {{1, "data", "Float32", 768, 3072, label, {}}, {2, "add", "Float32", 768, 0, "", {1, 1}}};
}

TEST(ListingTest, TableHasOneLineForEachNodeWhateverItsLabel) {
  const std::string table = Table(TwoNodes("two\nlines"));
  EXPECT_EQ(std::ranges::count(table, '\n'), 4);
  EXPECT_TRUE(table.ends_with("2 nodes, which hold 3.0 KiB.\n"));
}

TEST(ListingTest, DiagramKeepsALabelInsideItsQuotes) {
  const std::string diagram = Diagram(TwoNodes("a\"]; \\N &lt;\n"));
  EXPECT_NE(diagram.find(R"(label="a\"]; \\N &amp;lt;\n\ndata)"), std::string::npos);
  EXPECT_NE(diagram.find("n1 -> n2;"), std::string::npos);
}

}  // namespace
}  // namespace tracejit::array
