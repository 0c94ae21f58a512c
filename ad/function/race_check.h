// Under Flag::kDebug, finds a lane of a symbolic loop that reads an element which another writes.
//
// Each gather and scatter also adds to a shadow of its array: for each element, the reads, the
// writes, and the sums of the lanes' numbers and of their squares. Those tell whether all accesses
// came from one lane. Being plain sums, they leave the loop as replayable as it was.

#ifndef AD_FUNCTION_RACE_CHECK_H_
#define AD_FUNCTION_RACE_CHECK_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ad/tape/slot.h"
#include "ir/base/ref.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

class RaceCheck {
 public:
  struct Shadow {
    Ref<Slot> array;
    Ref<Slot> sums;
    bool is_read = false;
    bool is_written = false;
    std::vector<uint32_t> widths = {};  // Of the lane numbers that it has got.
  };

  // Records an access, if the thread is in a symbolic loop and has the flag.
  static void Note(Slot& array, const Var& index, const Var& mask, bool writes);

  // Whether there is an array that is both read and written.
  bool has_suspects() const;
  // The lowest element with a race, or kMaxWidth. `final` gives the sums after a loop of `width`.
  Var FirstRace(uint32_t width, absl::FunctionRef<Var(const Slot&)> final) const;

 private:
  std::vector<Shadow> shadows_;
};

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_RACE_CHECK_H_
