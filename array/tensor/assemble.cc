#include "array/tensor/assemble.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "ad/tape/ops.h"
#include "ad/tape/plain_rule.h"
#include "ad/tape/rule.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::array {
namespace {

// A chain of differentiable scatters would search for the winner of each element, and copy the
// adjoint once for each piece. Places never overlap, so each piece just reads its own.
class AssembleRule final : public ad::PlainRule {
 public:
  AssembleRule(uint32_t width, std::vector<View> places)
      : width_(width), places_(std::move(places)) {}

  std::string name() const override { return "assemble"; }

  std::vector<ad::Value> Forward(const ad::RuleCall& call) override {
    std::vector<ad::Value> tangents(call.seeds.begin(), call.seeds.end());
    for (size_t i = 0; i < tangents.size(); ++i) {
      if (!tangents[i]) tangents[i] = ad::Like(call.inputs[i], 0);
    }
    return {Assemble(width_, tangents, places_)};
  }

  void Backward(const ad::RuleCall& call, ad::Adjoints& adjoints) override {
    if (!call.seeds[0]) return;
    const ad::Value seed = ad::Broadcast(call.seeds[0], width_);
    for (size_t i = 0; i < places_.size(); ++i) {
      if (adjoints.Wants(i)) adjoints.Add(i, Read(seed, places_[i]));
    }
  }

 private:
  uint32_t width_;
  std::vector<View> places_;
};

Var Write(uint32_t width, absl::Span<const ad::Value> pieces, absl::Span<const View> places) {
  const BackendId backend = pieces[0].backend();
  const Type type = pieces[0].type();
  const auto is_number = [&](const View& place) {
    return pieces[&place - places.data()].var().is_literal() && ElementCount(place.shape) == 1;
  };
  if (std::all_of(places.begin(), places.end(), is_number)) {
    return runtime::Upload(backend, type, width, [&](void* memory) {
      for (size_t i = 0; i < pieces.size(); ++i) {
        const Bits bits = pieces[i].var().literal();
        std::memcpy(static_cast<char*>(memory) + (places[i].offset * SizeOf(type)), &bits,
                    SizeOf(type));
      }
    });
  }
  Var result = trace::Literal(backend, type, 0, width);
  bool disjoint = false;
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (ElementCount(places[i].shape) == 0) continue;
    result = trace::Scatter(ReduceOp::kNone, result, pieces[i].var(), Positions(backend, places[i]),
                            trace::True(backend), std::exchange(disjoint, true));
  }
  return result;
}

}  // namespace

ad::Value Assemble(uint32_t width, absl::Span<const ad::Value> pieces, std::vector<View> places) {
  if (pieces.size() == 1 && places[0].IsIdentity(width)) return ad::Broadcast(pieces[0], width);
  const Var result = Write(width, pieces, places);
  if (!ad::NeedsRecording(pieces)) return result;
  return ad::Attach(MakeRef<AssembleRule>(width, std::move(places)), pieces, {result}, 0)[0];
}

Dense Concatenate(absl::string_view call, absl::Span<const Dense> parts, int64_t axis) {
  const size_t along = NormalizeAxis(call, axis, parts[0].shape.size());
  Shape shape = parts[0].shape;
  shape[along] = 0;
  for (const Dense& part : parts) {
    const bool same_rank = part.shape.size() == shape.size();
    Shape expected = shape;
    if (same_rank) expected[along] = part.shape[along];
    if (part.shape != expected) {
      Fail(ErrorKind::kType, call, ": the shapes ", ShapeText(parts[0].shape), " and ",
           ShapeText(part.shape), " cannot be joined. They may differ along axis ", along,
           " only.");
    }
    shape[along] = trace::CheckedWidth(static_cast<uint64_t>(shape[along]) + part.shape[along]);
  }
  const uint32_t width = ElementCount(shape);
  View place = View::RowMajor(shape);
  std::vector<ad::Value> pieces;
  std::vector<View> places;
  for (const Dense& part : parts) {
    place.shape = part.shape;
    pieces.push_back(part.value);
    places.push_back(place);
    if (width != 0) place.offset += part.shape[along] * place.strides[along];
  }
  return {std::move(shape), Assemble(width, pieces, std::move(places))};
}

}  // namespace tracejit::array
