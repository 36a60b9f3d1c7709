// Which slots a search may return. src/search/program.rs runs the same tests on the host.
#pragma once
#include "../common/warp.cuh"

HOST_TOO constexpr u32 ALLOW = 0xffffffffu;
HOST_TOO constexpr u32 DENY = 0xfffffffeu;

// The ids, or an attribute.
HOST_TOO struct DeviceColumn {
  const u64* keys;
  const u64* sets;  // for tags: each key is the place here of a size, and of that many codes
};

// One branch of a program: whether a slot's key is among some, or else from `low` to `high`.
HOST_TOO struct KeyTest {
  const u64* keys;    // scrambled and rising; may be null
  const u32* starts;  // of each bucket of those, and their end
  u64 low, high;
  u32 buckets, column;
  u32 if_not, if_so;  // a later branch, or a verdict

  INLINE bool holds(u64 key) const {
    if (!keys) return low <= key && key <= high;
    key += 0x9e3779b97f4a7c15ull;
    key = (key ^ key >> 30) * 0xbf58476d1ce4e5b9ull;
    key = (key ^ key >> 27) * 0x94d049bb133111ebull;
    key ^= key >> 31;
    const u32* bucket = starts + ((key >> 32) * buckets >> 32);
    for (u32 first = bucket[0], end = bucket[1]; first < end;) {
      u32 middle = (first + end) / 2;
      u64 found = keys[middle];
      if (found == key) return true;
      if (found < key) first = middle + 1;
      else end = middle;
    }
    return false;
  }
};

INLINE bool passes(const KeyTest* program, const DeviceColumn* columns, u32 slot) {
  u32 at = 0;
#pragma unroll 1
  while (at < DENY) {
    const KeyTest& test = program[at];
    DeviceColumn column = columns[test.column];
    const u64* key = column.keys + slot;
    u32 left = 1;
    if (column.sets) {
      key = column.sets + *key;
      left = *key++;
    }
#pragma unroll 1
    while (left && !test.holds(*key++)) left--;
    at = left ? test.if_so : test.if_not;
  }
  return at == ALLOW;
}

// Inlined in a walk, that would have its loop spill registers, even with no filter.
__device__ __noinline__ bool passes_by_call(const KeyTest* program, const DeviceColumn* columns, u32 slot) {
  return passes(program, columns, slot);
}

// The filter of one query.
HOST_TOO struct OwnFilter {
  const KeyTest* program;
  const u32* listed;  // with `has_own_lists`
  u32 count, unused;
};

// Any pointer may be null.
HOST_TOO struct FilterArgs {
  const u32* removed;           // a bit for each slot; those past its end are live
  const DeviceColumn* columns;  // of this snapshot
  const KeyTest* program;       // for all queries,
  const OwnFilter* each;        // or else for each
  const u32* listed;            // the slots that a scan passes over, in place of all; it tests them too
  u32 removed_words;
  u32 count;          // of the slots that a scan passes over
  u32 has_own_lists;  // for a scan in one launch
  u32 unused;

  INLINE bool is_selective() const { return removed || program || each; }
  INLINE u32 slot_at(u32 place) const { return listed ? listed[place] : place; }
  INLINE bool is_live(u32 slot) const {
    return slot / 32 >= removed_words || !(removed[slot / 32] >> slot % 32 & 1);
  }

  // Whether any query may return the slot.
  INLINE bool has(u32 slot) const { return has(program, slot); }
  INLINE bool has(const KeyTest* tests, u32 slot) const {
    return is_live(slot) && (!tests || passes(tests, columns, slot));
  }

  // Whether this query may.
  INLINE bool allows(u32 query, u32 slot) const {
    const KeyTest* tests = each ? each[query].program : program;
    return is_live(slot) && (!tests || passes_by_call(tests, columns, slot));
  }
};
