// Times cuVS on one set, for compare.py, which chooses what to measure.
//
//   cuvs_bench SET_DIR {f32|u8|bits}                   bits are packed, and have the Hamming distance
//   cuvs_bench link COLUMNS {f16|u8|bits} KNOBS LOTS   links one kernel, and ends
//
// Each line of input is a command. Each reply is a line of `ok` and a JSON object, or of `error` and why.
//
//   memory  TYPE DEGREE                      device bytes of an index; only before the first build
//   build   NAME TYPE DEGREE BUILDER ROWS    builds on the first ROWS rows, from host memory
//   save    NAME FILE                        writes an index's graph; FILE is the rest of the line
//   load    NAME TYPE FILE                   an index with that graph and rows of TYPE
//   flat    NAME TYPE                        an index for brute force
//   allow   LOTS                             finds the truth under a filter
//   passes  SEARCH QUERIES BATCH PASSES      device to device; one query a call is host to host
//   threads SEARCH THREADS SECONDS           one query a call, host to host
//
// SEARCH is NAME KNOBS K FOUND LOTS: the true K are sought among FOUND hits, and a bitset allows LOTS rows
// in 10,000. KNOBS is {single_cta|multi_cta|persistent} {full|small} ITOPK WIDTH ITERATIONS SAMPLINGS, where
// the second is the table of visited rows, and each start is the best of SAMPLINGS random rows. Brute force
// ignores them. Host to host is through pinned memory, with no copy.

#include <iostream>
#include <sstream>
#include <tuple>

#include "allowed.hpp"
#include "link.hpp"

namespace {

template <typename T>
T take(std::istream& words) {
  T value;
  if (!(words >> value)) throw std::runtime_error("the command lacks an argument");
  return value;
}

std::string take_rest(std::istream& words) {
  std::string rest;
  std::getline(words >> std::ws, rest);
  return rest;
}

cuvsCagraSearchParams take_knobs(std::istream& words) {
  cuvsCagraSearchParams params = default_search_params();
  auto algorithm = take<std::string>(words);
  params.algo = algorithm == "multi_cta" ? MULTI_CTA : SINGLE_CTA;
  params.persistent = algorithm == "persistent";
  params.persistent_device_usage = 0.95;
  params.hashmap_mode = take<std::string>(words) == "small" ? SMALL : HASH;
  params.itopk_size = take<size_t>(words);
  params.search_width = take<size_t>(words);
  params.max_iterations = take<size_t>(words);
  params.num_random_samplings = take<uint32_t>(words);
  return params;
}

size_t free_device_bytes() {
  size_t free, total;
  check(cudaMemGetInfo(&free, &total));
  return free;
}

class Bench {
 public:
  Bench(const std::string& folder, const std::string& type) : set_(folder, type) {}

  // The fields of the reply.
  std::string obey(std::istream& words) {
    auto command = take<std::string>(words);
    if (command == "memory") return memory(words);
    if (command == "build") return build(words);
    if (command == "save") return save(words);
    if (command == "load") return load(words);
    if (command == "flat") return flat(words);
    if (command == "allow") return allow(words);
    if (command == "passes") return passes(words);
    if (command == "threads") return threads(words);
    throw std::runtime_error("unknown command " + command);
  }

 private:
  struct Index {
    AnyIndex any;
    std::string type;
  };

  struct Request {
    Index index;
    cuvsCagraSearchParams params;
    int64_t k, found;
    const Allowed* allowed;
  };

  // An index is its rows and its edges, whichever rows those join, so this one needs no build.
  std::string memory(std::istream& words) {
    if (!handles_.empty()) throw std::runtime_error("the memory pool would hide the index's size");
    auto type = take<std::string>(words);
    Matrix rows = set_.in(type).base;
    Matrix graph = Matrix::zeros(rows.rows(), take<int64_t>(words), U32);
    cuvsResources_t unpooled = new_handle();
    check(cuvsCagraIndexDestroy(
        assemble_index(unpooled, rows.slice(0, 1), metric_of(type), graph.slice(0, 1))));
    size_t before = free_device_bytes();
    cuvsCagraIndex_t index = assemble_index(unpooled, rows, metric_of(type), graph);
    int64_t bytes = before - free_device_bytes();
    check(cuvsCagraIndexDestroy(index));
    return "\"bytes\":" + std::to_string(bytes);
  }

  std::string build(std::istream& words) {
    auto name = take<std::string>(words), type = take<std::string>(words);
    auto degree = take<size_t>(words);
    auto builder = take<std::string>(words) == "ivf_pq" ? IVF_PQ : NN_DESCENT;
    Matrix rows = set_.in(type).base.slice(0, take<int64_t>(words));
    cuvsResources_t on = handle(0);
    double start = now();
    indexes_[name] = {build_index(on, rows, metric_of(type), degree, builder), type};
    return "\"seconds\":" + std::to_string(now() - start);
  }

  std::string save(std::istream& words) {
    Matrix graph = download_graph(std::get<cuvsCagraIndex_t>(index(take<std::string>(words)).any));
    write_matrix(take_rest(words), graph);
    return "";
  }

  std::string load(std::istream& words) {
    auto name = take<std::string>(words), type = take<std::string>(words);
    Matrix graph = read_matrix(take_rest(words), U32);
    indexes_[name] = {assemble_index(handle(0), set_.in(type).base, metric_of(type), graph), type};
    return "";
  }

  std::string flat(std::istream& words) {
    auto name = take<std::string>(words), type = take<std::string>(words);
    indexes_[name] = {brute_force_index(handle(0), set_.in(type).base), type};
    return "";
  }

  std::string allow(std::istream& words) {
    return "\"qps\":" + std::to_string(allowed(take<uint64_t>(words)).copied_qps);
  }

  std::string passes(std::istream& words) {
    Request request = take_request(words);
    auto queries = take<int64_t>(words), batch = take<int64_t>(words);
    Search search = prepare(request, batch == 1 ? Place::Pinned : Place::Device);
    return describe(time_passes(search, handle(0), queries, batch, take<int>(words)), search.job, request);
  }

  std::string threads(std::istream& words) {
    Request request = take_request(words);
    std::vector<cuvsResources_t> handles(take<size_t>(words));
    // Persistent calls share one handle, as in cuVS's own example.
    for (size_t at = 0; at < handles.size(); at++) handles[at] = handle(request.params.persistent ? 0 : at);
    Search search = prepare(request, Place::Pinned);
    return describe(time_threads(search, handles, take<double>(words)), search.job, request);
  }

  Request take_request(std::istream& words) {
    // Braces evaluate in order.
    Request request{index(take<std::string>(words)), take_knobs(words), take<int64_t>(words),
                    take<int64_t>(words), nullptr};
    if (auto lots = take<uint64_t>(words); lots < ALL_LOTS) request.allowed = &allowed(lots);
    return request;
  }

  const Allowed& allowed(uint64_t lots) {
    return filters_.try_emplace(lots, handle(0), set_.in("f32"), lots).first->second;
  }

  // Jobs are kept, because an allocation would wait for a persistent kernel to end.
  Search prepare(const Request& request, Place place) {
    const auto& [any, type] = request.index;
    auto key = std::make_tuple(any.index(), type, request.found, place);
    if (!jobs_.count(key)) jobs_[key] = Job::allocate(any, set_.in(type).queries, request.found, place);
    Search search{any, request.params, jobs_[key], std::nullopt};
    if (request.allowed) search.bitset = request.allowed->bitset;
    return search;
  }

  std::string describe(Timing timing, const Job& job, const Request& request) const {
    Matrix truth = request.allowed ? request.allowed->truth : set_.truth();
    std::vector<double>& seconds = timing.call_seconds;
    std::sort(seconds.begin(), seconds.end());
    std::ostringstream fields;
    Score found = set_.score(job.hits(timing.answered), request.found, truth, request.k);
    fields << "\"recall\":" << found.recall << ",\"lost\":" << found.lost << ",\"qps\":" << timing.qps;
    for (int percent : {50, 90, 99})
      fields << ",\"p" << percent << "_us\":" << seconds[seconds.size() * percent / 100] * 1e6;
    return fields.str();
  }

  const Index& index(const std::string& name) const {
    if (!indexes_.count(name)) throw std::runtime_error("there is no index " + name);
    return indexes_.at(name);
  }

  // The first one turns on the memory pool, without which each search would call cudaMalloc.
  cuvsResources_t handle(size_t number) {
    if (handles_.empty()) check(cuvsRMMPoolMemoryResourceEnable(20, 80, false));
    while (handles_.size() <= number) handles_.push_back(new_handle());
    return handles_[number];
  }

  Set set_;
  std::vector<cuvsResources_t> handles_;
  std::map<std::string, Index> indexes_;
  std::map<uint64_t, Allowed> filters_;
  std::map<std::tuple<size_t, std::string, int64_t, Place>, Job> jobs_;
};

// cuVS logs to the same output, so a reply starts a line of its own.
void reply(const std::string& line) { std::cout << '\n' + line.substr(0, line.find('\n')) << std::endl; }

void serve(Bench bench) {
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    try {
      reply("ok {" + bench.obey(words) + "}");
    } catch (const std::exception& error) {
      // A kernel's fault would fail every later command, and only a new process clears it.
      if (cudaDeviceSynchronize() != cudaSuccess) throw;
      cudaGetLastError();
      reply(std::string("error ") + error.what());
    }
  }
}

void link(std::istream& words) {
  auto columns = take<int64_t>(words);
  auto type = take<std::string>(words);
  cuvsCagraSearchParams params = take_knobs(words);
  link_kernel(columns, type, params, take<uint64_t>(words) < ALL_LOTS);
}

}  // namespace

// Ends with _Exit, because cuVS's destructors wait for a persistent kernel.
int main(int argc, char** argv) try {
  if (argc > 3 && argv[1] == std::string("link")) {
    std::stringstream words;
    for (int at = 2; at < argc; at++) words << argv[at] << ' ';
    link(words);
  } else if (argc == 3) {
    serve(Bench(argv[1], argv[2]));
  } else {
    throw std::runtime_error("usage: cuvs_bench SET_DIR {f32|u8|bits}");
  }
  std::_Exit(0);
} catch (const std::exception& error) {
  std::cerr << "cuvs_bench: " << error.what() << std::endl;
  std::_Exit(1);
}
