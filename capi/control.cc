// Loops, branches and scans. Their callbacks get the drivers' own slots.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "ad/tape/ops.h"
#include "array/control/branches.h"
#include "array/control/loops.h"
#include "array/control/scan.h"
#include "capi/callbacks.h"
#include "capi/releases.h"
#include "capi/subjects.h"
#include "capi/table.h"
#include "ir/base/error.h"

namespace tracejit::capi {
namespace {

// Calls a statement's function, whose `arguments` hold the slots `lent`.
Reply InvokeWatched(Call call, const Callback& callback, Owned arguments, const Arrays& lent) {
  ReleaseWatch watch(lent);
  Reply reply = Invoke(callback, std::move(arguments));
  watch.Check(call);
  return reply;
}

Arrays Joined(Arrays first, const Arrays& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Arrays WhileLoop(Call call, const Arrays& state, const Callback& condition, const Callback& body) {
  const auto run = [&](const Callback& callback, Arrays& current) {
    Reply reply = InvokeWatched(call, callback, Owned::List(Owned::Shared(current)), current);
    current = std::move(reply.first);
    return std::move(reply.second);
  };
  return array::WhileLoop(
      state, [&](Arrays& current) { return run(condition, current).at(0); },
      [&](Arrays& current) { run(body, current); });
}

// The arms of a statement, which one callback runs by their numbers. It has their arguments
// already, and gets the slots that those had at first.
class NumberedArms {
 public:
  NumberedArms(Call call, int64_t count, const Callback& callback, const Arrays& copies,
               const Arrays& references)
      : copies_(copies), slots_(Joined(copies, references)) {
    arms_.reserve(count);
    for (int64_t number = 0; number < count; ++number) {
      arms_.emplace_back([this, call, &callback, number](const Arrays&) {
        return InvokeWatched(call, callback, Owned::List(number, Owned::Shared(slots_)), slots_)
            .first;
      });
      targets_.push_back(&arms_.back());
    }
    absl::flat_hash_set<const array::Array*> seen;
    for (const ArrayRef& array : references) {
      if (seen.insert(array.get()).second) options_.references.push_back(array);
    }
  }

  Arrays If(const array::Array& condition) const {
    return IfStmt(copies_, condition, arms_.at(0), arms_.at(1), options_);
  }
  Arrays Switch(const array::Array& index, const array::Array& active) const {
    return array::Switch(index, active, targets_, copies_, options_);
  }

 private:
  const Arrays& copies_;
  Arrays slots_;
  std::vector<array::Arm> arms_;
  std::vector<const array::Arm*> targets_;
  array::BranchOptions options_;
};

// `choice` is the condition.
Arrays IfStmt(Call call, const Arrays& choice, int64_t count, const Callback& callback,
              const Arrays& copies, const Arrays& references) {
  return NumberedArms(call, count, callback, copies, references).If(*choice.at(0));
}

// `choice` is the index and the mask.
Arrays Switch(Call call, const Arrays& choice, int64_t count, const Callback& callback,
              const Arrays& copies, const Arrays& references) {
  return NumberedArms(call, count, callback, copies, references)
      .Switch(*Copy(*choice.at(0)), *Copy(*choice.at(1)));
}

// `choice` is a number, which counts the objects from 1 and is 0 for null.
Arrays Dispatch(Call call, const Arrays& choice, int64_t count, const Callback& callback,
                const Arrays& copies, const Arrays& references) {
  if (count == 0) {
    Fail(ErrorKind::kValue, call,
         ": the array knows no object whose method could be recorded. If a loop gives it objects "
         "later, "
         "start it with an inactive gather from the array that has them.");
  }
  const ad::Value& lanes = choice.at(0)->value;
  return NumberedArms(call, count, callback, copies, references)
      .Switch(*MakeFlat(lanes - 1), *MakeFlat(~ad::Equal(lanes, 0)));
}

// `length` and `budget` have one number, or none.
Owned Scan(Call call, const Arrays& carry, const Arrays& xs, const Callback& step,
           const Integers& length, bool reverse, const Integers& budget) {
  array::ScanOptions options = {.reverse = reverse};
  if (!length.empty()) options.length = length[0];
  if (!budget.empty()) {
    if (budget[0] < 0) Fail(ErrorKind::kValue, call, ": the memory budget is negative.");
    options.memory_budget = budget[0];
  }
  for (size_t i = 0; i < carry.size(); ++i) options.names.push_back(absl::StrCat("carry[", i, "]"));
  for (size_t i = 0; i < xs.size(); ++i) options.names.push_back(absl::StrCat("xs[", i, "]"));
  const auto run = [&](const Arrays& current, const Arrays& x) {
    Reply reply = InvokeWatched(call, step, Owned::List(Owned::Shared(current), Owned::Shared(x)),
                                Joined(current, x));
    return array::ScanResult{std::move(reply.first), std::move(reply.second)};
  };
  array::ScanResult result = array::Scan(carry, xs, run, options);
  return Owned::List(std::move(result.carry), std::move(result.outputs));
}

}  // namespace

void DefineControl() {
  Define<WhileLoop>("while_loop");
  Define<IfStmt>("if_stmt");
  Define<Switch>("switch");
  Define<Dispatch>("dispatch");
  Define<Scan>("scan");
}

}  // namespace tracejit::capi
