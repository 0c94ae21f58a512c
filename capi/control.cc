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
#include "array/core/create.h"
#include "capi/callbacks.h"
#include "capi/subjects.h"
#include "capi/table.h"
#include "ir/base/error.h"

namespace tracejit::capi {
namespace {

Arrays WhileLoop(Call, const Arrays& state, const Callback& condition, const Callback& body) {
  const auto run = [](const Callback& callback, Arrays& current) {
    Reply reply = Invoke(callback, Owned::List(Owned::Shared(current)));
    current = std::move(reply.first);
    return std::move(reply.second);
  };
  return array::WhileLoop(
      state, [&](Arrays& current) { return run(condition, current).at(0); },
      [&](Arrays& current) { run(body, current); });
}

// The arms of a statement, which one callback runs by their numbers. It has their arguments
// already.
class NumberedArms {
 public:
  NumberedArms(int64_t count, const Callback& callback, const Arrays& references) {
    arms_.reserve(count);
    for (int64_t number = 0; number < count; ++number) {
      arms_.emplace_back([&callback, number](const Arrays&) {
        return Invoke(callback, Owned::List(number)).first;
      });
      targets_.push_back(&arms_.back());
    }
    absl::flat_hash_set<const array::Array*> seen;
    for (const ArrayRef& array : references) {
      if (seen.insert(array.get()).second) options_.references.push_back(array);
    }
  }

  Arrays If(const array::Array& condition, const Arrays& arguments) const {
    return IfStmt(arguments, condition, arms_.at(0), arms_.at(1), options_);
  }
  Arrays Switch(const array::Array& index, const array::Array& active,
                const Arrays& arguments) const {
    return array::Switch(index, active, targets_, arguments, options_);
  }

 private:
  std::vector<array::Arm> arms_;
  std::vector<const array::Arm*> targets_;
  array::BranchOptions options_;
};

Arrays IfStmt(Call, const ArrayRef& condition, int64_t count, const Callback& callback,
              const Arrays& copies, const Arrays& references) {
  return NumberedArms(count, callback, references).If(*condition, copies);
}

Arrays Switch(Call, const ArrayRef& index, int64_t count, const Callback& callback,
              const Arrays& copies, const Arrays& references) {
  return NumberedArms(count, callback, references)
      .Switch(*Copy(*index), *Constant(index->type().mask(), 1), copies);
}

// `number` counts the objects from 1, and is 0 for null.
Arrays Dispatch(Call call, const ArrayRef& number, int64_t count, const Callback& callback,
                const Arrays& copies, const Arrays& references) {
  if (count == 0) {
    Fail(ErrorKind::kValue, call,
         ": the array knows no object whose method could be recorded. If a loop gives it objects "
         "later, "
         "start it with an inactive gather from the array that has them.");
  }
  const ad::Value& lanes = number->value;
  return NumberedArms(count, callback, references)
      .Switch(*MakeFlat(lanes - 1), *MakeFlat(~ad::Equal(lanes, 0)), copies);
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
    Reply reply = Invoke(step, Owned::List(Owned::Shared(current), Owned::Shared(x)));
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
