// Prints the table of docs/accuracy.md, and the worst arguments on the standard error.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string_view>

#include "absl/strings/numbers.h"
#include "ir/base/op.h"
#include "ir/base/type.h"
#include "ir/math/accuracy.h"

int main(int argc, char** argv) {
  using tracejit::Type;
  int samples = 1000000;
  if (argc >= 2 && (!absl::SimpleAtoi(argv[1], &samples) || samples < 1)) {
    std::fputs("Usage: measure_accuracy [SAMPLES for each function and type [FUNCTION...]]\n",
               stderr);
    return 2;
  }
  std::puts("| Function | Float16 | Float32 | Float64 |\n|---|---|---|---|");
  for (const tracejit::Op op : tracejit::math::ApproximatedOps()) {
    if (argc > 2 && std::count(argv + 2, argv + argc, std::string_view(Name(op))) == 0) continue;
    std::printf("| `%s` |", Name(op));
    for (const Type type : {Type::kFloat16, Type::kFloat32, Type::kFloat64}) {
      const auto [ulps, a, b] = tracejit::math::MeasureError(op, type, samples);
      std::printf(" %.2f |", std::ceil(ulps * 100) / 100);
      std::fprintf(stderr, "%s %s: %.3f at %.17g", Name(op), Name(type), ulps, a);
      if (Info(op).arity == 2) std::fprintf(stderr, ", %.17g", b);
      std::fputs("\n", stderr);
    }
    std::puts("");
  }
}
