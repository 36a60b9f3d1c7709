// The squared L2 distance between two stored rows, from their codes alone. One thread works it out.
#pragma once
#include "../storage/projection.cuh"

struct CodePair {
  float apart;  // 0 for copies
  float noise;  // how much of that is the two codes' rounding, unless they are nearly the same

  INLINE CodePair(const Descriptor& index, u32 a, u32 b) {
    const DeviceCodes& codes = index.codes;
    int a_square = 0;
    int b_square = 0;
    int product = 0;
    auto add = [&](int x, int y) {
      a_square = __dp4a(x, x, a_square);
      b_square = __dp4a(y, y, b_square);
      product = __dp4a(x, y, product);
    };
    // Each high nibble becomes a signed byte of 16 times its value.
    auto high = [](u32 word) { return (word & 0xf0f0f0f0u) ^ 0x88888888u; };
    auto add_words = [&](u32 x, u32 y) {
      if (codes.bits == 8) return add(x, y);
      add(high(x), high(y));
      add(high(x << 4), high(y << 4));
    };
    u32 bytes = codes.stride - (index.has_short_codes() ? FACTORS_BYTES : 0);
#pragma unroll 4
    for (u32 i = 0; i < bytes / 8; i++) {
      uint2 x = __ldg((const uint2*)codes.row(a) + i);
      uint2 y = __ldg((const uint2*)codes.row(b) + i);
      add_words(x.x, y.x);
      add_words(x.y, y.y);
    }
    float a_step = codes.factors[a].scale;
    float b_step = codes.factors[b].scale;
    float unit = codes.bits == 8 ? 1 : 1.f / 256;
    apart = (a_step - b_step) * (a_step * (unit * a_square) - b_step * (unit * b_square)) +
            a_step * b_step * (unit * (a_square + b_square - 2 * product));
    noise = bytes * 8 / codes.bits * ROUNDING_ERROR * ROUNDING_ERROR * (a_step * a_step + b_step * b_step);
  }
};
