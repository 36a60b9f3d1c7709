// All distances between 128 coded queries and 128 coded base rows, by one block of 8 warps.
// Codes of bytes or bits go through tensor cores. Float codes, for data that bytes cannot resolve, are
// subtracted directly, which cancels nothing.
#pragma once
#include "../common/ptx.cuh"
#include "../storage/descriptor.cuh"

HOST_TOO constexpr u32 TILE = 128;
HOST_TOO constexpr u32 TILE_THREADS = 256;
// A slab is SLICE bytes of each of a tile's rows, in shared memory.
HOST_TOO constexpr u32 SLICE = 128;
constexpr u32 SLAB_BYTES = TILE * SLICE;

// The 16-byte pieces of a row are permuted by its number, so that a column meets every bank.
INLINE u8* slab_piece(u8* slab, u32 row, u32 piece) { return slab + row * SLICE + (piece ^ row % 8) * 16; }

// A thread copies one piece of each of four rows.
INLINE u32 copied_row(u32 i) { return threadIdx.x / 8 + 32 * i; }

INLINE void start_slab_copy(u8* slab, const DeviceCodes& codes, const u32 (&rows)[4], u32 slice) {
  u32 piece = threadIdx.x % 8;
#pragma unroll
  for (u32 i = 0; i < 4; i++)
    copy_async_16(slab_piece(slab, copied_row(i), piece), codes.row(rows[i]) + slice * SLICE + piece * 16);
}

// A warp owns 32 queries x 64 base rows, and a thread 4 x 16 of those, as the tensor cores deal them.
INLINE u32 first_query_of_warp() { return warp_id() / 2 * 32; }
INLINE u32 first_base_row_of_warp() { return warp_id() % 2 * 64; }
INLINE u32 own_query(u32 a) { return first_query_of_warp() + lane_id() / 4 + 8 * a; }
// Eight threads share a query. `sharer` says which, and `m` which of its 16 base rows.
INLINE u32 own_sharer() { return warp_id() % 2 * 4 + lane_id() % 4; }
INLINE u32 base_row_of(u32 sharer, u32 m) { return sharer / 4 * 64 + sharer % 4 * 2 + m / 2 * 8 + m % 2; }
INLINE u32 own_base_row(u32 m) { return base_row_of(own_sharer(), m); }

template <u32 BITS>
struct TensorTile {
  int dots[2][8][4] = {};

  INLINE void add(u8* queries, u8* base) {
    u32 lane = lane_id();
#pragma unroll
    for (u32 piece = 0; piece < SLICE / 16; piece += 2) {
      uint4 a[2];
#pragma unroll
      for (u32 i = 0; i < 2; i++)
        a[i] =
            load_matrices(slab_piece(queries, first_query_of_warp() + 16 * i + lane % 16, piece + lane / 16));
#pragma unroll
      for (u32 j = 0; j < 8; j += 2) {
        u32 row = first_base_row_of_warp() + 8 * j + lane / 16 * 8 + lane % 8;
        uint4 b = load_matrices(slab_piece(base, row, piece + lane / 8 % 2));
#pragma unroll
        for (u32 i = 0; i < 2; i++) {
          add_products<BITS>(dots[i][j], a[i], b.x, b.y);
          add_products<BITS>(dots[i][j + 1], a[i], b.z, b.w);
        }
      }
    }
  }

  INLINE float dot(u32 a, u32 m) const { return dots[a / 2][m / 2][a % 2 * 2 + m % 2]; }

  INLINE float distance(u32 a, u32 m, Factors query, Factors base_row) const {
    return fmaf(dot(a, m) * (-2 * query.scale), base_row.scale, query.bias + base_row.bias);
  }
};

using ByteTile = TensorTile<8>;
using BitTile = TensorTile<1>;

struct FloatTile {
  float squares[4][16] = {};

  INLINE void add(u8* queries, u8* base) {
#pragma unroll 1
    for (u32 piece = 0; piece < SLICE / 16; piece++) {
      float4 query[4];
#pragma unroll
      for (u32 a = 0; a < 4; a++) query[a] = *(float4*)slab_piece(queries, own_query(a), piece);
#pragma unroll
      for (u32 m = 0; m < 16; m++) {
        float4 base_row = *(float4*)slab_piece(base, own_base_row(m), piece);
#pragma unroll
        for (u32 a = 0; a < 4; a++) {
          float x = query[a].x - base_row.x;
          float y = query[a].y - base_row.y;
          float z = query[a].z - base_row.z;
          float w = query[a].w - base_row.w;
          squares[a][m] = fmaf(x, x, fmaf(y, y, fmaf(z, z, fmaf(w, w, squares[a][m]))));
        }
      }
    }
  }

  INLINE float distance(u32 a, u32 m, Factors query, Factors base_row) const {
    return squares[a][m] + query.bias + base_row.bias;
  }
};
