// Where a long reverse sweep evaluates its adjoints: between the steps of what was traced.

#ifndef AD_SWEEP_TAPE_CUTS_H_
#define AD_SWEEP_TAPE_CUTS_H_

#include <vector>

#include "ad/tape/slice.h"

namespace tracejit::ad {

// The first entry of each piece but the first, in rising order.
std::vector<EntryId> FindCuts(const Slice& slice);

}  // namespace tracejit::ad

#endif  // AD_SWEEP_TAPE_CUTS_H_
