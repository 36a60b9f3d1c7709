// All distances between 128 coded "askers" and 128 coded "members", by one block of 8 warps.
// Byte codes go through tensor cores. Float codes, for data that bytes cannot resolve, are
// subtracted directly, which cancels nothing.
#pragma once
#include "ptx.cuh"
#include "records.cuh"

constexpr u32 TILE = 128, TILE_THREADS = 256;
// A slab is SLICE bytes of each of a tile's rows, in shared memory.
constexpr u32 SLICE = 128, SLAB_BYTES = TILE * SLICE;

// The 16-byte pieces of a row are permuted by its number, so that a column meets every bank.
INLINE u8* slab_piece(u8* slab, u32 row, u32 piece) { return slab + row * SLICE + (piece ^ row % 8) * 16; }

// A thread copies one piece of each of four rows.
INLINE u32 copied_row(u32 i) { return threadIdx.x / 8 + 32 * i; }

INLINE void start_slab_copy(u8* slab, const Codes& codes, const u32 (&rows)[4], u32 slice) {
  u32 piece = threadIdx.x % 8;
#pragma unroll
  for (u32 i = 0; i < 4; i++)
    copy_async_16(slab_piece(slab, copied_row(i), piece), codes.row(rows[i]) + slice * SLICE + piece * 16);
}

// A warp owns 32 askers x 64 members, and a thread 4 x 16 of those, as the tensor cores deal them.
INLINE u32 first_asker_of_warp() { return warp_id() / 2 * 32; }
INLINE u32 first_member_of_warp() { return warp_id() % 2 * 64; }
INLINE u32 own_asker(u32 a) { return first_asker_of_warp() + lane_id() / 4 + 8 * a; }
// Eight threads share an asker. `sharer` says which, and `m` which of its 16 members.
INLINE u32 own_sharer() { return warp_id() % 2 * 4 + lane_id() % 4; }
INLINE u32 member_of(u32 sharer, u32 m) { return sharer / 4 * 64 + sharer % 4 * 2 + m / 2 * 8 + m % 2; }
INLINE u32 own_member(u32 m) { return member_of(own_sharer(), m); }

struct ByteTile {
  int dots[2][8][4] = {};

  INLINE void add(u8* askers, u8* members) {
    u32 lane = lane_id();
#pragma unroll
    for (u32 piece = 0; piece < SLICE / 16; piece += 2) {
      uint4 a[2];
#pragma unroll
      for (u32 i = 0; i < 2; i++)
        a[i] =
            load_matrices(slab_piece(askers, first_asker_of_warp() + 16 * i + lane % 16, piece + lane / 16));
#pragma unroll
      for (u32 j = 0; j < 8; j += 2) {
        u32 row = first_member_of_warp() + 8 * j + lane / 16 * 8 + lane % 8;
        uint4 b = load_matrices(slab_piece(members, row, piece + lane / 8 % 2));
#pragma unroll
        for (u32 i = 0; i < 2; i++) {
          multiply_matrices(dots[i][j], a[i], b.x, b.y);
          multiply_matrices(dots[i][j + 1], a[i], b.z, b.w);
        }
      }
    }
  }

  INLINE float distance(u32 a, u32 m, Factors asker, Factors member) const {
    float dot = dots[a / 2][m / 2][a % 2 * 2 + m % 2];
    return fmaf(dot * (-2 * asker.scale), member.scale, asker.bias + member.bias);
  }
};

struct FloatTile {
  float squares[4][16] = {};

  INLINE void add(u8* askers, u8* members) {
#pragma unroll 1
    for (u32 piece = 0; piece < SLICE / 16; piece++) {
      float4 asker[4];
#pragma unroll
      for (u32 a = 0; a < 4; a++) asker[a] = *(float4*)slab_piece(askers, own_asker(a), piece);
#pragma unroll
      for (u32 m = 0; m < 16; m++) {
        float4 member = *(float4*)slab_piece(members, own_member(m), piece);
#pragma unroll
        for (u32 a = 0; a < 4; a++) {
          float x = asker[a].x - member.x, y = asker[a].y - member.y, z = asker[a].z - member.z,
                w = asker[a].w - member.w;
          squares[a][m] = fmaf(x, x, fmaf(y, y, fmaf(z, z, fmaf(w, w, squares[a][m]))));
        }
      }
    }
  }

  INLINE float distance(u32 a, u32 m, Factors asker, Factors member) const {
    return squares[a][m] + asker.bias + member.bias;
  }
};
