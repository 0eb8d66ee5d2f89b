// Times one engine on request:  matmul_bench ENGINE DTYPE THREADS
// For each problem in turn it prints "group, name, flops" with tabs between. It then answers each line of input with
// the seconds for one call, or "nan" if the engine cannot do it, until an empty line moves it on.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <map>
#include <random>

#include "base/elements.h"
#include "problem.h"

namespace bench {
namespace {

using sampan::DType;

// clang-format off
std::vector<Problem> problems() {
  return {
      {"small", "25 of 2x2x2", 25, 1, 2, 2, 2},
      {"small", "17 of 2x3x2", 17, 1, 2, 3, 2},
      {.group = "small", .name = "17 of 2x3x4, one y", .batch = 17, .heads = 1, .m = 2, .k = 3, .n = 4, .y_is_shared = true},
      {.group = "small", .name = "17 of 3x2x3, y transposed", .batch = 17, .heads = 1, .m = 3, .k = 2, .n = 3, .transpose_y = true},
      {"small", "12x9x12", 1, 1, 12, 9, 12},
      {"small", "2x60x60, stored", 1, 1, 2, 60, 60, true},
      {"small", "100x10x20", 1, 1, 100, 10, 20},
      {"small", "20x6x30", 1, 1, 20, 6, 30},
      {"small", "1x256x768, stored", 1, 1, 1, 256, 768, true},
      {"small", "512x256x1", 1, 1, 512, 256, 1, false, true},
      {"fused", "OCR scores, 48 of 40x15x40", 6, 8, 40, 15, 40, false, false, true, true},
      {"fused", "OCR mix, 48 of 40x40x15", 6, 8, 40, 40, 15, false, false, false, false, true},
      {"fused", "scores, 24 of 128x64x128", 2, 12, 128, 64, 128, false, false, true, true},
      {"fused", "mix, 96 of 128x128x64", 8, 12, 128, 128, 64, false, false, false, false, true},
      {"fused", "mix, 132 of 14x18x13", 11, 12, 14, 18, 13, false, false, false, false, true},
      {"large", "128x768x768, stored", 1, 1, 128, 768, 768, true},
      {"large", "128x768x3072, stored", 1, 1, 128, 768, 3072, true},
      {"large", "128x3072x768, stored", 1, 1, 128, 3072, 768, true},
      {"large", "240x120x6625, stored", 1, 1, 240, 120, 6625, true},
      {"large", "5760x240x240, stored", 1, 1, 5760, 240, 240, true},
      {"large", "1024x1024x1024", 1, 1, 1024, 1024, 1024},
  };
}
// clang-format on

/// Small whole numbers, which every dtype holds and no engine saturates on.
sampan::Tensor draw(DType dtype, int64_t count, int reach = 7) {
  std::mt19937 random(count);
  std::vector<double> values(count);
  for (double& value : values) value = static_cast<int>(random() % (2 * reach + 1)) - reach;
  return sampan::make_tensor(dtype, {count}, values);
}

/// Checks a sample of the results against plain sums.
bool is_right(const Problem& p, const Data& data) {
  const std::vector<double> x = sampan::elements<double>(data.x);
  const std::vector<double> y = sampan::elements<double>(data.y);
  const std::vector<double> out = sampan::elements<double>(data.out);
  std::mt19937 random(0);
  const auto below = [&](int64_t end) { return static_cast<int64_t>(random() % end); };
  for (int sample = 0; sample < 200; ++sample) {
    const int64_t batch = below(p.batch), head = below(p.heads), row = below(p.m), column = below(p.n);
    const auto at = [&](const Problem::Strides& s, int64_t i, int64_t j) {
      return batch * s[0] + head * s[1] + i * s[2] + j * s[3];
    };
    double sum = 0;
    for (int64_t k = 0; k < p.k; ++k) sum += x[at(p.x_strides(), row, k)] * y[at(p.y_strides(), k, column)];
    const double slack = data.out.dtype() == DType::bfloat16 ? std::abs(sum) / 128 : 0;
    if (!(std::abs(out[at(p.out_strides(), row, column)] - sum) <= slack)) return false;
  }
  return true;
}

double seconds_for(const Call& call, int64_t count) {
  const auto start = std::chrono::steady_clock::now();
  for (int64_t i = 0; i < count; ++i) call();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Times a batch of a few milliseconds, after one that warms the caches and wakes the threads.
double seconds_per_call(const Call& call) {
  int64_t count = 1;
  while (seconds_for(call, count) < 1.5e-3) count *= 2;
  return seconds_for(call, count) / static_cast<double>(count);
}

int run(const std::string& engine, DType dtype, int threads) {
  const std::map<std::string, decltype(&prepare_sampan)> engines{
      {"sampan", prepare_sampan}, {"onednn", prepare_onednn}, {"openblas", prepare_openblas}};
  for (const Problem& p : problems()) {
    const int64_t count = p.batch * p.heads;
    const int reach = dtype == DType::float32 ? 300 : 7;  // Sampan would store weights that bfloat16 holds as such
    Data data{draw(dtype, count * p.m * p.k), draw(dtype, (p.has_one_y() ? 1 : count) * p.k * p.n, reach),
              draw(dtype == DType::int8 ? DType::float32 : dtype, count * p.m * p.n)};
    const Call call = engines.at(engine)(p, data, threads);
    if (call) call();
    if (call && !is_right(p, data)) {
      std::cerr << engine << " gets " << p.name << " wrong\n";
      return 1;
    }
    std::cout << p.group << '\t' << p.name << '\t' << 2 * count * p.m * p.k * p.n << '\n';
    for (std::string request; std::getline(std::cin, request) && !request.empty();)
      std::cout << (call ? seconds_per_call(call) : NAN) << '\n';
  }
  return 0;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const auto dtype = argc == 4 ? sampan::parse_dtype(argv[2]) : std::nullopt;
  if (!dtype) {
    std::cerr << "usage: matmul_bench sampan|onednn|openblas DTYPE THREADS\n";
    return 2;
  }
  try {
    return bench::run(argv[1], *dtype, std::stoi(argv[3]));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
