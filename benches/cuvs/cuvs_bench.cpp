// Times cuVS's CAGRA on one set, for compare.py, which chooses what to measure.
//
//   cuvs_bench SET_DIR {f32|u8}
//
// Each line of input is a command. Each reply is a line of `ok` and a JSON object, or of `error` and why.
//
//   memory  TYPE DEGREE                      device bytes of an index; only before the first build
//   build   NAME TYPE DEGREE BUILDER ROWS    builds on the first ROWS rows, from host memory
//   regraft NAME TYPE OTHER                  an index with the graph of OTHER and rows of TYPE
//   passes  SEARCH QUERIES BATCH PASSES      device to device; one query a call is host to host
//   threads SEARCH THREADS SECONDS           one query a call, host to host
//
// SEARCH is NAME ALGORITHM ITOPK WIDTH ITERATIONS K FOUND: the true K are sought among FOUND hits.
// ALGORITHM is single_cta, multi_cta or persistent. Host to host is through pinned memory, with no copy.

#include <cstring>
#include <iostream>
#include <sstream>
#include <tuple>

#include "set.hpp"
#include "timing.hpp"

namespace {

template <typename T>
T take(std::istream& words) {
  T value;
  if (!(words >> value)) throw std::runtime_error("the command lacks an argument");
  return value;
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
    if (command == "regraft") return regraft(words);
    if (command == "passes") return passes(words);
    if (command == "threads") return threads(words);
    throw std::runtime_error("unknown command " + command);
  }

 private:
  struct Index {
    cuvsCagraIndex_t cagra;
    std::string type;
  };

  struct Request {
    Index index;
    cuvsCagraSearchParams params;
    int64_t k, found;
  };

  // An index is its rows and its edges, whichever rows those join, so this one needs no build.
  std::string memory(std::istream& words) {
    if (!handles_.empty()) throw std::runtime_error("the memory pool would hide the index's size");
    Matrix rows = set_.in(take<std::string>(words)).base;
    Matrix graph = Matrix::allocate(rows.rows(), take<int64_t>(words), U32, Place::Host);
    std::memset(graph.data, 0, graph.bytes());
    cuvsResources_t unpooled = new_handle();
    check(cuvsCagraIndexDestroy(assemble_index(unpooled, rows.slice(0, 1), graph.slice(0, 1))));
    size_t before = free_device_bytes();
    cuvsCagraIndex_t index = assemble_index(unpooled, rows, graph);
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
    indexes_[name] = {build_index(on, rows, degree, builder), type};
    return "\"seconds\":" + std::to_string(now() - start);
  }

  std::string regraft(std::istream& words) {
    auto name = take<std::string>(words), type = take<std::string>(words);
    Matrix graph = download_graph(index(take<std::string>(words)).cagra);
    indexes_[name] = {assemble_index(handle(0), set_.in(type).base, graph), type};
    return "";
  }

  std::string passes(std::istream& words) {
    Request request = take_request(words);
    auto queries = take<int64_t>(words), batch = take<int64_t>(words);
    Search search = prepare(request, batch == 1 ? Place::Pinned : Place::Device);
    return describe(time_passes(search, handle(0), queries, batch, take<int>(words)), search.job, request.k);
  }

  std::string threads(std::istream& words) {
    Request request = take_request(words);
    std::vector<cuvsResources_t> handles(take<size_t>(words));
    // Persistent calls share one handle, as in cuVS's own example.
    for (size_t at = 0; at < handles.size(); at++) handles[at] = handle(request.params.persistent ? 0 : at);
    Search search = prepare(request, Place::Pinned);
    return describe(time_threads(search, handles, take<double>(words)), search.job, request.k);
  }

  Request take_request(std::istream& words) const {
    Request request{index(take<std::string>(words)), default_search_params(), 0, 0};
    auto algorithm = take<std::string>(words);
    request.params.algo = algorithm == "multi_cta" ? MULTI_CTA : SINGLE_CTA;
    request.params.persistent = algorithm == "persistent";
    request.params.persistent_device_usage = 0.95;
    request.params.itopk_size = take<size_t>(words);
    request.params.search_width = take<size_t>(words);
    request.params.max_iterations = take<size_t>(words);
    request.k = take<int64_t>(words);
    request.found = take<int64_t>(words);
    return request;
  }

  // Jobs are kept, because an allocation would wait for a persistent kernel to end.
  Search prepare(const Request& request, Place place) {
    auto key = std::make_tuple(request.index.type, request.found, place);
    if (!jobs_.count(key)) {
      Matrix queries = set_.in(request.index.type).queries.copy_to(place);
      jobs_[key] = {queries, Matrix::allocate(queries.rows(), request.found, U32, place),
                    Matrix::allocate(queries.rows(), request.found, F32, place)};
    }
    return {request.index.cagra, request.params, jobs_[key]};
  }

  std::string describe(Timing timing, const Job& job, int64_t k) const {
    Matrix ids = job.ids.slice(0, timing.answered);
    std::vector<char> downloaded;
    if (ids.place == Place::Device) {
      downloaded.resize(ids.bytes());
      check(cudaMemcpy(downloaded.data(), ids.data, ids.bytes(), cudaMemcpyDefault));
      ids.data = downloaded.data();
    }
    std::vector<double>& seconds = timing.call_seconds;
    std::sort(seconds.begin(), seconds.end());
    std::ostringstream fields;
    fields << "\"recall\":" << set_.recall(ids, k) << ",\"qps\":" << timing.qps;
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
  std::map<std::tuple<std::string, int64_t, Place>, Job> jobs_;
};

// cuVS logs to the same output, so a reply starts a line of its own.
void reply(const std::string& line) { std::cout << '\n' + line.substr(0, line.find('\n')) << std::endl; }

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: cuvs_bench SET_DIR {f32|u8}");
  Bench bench(argv[1], argv[2]);
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    try {
      reply("ok {" + bench.obey(words) + "}");
    } catch (const std::exception& error) {
      reply(std::string("error ") + error.what());
    }
  }
} catch (const std::exception& error) {
  reply(std::string("error ") + error.what());
  return 1;
}
