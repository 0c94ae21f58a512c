// Snapshots of what is alive in the process, in the order of creation.

#ifndef ARRAY_INSPECT_SNAPSHOT_H_
#define ARRAY_INSPECT_SNAPSHOT_H_

#include <vector>

#include "array/inspect/listing.h"

namespace tracejit::array {

std::vector<ListedNode> ListVariables();

// A node of the tape shows the label of its value.
std::vector<ListedNode> ListTape();

}  // namespace tracejit::array

#endif  // ARRAY_INSPECT_SNAPSHOT_H_
