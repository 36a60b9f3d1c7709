// A set's rows and queries in each element type, and the recall of an answer.
#pragma once

#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <vector>

#include "matrix.hpp"

// Two little-endian u32 (rows, columns), then the rows.
inline Matrix read_matrix(const std::string& path, DLDataType type) {
  std::ifstream file(path, std::ios::binary);
  uint32_t shape[2];
  if (!file.read(reinterpret_cast<char*>(shape), sizeof shape))
    throw std::runtime_error("cannot read " + path);
  Matrix matrix = Matrix::allocate(shape[0], shape[1], type, Place::Host);
  if (!file.read(matrix.data, matrix.bytes())) throw std::runtime_error(path + " is cut short");
  return matrix;
}

inline void write_matrix(const std::string& path, Matrix matrix) {
  std::ofstream file(path, std::ios::binary);
  uint32_t shape[2] = {uint32_t(matrix.rows()), uint32_t(matrix.columns())};
  if (!file.write(reinterpret_cast<char*>(shape), sizeof shape).write(matrix.data, matrix.bytes()).flush())
    throw std::runtime_error("cannot write " + path);
}

struct Score {
  double recall;
  double lost;  // the share of the queries that found no true neighbour
};

// Centres each column of f32 rows, and spreads the widest over 8 bits.
class Coder {
 public:
  explicit Coder(Matrix rows) {
    for (int64_t column = 0; column < rows.columns(); column++) {
      float low = INFINITY, high = -INFINITY;
      for (int64_t at = 0; at < std::min(rows.rows(), SAMPLE_ROWS); at++) {
        float value = rows.row<float>(at)[column];
        low = std::min(low, value), high = std::max(high, value);
      }
      centre_.push_back((low + high) / 2);
      scale_ = std::min(scale_, 255 / (high - low));
    }
  }

  uint8_t operator()(float value, int64_t column) const {
    return std::clamp((value - centre_[column]) * scale_ + 128, 0.f, 255.f);
  }

 private:
  static constexpr int64_t SAMPLE_ROWS = 10'000;
  std::vector<float> centre_;
  float scale_ = INFINITY;
};

template <typename From, typename To, typename Convert>
Matrix convert(Matrix from, DLDataType type, Convert value) {
  Matrix to = Matrix::allocate(from.rows(), from.columns(), type, Place::Host);
#pragma omp parallel for
  for (int64_t at = 0; at < from.rows(); at++)
    for (int64_t column = 0; column < from.columns(); column++)
      to.row<To>(at)[column] = value(from.row<From>(at)[column], column);
  return to;
}

struct Vectors {
  Matrix base, queries;
};

class Set {
 public:
  // `type` is that of the folder's files: f32, u8 or bits.
  Set(const std::string& folder, const std::string& type)
      : truth_(read_matrix(folder + "/truth.ibin", U32)), is_of_bits_(type == "bits") {
    auto read = [&](const std::string& stem) {
      return type == "f32" ? read_matrix(folder + stem + ".fbin", F32)
                           : read_matrix(folder + stem + ".u8bin", U8);
    };
    of_type_[type] = source_ = {read("/base"), read("/query")};
    if (truth_.rows() != source_.queries.rows())
      throw std::runtime_error("truth.ibin needs a row for each query");
  }

  // Converts on first use, and never inside a timed span.
  Vectors in(const std::string& type) {
    if (!of_type_.count(type))
      of_type_[type] = {converted(source_.base, type), converted(source_.queries, type)};
    return of_type_[type];
  }

  Matrix truth() const { return truth_; }

  // Of the first queries, whose `k` true neighbours may be anywhere among their `found` hits.
  Score score(const std::vector<uint32_t>& hits, int64_t found, Matrix truth, int64_t k) const {
    if (k > truth.columns()) throw std::runtime_error("the truth has fewer than k neighbours a query");
    int64_t queries = hits.size() / found, matches = 0, lost = 0;
    for (int64_t query = 0; query < queries; query++) {
      const uint32_t *got = &hits[query * found], *wanted = truth.row<uint32_t>(query);
      int64_t before = matches, ranks = is_of_bits_ ? with_ties(truth, query, k) : k;
      for (int64_t rank = 0; rank < ranks; rank++) {
        // No early exit, so that the compiler makes vector code of it.
        uint32_t seen = 0;
        for (int64_t at = 0; at < found; at++) seen |= got[at] == wanted[rank];
        matches += seen;
      }
      lost += matches == before;
    }
    return {double(matches) / (queries * k), double(lost) / queries};
  }

 private:
  // How many of a query's true neighbours are no farther than the k-th. As in `warpwalk bench`, all are hits.
  int64_t with_ties(Matrix truth, int64_t query, int64_t k) const {
    auto differing_bits = [&](int64_t rank) {
      const uint8_t* own = source_.queries.row<uint8_t>(query);
      const uint8_t* row = source_.base.row<uint8_t>(truth.row<uint32_t>(query)[rank]);
      int bits = 0;
      for (int64_t at = 0; at < source_.base.columns(); at++) bits += __builtin_popcount(own[at] ^ row[at]);
      return bits;
    };
    int last = differing_bits(k - 1);
    while (k < truth.columns() && differing_bits(k) == last) k++;
    return k;
  }

  Matrix converted(Matrix from, const std::string& type) const {
    auto to_half = [](float value, int64_t) { return __float2half(value); };
    bool from_bytes = from.type.bits == 8;
    if (type == "f16")
      return from_bytes ? convert<uint8_t, __half>(from, F16, to_half)
                        : convert<float, __half>(from, F16, to_half);
    if (type == "f32") return convert<uint8_t, float>(from, F32, [](float value, int64_t) { return value; });
    if (type == "u8") return convert<float, uint8_t>(from, U8, Coder(source_.base));
    throw std::runtime_error("cannot convert the set to " + type);
  }

  Matrix truth_;
  bool is_of_bits_;
  Vectors source_;
  std::map<std::string, Vectors> of_type_;
};
