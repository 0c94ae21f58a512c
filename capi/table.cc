#include "capi/table.h"

#include <map>
#include <mutex>

#include "absl/strings/str_cat.h"

namespace tracejit::capi {
namespace {

struct Table {
  std::mutex mutex;
  std::map<std::string, Function> functions;
};

Table& GetTable() {
  static auto* const kTable = new Table;
  return *kTable;
}

}  // namespace

void Add(absl::string_view name, size_t arity, std::function<Owned(Call, const Value*)> body) {
  Table& table = GetTable();
  const std::scoped_lock lock(table.mutex);
  table.functions.try_emplace(
      std::string(name), Function{absl::StrCat("tracejit::", name, "()"), arity, std::move(body)});
}

const Function* Find(absl::string_view name) {
  Table& table = GetTable();
  const std::scoped_lock lock(table.mutex);
  const auto found = table.functions.find(std::string(name));
  return found != table.functions.end() ? &found->second : nullptr;
}

}  // namespace tracejit::capi
