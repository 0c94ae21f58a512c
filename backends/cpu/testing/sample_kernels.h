// Kernels of the usual kinds, for tests and benchmarks. Buffers are listed in the order of slots,
// and are Float32 unless a comment says otherwise.

#ifndef BACKENDS_CPU_TESTING_SAMPLE_KERNELS_H_
#define BACKENDS_CPU_TESTING_SAMPLE_KERNELS_H_

#include <cstdint>
#include <memory>

#include "ir/kernel/kernel.h"

namespace tracejit::cpu::samples {

using Sample = std::shared_ptr<const Kernel>;

// x, y, and 2.5 x + y.
Sample Axpy();
// x, y, and the sum of (x - y)^2.
Sample SquaredDistance();
// x, and the result of `steps` dependent multiply-adds.
Sample Polynomial(int steps);
// x, and an irregular formula of about `size` operations, half of which revisit early values.
Sample Formula(int size);
// x, and a formula of log, exp and erf that is computed in `type`.
Sample Functions(Type type);
// x, and the sums that correlate a signal with `count` sines and cosines.
Sample Spectrum(int count);
// Where a walk of a few random steps ends. Their number differs widely between lanes.
Sample RandomWalk();
// x in [0, 1), and `bins` sums of it.
Sample Histogram(uint32_t bins);
// x in [0, 1), a table of `size` elements, and the sum of `count` checked look-ups.
Sample Lookup(uint32_t size, int count);
// The UInt32 iteration counts of an image that is 1024 pixels wide.
Sample Mandelbrot();
// An angle, and the same after `steps` steps of a pendulum.
Sample Pendulum(uint32_t steps);
// x, and the result of `calls` dependent calls of one function of ten sines.
Sample SharedFunction(int calls);

}  // namespace tracejit::cpu::samples

#endif  // BACKENDS_CPU_TESTING_SAMPLE_KERNELS_H_
