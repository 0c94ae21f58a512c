#include "python/ext/control/captures.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ad/function/region.h"
#include "ir/registry/scope.h"
#include "python/ext/pytree.h"

namespace tracejit::python {

using array::Array;

bool SharesSlots(PyObject* a, PyObject* b) {
  absl::flat_hash_set<const Array*> slots;
  VisitSlots("while_loop", a, [&](Array& slot) { slots.insert(&slot); });
  bool shared = false;
  VisitSlots("while_loop", b, [&](Array& slot) { shared |= slots.contains(&slot); });
  return shared;
}

bool IsLive(Array& array) {
  bool has_contents = false;
  bool is_usable = array.type().is_jit();
  array::ForEachLeaf(array, [&](Array& leaf) {
    has_contents |= leaf.value.free_width() != 0;
    is_usable &= ad::IsUsable(leaf.value);
  });
  return has_contents && is_usable;
}

bool NoteEscape(Array& array, const std::string& place) {
  constexpr size_t kLongestList = 200;
  const std::string quoted = absl::StrCat("'", place, "'");
  bool is_symbolic = false;
  array::ForEachLeaf(array, [&](Array& leaf) {
    Scope* scope = leaf.value.var().scope();
    if (scope == nullptr) return;
    is_symbolic = true;
    std::string& places = scope->escaped_through;
    if (places.size() > kLongestList || absl::StrContains(places, quoted)) return;
    absl::StrAppend(&places, places.empty() ? "" : " and ", quoted);
  });
  return is_symbolic;
}

}  // namespace tracejit::python
