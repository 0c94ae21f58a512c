// For the sources of a cc_simd_library, which are compiled once for each instruction set.
//
// The linker keeps just one copy of an inline function, and it might be the one for AVX-512. So
// such a source exports only a constant table, as a specialisation for kTarget. Its functions are
// in an unnamed namespace, and those in the table are marked `gnu::flatten`.

#ifndef BACKENDS_CPU_SIMD_VECTOR_H_
#define BACKENDS_CPU_SIMD_VECTOR_H_

#include <immintrin.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "backends/cpu/simd/instruction_set.h"

namespace tracejit::cpu {

// Not `inline`: these differ between translation units.
#if defined(__AVX512F__)
constexpr InstructionSet kTarget = InstructionSet::kAvx512;
#elif defined(__AVX2__)
constexpr InstructionSet kTarget = InstructionSet::kAvx2;
#else
constexpr InstructionSet kTarget = InstructionSet::kBaseline;
#endif
constexpr size_t kVectorBytes = size_t{16} << static_cast<int>(kTarget);

template <typename T, size_t kLanes>
using Vector [[gnu::vector_size(kLanes * sizeof(T))]] = T;

// Neither needs alignment.
template <size_t kLanes, typename T>
[[gnu::always_inline]] inline Vector<T, kLanes> LoadVector(const T* source) {
  Vector<T, kLanes> vector;
  __builtin_memcpy(&vector, source, sizeof(vector));
  return vector;
}

template <typename V>
[[gnu::always_inline]] inline void StoreVector(void* target, V vector) {
  __builtin_memcpy(target, &vector, sizeof(vector));
}

// `a * b + c` on whole registers, fused where that is fast.
template <typename V>
[[gnu::always_inline]] inline V MultiplyAdd(V a, V b, V c) {
  if constexpr (std::is_same_v<V, Vector<float, 16>>) {
    return _mm512_fmadd_ps(a, b, c);
  } else if constexpr (std::is_same_v<V, Vector<double, 8>>) {
    return _mm512_fmadd_pd(a, b, c);
  } else if constexpr (std::is_same_v<V, Vector<float, 8>>) {
    return _mm256_fmadd_ps(a, b, c);
  } else if constexpr (std::is_same_v<V, Vector<double, 4>>) {
    return _mm256_fmadd_pd(a, b, c);
  } else {
    return a * b + c;
  }
}

// Loads `kLanes` bytes, each extended to the unsigned type T.
template <typename T, size_t kLanes>
[[gnu::always_inline]] inline Vector<T, kLanes> WidenBytes(const uint8_t* source) {
  // The compiler's own conversion goes lane by lane when it more than doubles the size.
  using Result = Vector<T, kLanes>;
  [[maybe_unused]] __m128i bytes = {};
  if constexpr (kLanes == 4) bytes = _mm_loadu_si32(source);
  if constexpr (kLanes == 8) bytes = _mm_loadu_si64(source);
  if constexpr (kLanes == 16) bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(source));
  if constexpr (sizeof(Result) == 64 && sizeof(T) == 4) {
    return reinterpret_cast<Result>(_mm512_maskz_cvtepu8_epi32(0xffff, bytes));
  } else if constexpr (sizeof(Result) == 64 && sizeof(T) == 8) {
    return reinterpret_cast<Result>(_mm512_maskz_cvtepu8_epi64(0xff, bytes));
  } else if constexpr (sizeof(Result) == 32 && sizeof(T) == 4) {
    return reinterpret_cast<Result>(_mm256_cvtepu8_epi32(bytes));
  } else if constexpr (sizeof(Result) == 32 && sizeof(T) == 8) {
    return reinterpret_cast<Result>(_mm256_cvtepu8_epi64(bytes));
  } else {
    return __builtin_convertvector(LoadVector<kLanes>(source), Result);
  }
}

// Stores the result of a comparison as bytes of 0 or 1.
template <typename Mask>
[[gnu::always_inline]] inline void StoreMask(uint8_t* target, Mask mask) {
  constexpr size_t kLanes = sizeof(mask) / sizeof(mask[0]);
  if constexpr (kTarget == InstructionSet::kAvx512 || sizeof(mask[0]) <= 2) {
    StoreVector(target, __builtin_convertvector(mask, Vector<uint8_t, kLanes>) & 1);
  } else {
    // The conversion would go lane by lane. A product spreads four sign bits over four bytes.
    uint64_t signs = 0;
    if constexpr (sizeof(mask) == 32) {
      signs = kLanes == 8 ? _mm256_movemask_ps(reinterpret_cast<__m256>(mask))
                          : _mm256_movemask_pd(reinterpret_cast<__m256d>(mask));
    } else {
      signs = kLanes == 4 ? _mm_movemask_ps(reinterpret_cast<__m128>(mask))
                          : _mm_movemask_pd(reinterpret_cast<__m128d>(mask));
    }
    if constexpr (kLanes == 8) signs = (signs | signs << 28) & 0xf0000000f;
    const uint64_t bytes = signs * 0x204081 & 0x0101010101010101;
    __builtin_memcpy(target, &bytes, kLanes);
  }
}

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_SIMD_VECTOR_H_
