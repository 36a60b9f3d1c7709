// Times calls by the wall clock, as `warpwalk bench` does.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <future>
#include <vector>

#include "search.hpp"

inline double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

struct Timing {
  // How many queries, from the first on, hold an answer.
  int64_t answered;
  double qps;
  std::vector<double> call_seconds;
};

// The fastest of `passes` over the first `queries`, at `batch` a call.
inline Timing time_passes(const Search& search, cuvsResources_t handle, int64_t queries, int64_t batch,
                          int passes) {
  // The first call may have to load its kernel.
  search.run(handle, 0, batch < queries ? batch : std::min<int64_t>(batch, 32));
  Timing best{queries, 0, {}};
  for (int pass = 0; pass < passes; pass++) {
    std::vector<double> call_seconds;
    double began = now();
    for (int64_t first = 0; first < queries; first += batch) {
      double start = now();
      search.run(handle, first, std::min(batch, queries - first));
      call_seconds.push_back(now() - start);
    }
    double qps = queries / (now() - began);
    if (qps > best.qps) best = {queries, qps, call_seconds};
  }
  return best;
}

// A thread for each handle makes one-query calls. The window opens once all have warmed up.
inline Timing time_threads(const Search& search, const std::vector<cuvsResources_t>& handles, double window) {
  constexpr int WARM_UP_CALLS = 5;
  const int64_t queries = search.job.queries.rows();
  // Loads the kernel, and starts a persistent one, before threads can race to do so.
  search.run(handles[0], 0, 1);
  std::atomic<int64_t> next{0};
  std::atomic<size_t> warm{0};
  std::atomic<double> opened{INFINITY};
  std::atomic<bool> failed{false};
  // Threads that spin on the GPU would starve the one that is starting the rest.
  std::promise<void> all_started;
  auto call_until_closed = [&, gate = all_started.get_future().share()](cuvsResources_t handle) {
    gate.wait();
    std::vector<double> call_seconds;
    for (int call = 0; !failed; call++) {
      if (call == WARM_UP_CALLS && ++warm == handles.size()) opened = now();
      double start = now();
      if (start > opened + window) break;
      try {
        search.run(handle, next++ % queries, 1);
      } catch (...) {
        failed = true;
        throw;
      }
      if (start >= opened) call_seconds.push_back(now() - start);
    }
    return call_seconds;
  };
  std::vector<std::future<std::vector<double>>> threads;
  for (cuvsResources_t handle : handles)
    threads.push_back(std::async(std::launch::async, call_until_closed, handle));
  all_started.set_value();
  std::vector<double> all;
  for (auto& thread : threads)
    for (double seconds : thread.get()) all.push_back(seconds);
  if (all.empty()) throw std::runtime_error("no call began inside the window");
  return {std::min(next.load(), queries), all.size() / window, all};
}
