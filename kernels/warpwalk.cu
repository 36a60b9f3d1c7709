// The whole image is one translation unit.
#include "block_walk.cu"
#include "candidates.cu"
#include "encode.cu"
#include "entries.cu"
#include "prune.cu"
#include "reorder.cu"
#include "scan.cu"
#include "warp_walk.cu"
