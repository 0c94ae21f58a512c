#include "backends/cpu/testing/harness.h"

#include <sys/mman.h>

#include <cmath>
#include <cstring>
#include <limits>

#include "backends/cpu/cpu_executable.h"
#include "backends/cpu/memory/allocator.h"
#include "gtest/gtest.h"
#include "ir/scalar.h"

namespace tracejit::cpu {
namespace {

constexpr size_t kPage = 4096;

class GuardedBuffer : public Buffer {
 public:
  static Ref<Buffer> Make(size_t size) {
    const size_t usable = (size + kPage - 1) / kPage * kPage;
    auto* pages = static_cast<std::byte*>(
        mmap(nullptr, usable + kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(pages, usable, PROT_READ | PROT_WRITE);
    return MakeRef<GuardedBuffer>(pages, usable, size);
  }

  GuardedBuffer(std::byte* pages, size_t usable, size_t size)
      : Buffer(pages + usable - size, size, Origin::kBorrowed), pages_(pages), usable_(usable) {}
  ~GuardedBuffer() override { munmap(pages_, usable_ + kPage); }

 private:
  std::byte* pages_;
  size_t usable_;
};

bool IsNan(Type type, Bits bits) { return IsFloat(type) && std::isnan(ToDouble(type, bits)); }

Bits AllOnes(Type type) { return type == Type::kBool ? 1 : ~Bits{0} >> (64 - 8 * SizeOf(type)); }

}  // namespace

std::vector<Bits> EdgeValues(Type type) {
  if (type == Type::kBool) return {0, 1};
  std::vector<Bits> values;
  if (IsInteger(type)) {
    for (const int64_t value :
         {0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 33, 63, 64, 100, -1, -2, -7, 16777217}) {
      values.push_back(value & AllOnes(type));
    }
    const Bits middle = AllOnes(type) / 2;
    values.insert(values.end(), {middle - 1, middle, middle + 1, middle + 2, middle / 3,
                                 (middle + 2 + (middle >> 24) + 1) & AllOnes(type)});
    return values;
  }
  for (const double value :
       {0.0, 0.5, 1.0, 1.5, 2.5, 0.1, 127.5, 255.5, 32768.0, 65519.0, 65520.0, 0x1p31, 0x1p32,
        0x1p63, 0x1p64, 0x1.8p-24, 1e-40, std::numeric_limits<double>::infinity()}) {
    values.insert(values.end(), {FromDouble(type, value), FromDouble(type, -value)});
  }
  for (const double value :
       {0.5, 0x1p31, 0x1p32, 0x1p63, 0x1p64, std::numeric_limits<double>::infinity()}) {
    values.push_back(FromDouble(type, value) - 1);
  }
  values.insert(values.end(), {1, FromDouble(type, std::nan(""))});
  return values;
}

std::vector<Bits> RandomValues(Type type, size_t count, std::mt19937_64& random) {
  const std::vector<Bits> edges = EdgeValues(type);
  std::vector<Bits> values(count);
  for (Bits& value : values) {
    if (random() % 8 == 0) {
      value = edges[random() % edges.size()];
    } else if (IsFloat(type)) {
      value = FromDouble(type, static_cast<double>(random() % 20001) / 1000 - 10);
    } else {
      value = random() & AllOnes(type);
      value >>= type == Type::kBool ? 0 : random() % (8 * SizeOf(type));
    }
  }
  return values;
}

std::vector<Bits> UnitFloats(size_t count) {
  std::mt19937 random(7);
  std::vector<Bits> values(count);
  for (Bits& value : values)
    value = FromDouble(Type::kFloat32, static_cast<double>(random() >> 8) * 0x1p-24);
  return values;
}

std::vector<InstructionSet> InstructionSets() {
  std::vector<InstructionSet> sets;
  for (int level = 0; level <= static_cast<int>(HostInstructionSet()); ++level) {
    sets.push_back(static_cast<InstructionSet>(level));
  }
  return sets;
}

ThreadPool& TestPool() {
  static auto* pool = new ThreadPool(3);
  return *pool;
}

LaunchData RunKernel(Executable& executable, const Kernel& kernel, LaunchData data,
                     const RunOptions& options) {
  static const std::atomic<uint8_t> kNever = 0;
  PrepareOutputs(kernel, data);
  std::vector<Ref<Buffer>> owners;
  std::vector<Buffer*> buffers;
  const auto for_each_element = [&](size_t slot, auto visit) {
    const size_t size = SizeOf(kernel.buffers[slot].type);
    auto* bytes = static_cast<std::byte*>(buffers[slot]->data());
    for (Bits& element : data.buffers[slot])
      visit(element, std::exchange(bytes, bytes + size), size);
  };
  for (size_t slot = 0; slot < kernel.buffers.size(); ++slot) {
    const BufferUse& use = kernel.buffers[slot];
    const size_t count = data.buffers[slot].size();
    const bool read =
        use.access == BufferUse::Access::kLanes || use.access == BufferUse::Access::kRead;
    owners.push_back(read ? GuardedBuffer::Make(count * SizeOf(use.type))
                          : Allocator::Get().Allocate(use.type, count));
    buffers.push_back(owners.back().get());
    for_each_element(slot, [](Bits& bits, void* at, size_t size) { std::memcpy(at, &bits, size); });
  }
  const LaunchReport report =
      executable.Run({.width = data.width,
                      .buffers = buffers,
                      .arguments = data.arguments,
                      .faults = absl::MakeSpan(data.faults),
                      .tier = options.tier,
                      .deterministic = options.deterministic,
                      .interrupt = options.interrupt != nullptr ? options.interrupt : &kNever});
  if (options.report != nullptr) *options.report = report;
  for (size_t slot = 0; slot < buffers.size(); ++slot) {
    for_each_element(slot, [](Bits& bits, void* at, size_t size) { std::memcpy(&bits, at, size); });
  }
  return data;
}

void ExpectSame(const Kernel& kernel, const LaunchData& actual, const LaunchData& expected) {
  EXPECT_EQ(actual.faults, expected.faults);
  for (size_t slot = 0; slot < kernel.buffers.size(); ++slot) {
    const Type type = kernel.buffers[slot].type;
    for (size_t i = 0; i < expected.buffers[slot].size(); ++i) {
      const Bits got = actual.buffers[slot].at(i);
      const Bits wanted = expected.buffers[slot][i];
      if (got == wanted || (IsNan(type, got) && IsNan(type, wanted))) continue;
      FAIL() << "Of " << expected.width << " lanes, b" << slot << "[" << i << "] is 0x" << std::hex
             << got << ", not 0x" << wanted << "\n"
             << ToString(kernel).substr(0, 4000);
    }
  }
}

void ExpectAllMatchReference(const std::shared_ptr<const Kernel>& kernel,
                             const std::vector<LaunchData>& launches, bool deterministic) {
  std::vector<LaunchData> expected;
  expected.reserve(launches.size());
  for (const LaunchData& data : launches) expected.push_back(RunReference(*kernel, data));
  for (const InstructionSet instructions : InstructionSets()) {
    const auto executable = MakeExecutable(kernel, TestPool(), nullptr, instructions);
    for (const Tier tier : {Tier::kInterpreter, Tier::kCompiled}) {
      SCOPED_TRACE(testing::Message() << (tier == Tier::kCompiled ? "compiled" : "interpreted")
                                      << " for instruction set " << static_cast<int>(instructions));
      for (size_t i = 0; i < launches.size() && !testing::Test::HasFailure(); ++i) {
        ExpectSame(*kernel, RunKernel(*executable, *kernel, launches[i], {tier, deterministic}),
                   expected[i]);
      }
    }
  }
}

}  // namespace tracejit::cpu
