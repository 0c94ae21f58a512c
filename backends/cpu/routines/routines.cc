#include "backends/cpu/routines/routines.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "backends/cpu/routines/argsort.h"
#include "backends/cpu/routines/compress.h"
#include "backends/cpu/routines/linalg.h"
#include "backends/cpu/routines/matmul.h"
#include "backends/cpu/routines/reduce.h"
#include "backends/cpu/routines/scan.h"
#include "backends/cpu/routines/work.h"
#include "backends/cpu/simd/combine.h"
#include "backends/cpu/simd/instruction_set.h"
#include "backends/cpu/threads/float_environment.h"
#include "backends/cpu/threads/thread_pool.h"
#include "ir/base/buffer.h"
#include "ir/base/error.h"
#include "ir/base/half.h"
#include "ir/base/primitives.h"
#include "ir/base/routine.h"
#include "ir/base/type.h"

namespace tracejit::cpu {
namespace {

using Kind = Routine::Kind;
using routines::Work;

// Returns the product of `extents`, having checked that `buffer` has so many elements.
size_t CheckedCount(const Buffer& buffer, Type type, std::initializer_list<uint64_t> extents) {
  __uint128_t count = 1;
  for (const uint64_t extent : extents) count *= extent;
  if (count > buffer.size() / SizeOf(type)) {
    FailInternal("a buffer of ", buffer.size(), " bytes is too small for its routine");
  }
  return static_cast<size_t>(count);
}

std::array<size_t, 2> InputCounts(const Routine& routine, absl::Span<const Buffer* const> inputs) {
  const bool has_two = routine.kind == Kind::kMatmul || routine.kind == Kind::kSolveTriangular;
  if (inputs.size() != (has_two ? 2 : 1)) {
    FailInternal("a routine got ", inputs.size(), " inputs");
  }
  const auto count = [&](size_t input, std::initializer_list<uint64_t> extents) {
    return CheckedCount(*inputs[input], routine.type, extents);
  };
  if (routine.is_linalg()) {
    return {count(0, {routine.batch, routine.outer, routine.length}),
            has_two ? count(1, {routine.batch, routine.outer, routine.inner}) : 0};
  }
  switch (routine.kind) {
    case Kind::kCompress: return {count(0, {routine.length})};
    case Kind::kMatmul:
      return {count(0, {routine.batch, routine.outer, routine.length}),
              count(1, {routine.batch, routine.length, routine.inner})};
    default: return {count(0, {routine.outer, routine.length, routine.inner})};
  }
}

bool AcceptsType(const Routine& routine) {
  if (routine.is_linalg()) return routine.type == Type::kFloat32 || routine.type == Type::kFloat64;
  switch (routine.kind) {
    case Kind::kArgsort: return true;
    case Kind::kCompress: return routine.type == Type::kBool;
    case Kind::kMatmul: return routine.type != Type::kBool;
    default: return CanCombine(routine.op, routine.type);
  }
}

void Run(const Work& work) {
  switch (work.routine.kind) {
    case Kind::kReduce: return routines::Reduce(work);
    case Kind::kScan: return routines::Scan(work);
    case Kind::kArgsort: return routines::Argsort(work);
    case Kind::kCompress: return routines::Compress(work);
    case Kind::kMatmul: return routines::Matmul({&work, 1});
    default: return routines::Linalg(work);
  }
}

template <typename To, typename From>
void Convert(ThreadPool& pool, const From* source, To* target, size_t count) {
  routines::Ranges(pool, count, 1).Run([=](size_t begin, size_t end, int) {
#pragma omp simd
    for (size_t i = begin; i < end; ++i) target[i] = primitives::Cast<To>(source[i]);
  });
}

void RunThroughFloat32(Work work, std::array<size_t, 2> counts) {
  const bool has_half_output = work.routine.output_type() == Type::kFloat16;
  const size_t outputs = has_half_output ? work.routine.output_width() : 0;
  const routines::Temporary<float> memory(counts[0] + counts[1] + outputs);
  float* next = memory.data();
  for (size_t i = 0; i < counts.size(); ++i) {
    Convert(*work.pool, static_cast<const Half*>(work.inputs[i]), next, counts[i]);
    work.inputs[i] = next;
    next += counts[i];
  }
  auto* output = static_cast<Half*>(work.output);
  if (has_half_output) work.output = next;
  work.routine.type = Type::kFloat32;
  Run(work);
  Convert(*work.pool, next, output, outputs);
}

// Nothing if the output is empty.
std::optional<Work> Prepare(const Routine& routine, absl::Span<const Buffer* const> inputs,
                            Buffer& output, ThreadPool& pool, InstructionSet instructions) {
  if (!AcceptsType(routine)) FailInternal("a routine does not accept ", Name(routine.type));
  InputCounts(routine, inputs);
  if (CheckedCount(output, routine.output_type(), {routine.output_width()}) == 0)
    return std::nullopt;
  Work work = {
      .routine = routine, .output = output.data(), .pool = &pool, .instructions = instructions};
  for (size_t i = 0; i < inputs.size(); ++i) work.inputs[i] = inputs[i]->data();
  return work;
}

}  // namespace

void RunRoutine(const Routine& routine, absl::Span<const Buffer* const> inputs, Buffer& output,
                ThreadPool& pool, InstructionSet instructions) {
  const std::optional<Work> work = Prepare(routine, inputs, output, pool, instructions);
  if (!work) return;
  const DefaultFloatEnvironment environment;
  if (routine.type == Type::kFloat16) return RunThroughFloat32(*work, InputCounts(routine, inputs));
  Run(*work);
}

void RunProducts(const Routine& routine, absl::Span<const ProductCall> calls, ThreadPool& pool,
                 InstructionSet instructions) {
  absl::InlinedVector<Work, 8> works;
  for (const auto& [inputs, output] : calls) {
    if (routine.type == Type::kFloat16) {
      RunRoutine(routine, inputs, *output, pool, instructions);
    } else if (const auto work = Prepare(routine, inputs, *output, pool, instructions)) {
      works.push_back(*work);
    }
  }
  const DefaultFloatEnvironment environment;
  if (!works.empty()) routines::Matmul(works);
}

}  // namespace tracejit::cpu
