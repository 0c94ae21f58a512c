#include "ad/function/scan_rule.h"

#include <string>
#include <utility>

#include "ad/rules/memory.h"
#include "ad/sweep/sweep.h"
#include "ad/tape/ops.h"
#include "ir/base/error.h"
#include "ir/schedule/iterate.h"
#include "ir/trace/builder.h"

namespace tracejit::ad {
namespace {

// A scan that is being put together.
struct NewScan {
  // `next` may come later, but in the same order.
  Value Carry(const Value& first, bool differentiable) {
    initial.push_back(first);
    return body.AddCarry(first, differentiable);
  }
  Value Row(const Value& array, uint32_t width) {
    xs.push_back(array);
    return body.AddRow(array, width);
  }
  std::vector<Value> Run() const { return Scan(body, initial, xs, options); }

  ScanBody body;
  std::vector<Value> initial = {};
  std::vector<Value> xs = {};
  ScanOptions options = {};
};

// `derivative`, which may be empty or narrow, with the type and width of `like`.
Value Filled(const Value& derivative, const Var& like) {
  if (!derivative) return trace::ZerosLike(like);
  return Broadcast(Cast(derivative, like.type()), like.width());
}

class ScanRule : public Rule, public ReferenceHolder {
 public:
  ScanRule(ScanBody body, ScanFlow flow, ScanOptions options, std::vector<Var> histories)
      : body_(std::move(body)),
        flow_(std::move(flow)),
        options_(std::move(options)),
        histories_(std::move(histories)),
        carries_(body_.carries.size()),
        parameters_(carries_ + body_.rows.size()) {
    if (!options_.progress.empty()) options_.progress = "derivative of " + options_.progress;
  }

  std::string name() const override { return "scan"; }

  void VisitReferences(ReferenceVisitor& visitor) const override {
    for (const auto* edges : {&body_.carries, &body_.rows, &body_.next, &body_.outputs}) {
      for (const Edge& edge : *edges) visitor.VisitNode(edge.node());
    }
    flow_.VisitReferences(visitor);
  }

  std::vector<Value> Forward(const RuleCall& call) override {
    std::vector<bool> seeded;
    seeded.reserve(call.seeds.size());
    for (const Value& seed : call.seeds) seeded.push_back(static_cast<bool>(seed));
    const ScanFlow::Reach reach = flow_.From(std::move(seeded));

    NewScan scan = Replay(call);
    std::vector<Value> tangents(flow_.slice().size());
    std::vector<Value> constants;
    for (size_t i = 0; i < reach.inputs.size(); ++i) {
      if (!reach.inputs[i]) continue;
      CheckWhole(call.inputs[i].var());
      const Value seed = Filled(call.seeds[i], call.inputs[i].var());
      const Value tangent = i >= carries_ && i < parameters_
                                ? scan.Row(seed, body_.rows[i - carries_].var.width())
                                : scan.Carry(seed, call.differentiable);
      if (i >= parameters_) constants.push_back(tangent);
      if (flow_.inputs()[i] != kNoEntry) tangents[flow_.inputs()[i]] = tangent;
    }
    SweepForward(flow_.slice(), {.differentiable = call.differentiable}, tangents);

    std::vector<size_t> positions(reach.results.size());
    for (size_t i = 0; i < reach.results.size(); ++i) {
      if (!reach.results[i]) continue;
      const EntryId id = flow_.results()[i];
      const Value tangent = Filled(id == kNoEntry ? Value() : tangents[id], Result(i).var);
      if (i < carries_) {
        positions[i] = scan.body.next.size();
        scan.body.next.emplace_back(tangent);
        continue;
      }
      positions[i] = scan.initial.size() + scan.body.outputs.size();
      scan.body.outputs.emplace_back(tangent);
      if (!options_.widths.empty()) scan.options.widths.push_back(options_.widths[i - carries_]);
    }
    for (const Value& constant : constants) scan.body.next.emplace_back(constant);

    const std::vector<Value> results = scan.Run();
    std::vector<Value> outputs(positions.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (reach.results[i]) outputs[i] = results[positions[i]];
    }
    return outputs;
  }

  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    std::vector<bool> wanted;
    std::vector<bool> seeded;
    wanted.reserve(call.inputs.size());
    seeded.reserve(call.seeds.size());
    for (size_t i = 0; i < call.inputs.size(); ++i) wanted.push_back(adjoints.Wants(i));
    for (const Value& seed : call.seeds) seeded.push_back(static_cast<bool>(seed));
    const ScanFlow::Reach ahead = flow_.From(std::move(wanted));
    const ScanFlow::Reach behind = flow_.To(std::move(seeded));
    const auto flows = [&](size_t input) { return ahead.inputs[input] && behind.inputs[input]; };

    NewScan scan = Empty();
    scan.options.is_reversed = !options_.is_reversed;
    const auto zeros = [&](EntryId id) { return BackwardSweep::Zeros(flow_.slice()[id].node()); };
    BackwardSweep sweep(flow_.slice(), {.differentiable = call.differentiable}, ahead.entries,
                        zeros);
    for (size_t i = 0; i < call.seeds.size(); ++i) {
      if (!ahead.results[i] || !behind.results[i]) continue;
      const Var& like = Result(i).var;
      const Value cotangent =
          i < carries_ ? scan.Carry(Filled(call.seeds[i], like), call.differentiable)
                       : scan.Row(Broadcast(call.seeds[i], StackedWidth(i)), like.width());
      if (flow_.results()[i] != kNoEntry) sweep.Seed(flow_.results()[i], cotangent);
    }
    std::vector<Value> sums(call.inputs.size());
    for (size_t i = parameters_; i < sums.size(); ++i) {
      if (!flows(i)) continue;
      const Var& like = call.inputs[i].var();
      CheckWhole(like);
      const Type type = like.width() == 1 ? Type::kFloat64 : SumType(like.type());
      Value sum = scan.Carry(trace::Cast(like, type), call.differentiable);
      // What the body gathers from is added to in place, so that a step costs no more than it
      // reads.
      if (type == like.type()) {
        sweep.adjoint(flow_.inputs()[i]).accumulators.push_back({std::move(sum)});
      } else {
        sums[i] = std::move(sum);
      }
    }
    sweep.Run();

    std::vector<size_t> carried;
    std::vector<size_t> stacked;
    for (size_t i = 0; i < sums.size(); ++i) {
      if (!flows(i)) continue;
      const Value term = flow_.inputs()[i] == kNoEntry ? Value() : sweep.Take(flow_.inputs()[i]);
      if (i >= carries_ && i < parameters_) {
        stacked.push_back(i);
        scan.body.outputs.emplace_back(Filled(term, body_.rows[i - carries_].var));
        scan.options.widths.push_back(call.inputs[i].width());
        continue;
      }
      const Var& like = scan.initial[carried.size()].var();
      carried.push_back(i);
      scan.body.next.emplace_back(AddTerms(sums[i], term || !sums[i] ? Filled(term, like) : term));
    }
    AddPrimals(scan, call);

    const std::vector<Value> results = scan.Run();
    for (size_t k = 0; k < carried.size(); ++k) {
      adjoints.Add(carried[k], Cast(results[k], call.inputs[carried[k]].type()));
    }
    for (size_t k = 0; k < stacked.size(); ++k) {
      adjoints.Add(stacked[k], results[scan.initial.size() + k]);
    }
  }

 private:
  static void CheckWhole(const Var& input) {
    if (input.length() == 0) return;
    Fail(ErrorKind::kRuntime,
         "tracejit.scan(): there is no derivative by a local array from outside the body. Fill it "
         "inside the body.");
  }

  static Edge Shared(const Edge& edge, const RuleCall& call) {
    return call.differentiable ? edge : Edge(edge.var, nullptr);
  }

  const Edge& Result(size_t i) const {
    return i < carries_ ? body_.next[i] : body_.outputs[i - carries_];
  }

  uint32_t StackedWidth(size_t result) const {
    return options_.widths.empty() ? options_.length * Result(result).var.width()
                                   : options_.widths[result - carries_];
  }

  NewScan Empty() const {
    NewScan scan = {.body = {}, .options = options_};
    scan.body.first_node = body_.first_node;
    scan.options.widths.clear();
    return scan;
  }

  void AddRows(NewScan& scan, const RuleCall& call) const {
    for (size_t i = carries_; i < parameters_; ++i) {
      scan.body.rows.push_back(Shared(body_.rows[i - carries_], call));
      scan.xs.push_back(call.inputs[i]);
    }
  }

  // This scan without its outputs.
  NewScan Replay(const RuleCall& call) const {
    NewScan scan = Empty();
    for (size_t i = 0; i < carries_; ++i) {
      scan.body.carries.push_back(Shared(body_.carries[i], call));
      scan.body.next.push_back(Shared(body_.next[i], call));
      scan.initial.push_back(call.inputs[i]);
    }
    AddRows(scan, call);
    return scan;
  }

  // Gives the transposed body the rows and the carries that the step had.
  void AddPrimals(NewScan& scan, const RuleCall& call) const {
    std::vector<Var> results;
    std::vector<Var> carries;
    carries.reserve(body_.carries.size());
    for (const auto* edges : {&scan.body.next, &scan.body.outputs}) {
      for (const Edge& result : *edges) results.push_back(result.var);
    }
    for (const Edge& carry : body_.carries) carries.push_back(carry.var);
    const std::vector<bool> used = schedule::UsedBy(results, carries);

    AddRows(scan, call);
    NewScan storing = Replay(call);
    std::vector<size_t> missing;
    for (size_t i = 0; i < carries_; ++i) {
      if (!used[i] && !call.differentiable) continue;
      const Edge carry = Shared(body_.carries[i], call);
      if (body_.IsConstant(i) || (options_.length == 1 && !options_.count)) {
        scan.body.carries.push_back(carry);
        scan.body.next.push_back(carry);
        scan.initial.push_back(call.inputs[i]);
        continue;
      }
      // The stored values are not on the tape.
      if (!histories_[i] || call.differentiable) {
        missing.push_back(scan.xs.size());
        storing.body.outputs.push_back(carry);
      }
      scan.body.rows.push_back(carry);
      scan.xs.emplace_back(histories_[i]);
    }
    if (missing.empty()) return;
    const std::vector<Value> stored = storing.Run();
    for (size_t k = 0; k < missing.size(); ++k) scan.xs[missing[k]] = stored[carries_ + k];
  }

  ScanBody body_;
  ScanFlow flow_;
  ScanOptions options_;
  std::vector<Var> histories_;
  size_t carries_;
  size_t parameters_;
};

}  // namespace

Ref<Rule> MakeScanRule(ScanBody body, ScanFlow flow, ScanOptions options,
                       std::vector<Var> histories) {
  return MakeRef<ScanRule>(std::move(body), std::move(flow), std::move(options),
                           std::move(histories));
}

}  // namespace tracejit::ad
