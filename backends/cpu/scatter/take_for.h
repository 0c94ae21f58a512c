// Chooses among the instances of a ScatterSink's `take`, for sinks that only copy their values.

#ifndef BACKENDS_CPU_SCATTER_TAKE_FOR_H_
#define BACKENDS_CPU_SCATTER_TAKE_FOR_H_

#include "backends/cpu/kernel_call.h"
#include "ir/base/type.h"

namespace tracejit::cpu {

// `instance` is a lambda whose template argument is the size of a value, in bytes.
template <typename Instance>
decltype(ScatterSink::take) TakeFor(Type type, Instance instance) {
  switch (SizeOf(type)) {
    case 1: return instance.template operator()<1>();
    case 2: return instance.template operator()<2>();
    case 4: return instance.template operator()<4>();
    default: return instance.template operator()<8>();
  }
}

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_SCATTER_TAKE_FOR_H_
