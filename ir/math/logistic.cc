#include "ir/math/logistic.h"

#include "ir/math/exponential.h"
#include "ir/math/expression.h"
#include "ir/math/logarithm.h"

namespace tracejit::math {

Expression Sigmoid(Expression x) {
  const Expression tail = Exp(-Abs(x));
  return Select(x < 0, tail, 1) / (1 + tail);
}

Expression Softplus(Expression x) { return Select(x > 0, x, 0) + BoundedLog1p(Exp(-Abs(x))); }

Expression LogAddExp(Expression a, Expression b) {
  const Expression high = Select(a < b, b, a);
  const Expression low = Select(a < b, a, b);
  // Equal infinities have no difference.
  const Expression gap = Select(a == b, 0, low - high);
  // The exponential would magnify what the difference lost in rounding.
  const Expression lost = (low - gap) - high;
  const Expression tail = Exp(gap);
  return high + BoundedLog1p(Select(Abs(lost) < 1, Fma(tail, lost, tail), tail));
}

}  // namespace tracejit::math
