#include "backends/cpu/testing/harness.h"

#include <sys/mman.h>

#include <cstring>

#include "backends/cpu/cpu_executable.h"
#include "backends/cpu/memory/allocator.h"
#include "gtest/gtest.h"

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

}  // namespace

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

void ExpectAllMatchReference(const std::shared_ptr<const Kernel>& kernel,
                             const std::vector<LaunchData>& launches, bool deterministic) {
  std::vector<LaunchData> expected;
  expected.reserve(launches.size());
  for (const LaunchData& data : launches) expected.push_back(RunReference(*kernel, data));
  std::vector<CodeOptions> forms;
  for (const InstructionSet instructions : InstructionSets()) {
    forms.push_back({.instructions = instructions, .has_slow_gathers = false});
  }
  if (Contains(*kernel, Op::kGather) || Contains(*kernel, Op::kScatter)) {
    forms.push_back({.thorough = true, .has_slow_gathers = true});
  }
  for (const CodeOptions& form : forms) {
    const auto executable = MakeExecutable(kernel, TestPool(), nullptr, form);
    for (const Tier tier : {Tier::kInterpreter, Tier::kCompiled}) {
      if (form.thorough && tier == Tier::kInterpreter) continue;
      SCOPED_TRACE(testing::Message()
                   << (tier == Tier::kCompiled ? "compiled" : "interpreted")
                   << " for instruction set " << static_cast<int>(form.instructions)
                   << (form.thorough ? ", thoroughly" : ""));
      for (size_t i = 0; i < launches.size() && !testing::Test::HasFailure(); ++i) {
        ExpectSame(*kernel, RunKernel(*executable, *kernel, launches[i], {tier, deterministic}),
                   expected[i]);
      }
    }
  }
}

}  // namespace tracejit::cpu
