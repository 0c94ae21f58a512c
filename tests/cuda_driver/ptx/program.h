// A PTX module after decoding.
//
// Every register and immediate of a function is a row: one 64-bit cell for each lane of a warp,
// zero above the register's width. Functions may not recurse, so rows and variables have fixed
// places.

#ifndef TESTS_CUDA_DRIVER_PTX_PROGRAM_H_
#define TESTS_CUDA_DRIVER_PTX_PROGRAM_H_

#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace cuda_stand_in {

inline constexpr int kWarpSize = 32;
using LaneMask = uint32_t;
using Row = std::array<uint64_t, kWarpSize>;
using Dim3 = std::array<uint32_t, 3>;

inline uint64_t Volume(const Dim3& size) { return uint64_t{size[0]} * size[1] * size[2]; }

// The rows that every function has.
inline constexpr uint32_t kSinkRow = 0;  // Takes results that nothing reads.
inline constexpr uint32_t kZeroRow = 1;
inline constexpr uint32_t kLinkRow = 2;  // The call to return from.
inline constexpr uint32_t kFirstFreeRow = 3;

struct Type {
  char kind = 'b';  // As PTX spells it: 'b', 'u', 's', 'f' or 'p'.
  uint8_t bits = 0;
  bool packed = false;  // Two halves in 32 bits.

  bool is_signed() const { return kind == 's'; }
  bool is_float() const { return kind == 'f'; }
  uint64_t mask() const { return ~uint64_t{0} >> (64 - bits); }
  // The low bits of `value`, extended according to the sign of the type.
  uint64_t Extend(uint64_t value) const {
    const int spare = 64 - bits;
    return is_signed() ? static_cast<int64_t>(value << spare) >> spare : value << spare >> spare;
  }
};

inline constexpr Type kPredicate{'p', 1};
inline constexpr Type kU32{'u', 32};
inline constexpr Type kU64{'u', 64};

enum class Space : uint8_t { kGeneric, kGlobal, kConst, kShared, kLocal, kParam };

// What the scheduler does at an instruction.
enum class Flow : uint8_t {
  kNext,
  kBranch,
  kIndexedBranch,
  kCall,
  kReturn,
  kExit,
  kBarrier,
  kCollective,
};

enum class BarrierMode : uint8_t { kSync, kCount, kAll, kAny };

struct Instruction;
struct Warp;

// Runs an instruction in the given lanes, of which there is at least one.
using Execute = void (*)(const Instruction&, Warp&, LaneMask);
// Completes a warp-wide instruction for one lane. `values` holds each member's first source.
using Combine = void (*)(const Instruction&, Row* rows, int lane, LaneMask members,
                         const Row& values);

// The source of a warp-wide instruction that holds its member mask.
inline constexpr int kMemberMaskSource = 3;

struct Instruction {
  Execute execute = nullptr;
  Combine combine = nullptr;  // Null in a collective that only orders memory.
  uint64_t result_mask = 0;   // The width of the first destination.
  int64_t offset = 0;  // Added to an address; or a branch's target, or an index into a table.
  std::array<uint32_t, 4> destinations{kSinkRow, kSinkRow, kSinkRow, kSinkRow};
  std::array<uint32_t, 5> sources{kZeroRow, kZeroRow, kZeroRow, kZeroRow, kZeroRow};
  uint32_t guard = kSinkRow;  // The sink stands for no guard.
  uint32_t function = 0;
  uint32_t line = 0;
  int rounding = 0;  // As <cfenv> names it.
  Type type;
  Type source_type;
  Flow flow = Flow::kNext;
  Space space = Space::kGeneric;
  uint8_t mode = 0;      // A variant, whose meaning depends on the opcode.
  uint8_t combiner = 0;  // How a comparison joins its predicate source.
  uint8_t count = 1;     // Elements of a vector.
  bool guard_negated = false;
  bool source_negated = false;  // Of the one predicate source.
  bool flush = false;           // .ftz
  bool saturate = false;        // .sat
  bool ordered = false;         // Volatile or atomic, so allowed to race.
  bool read_only = false;       // .nc
  bool aligned = false;         // A barrier that all threads must reach by the same instruction.
};

// A variable in shared, local or parameter space. Addresses are unique across these spaces and
// across the module, with gaps between them.
struct Variable {
  std::string name;
  Space space = Space::kGeneric;
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t alignment = 1;
  bool kernel_parameter = false;
};

// The address of every `.extern .shared` array, above all other variables.
inline constexpr uint64_t kDynamicSharedAddress = (uint64_t{1} << 30) + 16;

struct Call {
  uint32_t callee = 0;
  std::vector<uint32_t> arguments;  // Indices of variables.
  std::vector<uint32_t> results;
};

struct Function {
  std::string name;
  bool is_kernel = false;
  bool defined = false;
  uint32_t entry = 0;
  uint32_t row_count = kFirstFreeRow;
  std::vector<std::pair<uint32_t, uint64_t>> constants;  // Row and value.
  std::vector<uint32_t> parameters;                      // Indices of variables.
  std::vector<uint32_t> results;

  std::vector<uint32_t> variables;  // Ascending, with those of its callees.
  std::vector<uint32_t> callees;
  bool has_read_only_loads = false;  // Here or in a callee.
  uint64_t max_threads = 0;          // From .maxntid or .reqntid, or zero.
  Dim3 required_block{};             // From .reqntid, or zeros.
};

// A variable in global or constant space.
struct Global {
  std::string name;
  uint64_t address = 0;
  uint64_t size = 0;
};

struct Program {
  int version = 0;  // 78 for PTX 7.8.
  int target = 0;   // 90 for sm_90.
  std::vector<Instruction> code;
  std::vector<Function> functions;
  std::vector<Variable> variables;  // By ascending address.
  std::vector<Global> globals;
  std::vector<Call> calls;
  std::vector<std::vector<uint32_t>> branch_tables;
};

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_PTX_PROGRAM_H_
