#include "ir/trace/external.h"

#include <array>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "ir/base/buffer.h"
#include "ir/base/error.h"
#include "ir/registry/graph.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::trace {
namespace {

// An array of one element would be taken for a number, and passed without its buffer.
constexpr uint32_t kHandleWidth = 2;

class HandleBuffer final : public Buffer {
 public:
  explicit HandleBuffer(std::shared_ptr<const External> object)
      : Buffer(&elements_, kHandleWidth * sizeof(Bits), Origin::kOwn),
        object_(std::move(object)),
        target_{&Run, object_.get()} {
    elements_[0] = reinterpret_cast<uintptr_t>(&target_);
  }

  const std::shared_ptr<const External>& object() const { return object_; }

 private:
  static void Run(const ExternalTarget* self, uint32_t* words, uint32_t stride,
                  uint32_t lanes) noexcept {
    self->object->Run({words, stride, lanes});
  }

  std::shared_ptr<const External> object_;
  ExternalTarget target_;
  alignas(64) std::array<Bits, kPadding> elements_ = {};
};

}  // namespace

Var MakeHandle(std::shared_ptr<const External> object) {
  return FromBuffer(BackendId::kCpu, Type::kUInt64, kHandleWidth,
                    MakeRef<HandleBuffer>(std::move(object)));
}

std::shared_ptr<const External> ObjectOf(const Var& handle) {
  const Var array = Expose(handle);
  const Graph graph;
  if (array.node()->op != Op::kData) return nullptr;
  const auto* buffer = dynamic_cast<const HandleBuffer*>(array.node()->buffer);
  return buffer != nullptr ? buffer->object() : nullptr;
}

std::vector<Var> RecordExternal(const Var& handle, const Var& mask, absl::Span<const Var> arguments,
                                uint8_t result_count) {
  bool is_valid = handle.type() == Type::kUInt64 && mask.type() == Type::kBool;
  absl::InlinedVector<const Var*, 8> lanes = {&mask};
  for (const Var& argument : arguments) {
    is_valid &= argument.type() == Type::kUInt32;
    lanes.push_back(&argument);
  }
  NodeSpec spec = LaneSpec("external", lanes);
  if (!is_valid || spec.backend != BackendId::kCpu) FailInternal("a malformed external call");
  const Var array = AddressedArray("external", handle, spec, /*writes=*/false);
  spec.type = Type::kUInt32;

  std::vector<Var> results(result_count);
  // A literal stands in for an array where a derivative does not need what is read from it.
  if (mask.Is(0) || spec.width == 0 || array.is_literal()) {
    results.assign(results.size(), Literal(spec.backend, spec.type, 0, Extent::Free(spec.width)));
    return results;
  }
  absl::InlinedVector<Node*, 9> operands = {array.node()};
  for (const Var* lane : lanes) operands.push_back(lane->node());

  spec.op = Op::kExternal;
  spec.mode = result_count;
  spec.result_count = result_count;
  const Var call = Graph().Add(spec, operands);
  spec.op = Op::kResult;
  spec.mode = 0;
  for (spec.bits = 0; spec.bits < results.size(); ++spec.bits) {
    Var result = Graph().Add(spec, {call.node()});
    results[spec.bits] = std::move(result);
  }
  return results;
}

}  // namespace tracejit::trace
