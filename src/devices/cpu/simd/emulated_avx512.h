// AVX-512 through SIMDe on an AVX2 CPU, so that its tiles and tails can be tested anywhere.
#pragma once

#include <immintrin.h>

#include <simde/x86/avx512.h>

namespace sampan::cpu::SAMPAN_ISA {

// NOLINTBEGIN: these take the intrinsics' own names
#define _mm512_max_ps simde_mm512_max_ps
#define _mm512_min_ps simde_mm512_min_ps
#define _mm512_sqrt_ps simde_mm512_sqrt_ps
#define _mm512_fmadd_ps simde_mm512_fmadd_ps
#define _mm512_fmadd_pd simde_mm512_fmadd_pd
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm512_maskz_loadu_ps masked_load
#define _mm512_mask_storeu_ps masked_store
// NOLINTEND

// SIMDe has no masked memory access that leaves the other lanes' addresses untouched.
inline simde__m512 masked_load(unsigned mask, const void* from) {
  simde__m512 v{};
  __builtin_memcpy(&v, from, sizeof(float) * __builtin_popcount(mask));
  return v;
}

inline void masked_store(void* to, unsigned mask, simde__m512 v) {
  __builtin_memcpy(to, &v, sizeof(float) * __builtin_popcount(mask));
}

}  // namespace sampan::cpu::SAMPAN_ISA
