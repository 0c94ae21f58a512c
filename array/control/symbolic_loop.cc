// What a loop must carry is known only once its functions have run: they may rebind captured
// arrays, and the condition may have effects. So a recording that finds either is undone and starts
// again. An inner loop starts with the captured arrays of the one around it as state, which costs
// nothing if it leaves them alone. Each level of a nest then adds one recording, and does not
// double them.

#include "array/control/symbolic_loop.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <string>
#include <utility>

#include "ad/function/control_flow.h"
#include "ad/function/loop_region.h"
#include "array/control/captures.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"

namespace tracejit::array {
namespace {

constexpr int kMaxRecordings = 32;
// So many loops in one evaluation mostly come from a Python loop, and are then the same code. A few
// are faster in place, where their results may stay uniform and a derivative knows their trip
// counts.
constexpr uint64_t kMostInlineLoops = 8;

// Counts an outermost loop, and gives the number since the last evaluation. It affects speed only.
uint64_t CountPendingLoop() {
  static constinit std::atomic<uint64_t> evaluation = 0;
  static constinit std::atomic<uint64_t> count = 0;
  const uint64_t now = runtime::EvaluationCount();
  if (evaluation.exchange(now) != now) count = 0;
  return ++count;
}

void RefuseRace(const Var& first) {
  if (const Bits element = runtime::ReadElement(first, 0); element != kMaxWidth) {
    Fail(ErrorKind::kRuntime, kWhileLoop, ": one lane reads element ", element,
         " of an array, and another writes it. Lanes do not run in step, so what is read is "
         "arbitrary. Use scan() or iterate() for steps that couple the lanes.");
  }
}

// What earlier recordings have found out.
struct Findings {
  // A flat array that is the storage of a tensor is listed once, as whichever came first.
  void Add(Capture capture) {
    const Array* leaf = LeavesOf(*capture.array).at(0);
    const auto same = [&](const Capture& other) { return LeavesOf(*other.array)[0] == leaf; };
    if (std::ranges::none_of(captured, same)) captured.push_back(std::move(capture));
  }

  std::vector<Capture> captured;
  // The condition has effects, so it is recorded as the end of the iteration before.
  bool is_rotated = false;
};

class Recording {
 public:
  Recording(LoopCalls& calls, const Condition& entry, Findings& findings, bool as_call)
      : calls_(calls), entry_(entry), findings_(findings), as_call_(as_call) {}

  // Nothing if it has to start again.
  std::optional<RecordedLoop> Run() {
    Open();
    Arrays next(arrays_.begin(), arrays_.begin() + calls_.size());
    Var condition;
    Var next_condition;
    if (findings_.is_rotated) {
      condition = slots_.back()->value.var();
      calls_.Step(next);
      next_condition = calls_.Test(next).mask();
    } else {
      condition = calls_.Test(next).mask();
      const auto same = [](const ArrayRef& a, const ArrayRef& b) { return a.get() == b.get(); };
      findings_.is_rotated =
          recorder_->HasChanges() || !std::equal(next.begin(), next.end(), arrays_.begin(), same);
      if (findings_.is_rotated) {
        FindCaptures();
        return std::nullopt;
      }
      calls_.Step(next);
    }
    recorder_->CheckWrites();
    const bool has_aliases = calls_.FindAliases(recorder_->region());
    if (FindCaptures() || has_aliases) return std::nullopt;
    next.insert(next.end(), arrays_.begin() + static_cast<ptrdiff_t>(next.size()), arrays_.end());
    return Finish(condition, next, next_condition);
  }

 private:
  void Open() {
    for (size_t i = 0; i < calls_.size(); ++i) {
      initial_.push_back(Copy(calls_.original(i)));
      // A table that the loop around this one carries must be read as that loop sees it.
      arrays_.push_back(MapLeaves(calls_.original(i), calls_.original(i).type(), [&](Array& leaf) {
        return entry_.Governs(leaf) ? ad::Read(leaf) : leaf.value;
      }));
      names_.push_back(calls_.name(i));
    }
    for (const Capture& capture : findings_.captured) {
      initial_.push_back(Copy(*capture.array));
      arrays_.push_back(capture.array);
      names_.push_back(capture.name);
    }
    std::vector<std::string> slot_names;
    for (size_t i = 0; i < arrays_.size(); ++i) {
      ForEachLeaf(*arrays_[i], [&](Array& leaf) {
        if (!entry_.Governs(leaf)) return;
        slots_.emplace_back(&leaf);
        slot_names.push_back(names_[i]);
      });
    }
    if (findings_.is_rotated) {
      slots_.push_back(MakeRef<ad::Slot>(entry_.mask(), /*differentiable=*/false));
      slot_names.emplace_back("the condition");
    }
    recorder_.emplace(entry_.mask().backend(), slots_, std::move(slot_names));
    ad::LoopRegion& region = recorder_->region();
    region.entry = entry_.mask();
    for (const Capture& capture : findings_.captured) {
      region.captured.emplace_back(capture.array.get());
    }
  }

  bool FindCaptures() {
    recorder_->CheckWrites();
    std::vector<Capture> found =
        TakeCaptures(recorder_->region(), {kWhileLoop, entry_, calls_.describe(), slots_.size()});
    for (Capture& capture : found) {
      CommonLayout(kWhileLoop, capture.name, "after the loop's body", entry_, *capture.array,
                   *capture.after);
    }
    const size_t known = findings_.captured.size();
    for (Capture& capture : found) {
      if (entry_.Governs(*LeavesOf(*capture.array)[0])) findings_.Add(std::move(capture));
    }
    return findings_.captured.size() != known;
  }

  RecordedLoop Finish(const Var& condition, const Arrays& next, const Var& next_condition) {
    Arrays layouts;
    std::vector<ad::Value> values;
    for (size_t i = 0; i < next.size(); ++i) {
      layouts.push_back(Copy(CommonLayout(kWhileLoop, names_[i], "after the loop's body", entry_,
                                          *initial_[i], *next[i])));
      const std::vector<Array*> before = LeavesOf(*initial_[i]);
      const std::vector<Array*> after = LeavesOf(*next[i]);
      for (size_t j = 0; j < before.size(); ++j) {
        if (entry_.Governs(*before[j])) values.push_back(after[j]->value);
      }
    }
    if (next_condition) values.emplace_back(next_condition);
    const std::optional<std::vector<ad::Value>> finals =
        recorder_->Finish(condition, values, as_call_, RefuseRace);

    RecordedLoop loop = {.state = std::nullopt, .width = recorder_->width()};
    Arrays results;
    size_t position = 0;
    for (size_t i = 0; i < next.size(); ++i) {
      values.clear();
      ForEachLeaf(*initial_[i], [&](Array& leaf) {
        const bool is_governed = entry_.Governs(leaf);
        if (!finals) loop.widens.push_back(is_governed && recorder_->varies(position));
        values.push_back(finals && is_governed ? Final(i, leaf.value, position, *finals)
                                               : leaf.value);
        position += is_governed ? 1 : 0;
      });
      if (finals) results.push_back(entry_.Assemble(*layouts[i], values));
    }
    if (!finals) return loop;
    for (size_t i = calls_.size(); i < results.size(); ++i) {
      if (arrays_[i]->type().is_tensor()) Assign(*arrays_[i], *results[i]);
    }
    loop.state = calls_.Settle(initial_, results);
    return loop;
  }

  // The final value of state number `position`, which is a leaf of array `i` that began as
  // `before`.
  ad::Value Final(size_t i, const ad::Value& before, size_t position,
                  const std::vector<ad::Value>& finals) {
    const ad::TapedBody& body = recorder_->region().body();
    if (body.results[position] == body.parameters[position]) return before;
    const ad::Value& final = finals[position];
    if (final.var().node()->is_version && final.var() != ad::Unentered(before).var()) {
      ad::NoteVersion(final, ad::IdOf(before));
    }
    // The body may have kept its argument, and using one that varied must be an error.
    if (i < calls_.size()) slots_[position]->value = body.parameters[position].value();
    return final;
  }

  LoopCalls& calls_;
  const Condition& entry_;
  Findings& findings_;
  bool as_call_;
  // For the variables, and then for the captured arrays.
  Arrays initial_;
  Arrays arrays_;
  std::vector<std::string> names_;
  std::vector<Ref<ad::Slot>> slots_;
  std::optional<ad::LoopRecorder> recorder_;
};

}  // namespace

RecordedLoop RecordLoop(LoopCalls& calls, const Condition& entry, const Arrays& captured) {
  Findings findings;
  const auto presume = [&](Array& array) {
    const Array& leaf = array.type().is_tensor() ? array.storage() : array;
    if (!entry.Governs(leaf) || !ad::IsUsable(leaf.value)) return;
    findings.Add({ArrayRef(&array), {}, "a captured array"});
  };
  for (const ArrayRef& array : captured) {
    array->type().is_tensor() ? presume(*array) : ForEachLeaf(*array, presume);
  }
  if (const ad::LoopRegion* outer = ad::LoopRegion::Current()) {
    for (const Ref<ad::Slot>& slot : outer->captured) presume(static_cast<Array&>(*slot));
  }
  const bool as_call =
      ad::LoopRegion::Current() == nullptr && CountPendingLoop() > kMostInlineLoops;
  for (int attempt = 0; attempt < kMaxRecordings; ++attempt) {
    if (auto loop = Recording(calls, entry, findings, as_call).Run()) return *std::move(loop);
    calls.Restart();
  }
  Fail(ErrorKind::kRuntime, kWhileLoop, ": the body was called ", kMaxRecordings,
       " times, and changed other arrays from outside each time. Create them before the loop, or "
       "use mode=\"evaluated\".");
}

}  // namespace tracejit::array
