// Snapshots of what is alive in the process, in the order of creation.

#ifndef ARRAY_INSPECT_SNAPSHOT_H_
#define ARRAY_INSPECT_SNAPSHOT_H_

#include <string>
#include <vector>

#include "ad/tape/value.h"
#include "array/inspect/listing.h"

namespace tracejit::array {

// Names `value` in both lists.
void SetLabel(const ad::Value& value, const std::string& label);

std::vector<ListedNode> ListVariables();
std::vector<ListedNode> ListTape();

}  // namespace tracejit::array

#endif  // ARRAY_INSPECT_SNAPSHOT_H_
