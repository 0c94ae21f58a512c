// The parts of a kernel that its kMark instructions tell apart.

#ifndef IR_SCHEDULE_SECTION_H_
#define IR_SCHEDULE_SECTION_H_

#include <cstdint>

namespace tracejit::schedule {

inline constexpr uint32_t kNoSection = ~uint32_t{0};

// All kinds but kLine are blocks, which hold lines and other blocks. The instructions that belong
// to a block itself only run it. A block counts its lanes whenever it is entered, and a loop in
// each iteration. The kernel does not, since it runs once for each lane of the launch.
struct Section {
  enum class Kind : uint8_t { kKernel, kFunction, kLoop, kBranch, kCall, kLine };

  bool operator==(const Section&) const = default;

  Kind kind = Kind::kKernel;     // Section 0 is the kernel.
  uint32_t origin = 0;           // See ir/base/origin.h. A function has that of its kReturn.
  uint32_t parent = kNoSection;  // The block around it, which comes earlier. Functions have none.
  uint32_t function = 0;         // For kFunction and kCall: the place in Kernel::functions.
};

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_SECTION_H_
