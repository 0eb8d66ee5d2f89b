// Prints the fp32 GFLOP/s of multiply-adds that touch no memory: the ceiling for any direct algorithm.
// Usage: fma_peak THREADS. Build with -O2 -march=native -ffp-contract=fast.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

namespace {

// Enough independent chains to hide the latency of every FMA unit, and few enough to stay in registers.
#if defined(__AVX512F__)
constexpr int lanes = 16, chains = 24;
#elif defined(__AVX__)
constexpr int lanes = 8, chains = 12;
#elif defined(__aarch64__)
constexpr int lanes = 4, chains = 24;
#else
constexpr int lanes = 4, chains = 12;
#endif

using Vector = float __attribute__((vector_size(lanes * sizeof(float))));

constexpr long steps = 20'000'000;
constexpr int attempts = 10;

void multiply_add() {
  volatile float opaque = 0.5f;  // keeps the compiler from working out, or dropping, the result
  const Vector factor = Vector{} + opaque;
  Vector sums[chains];
  for (Vector& sum : sums) sum = Vector{} + opaque;
  for (long step = 0; step < steps; ++step) {
#pragma GCC unroll 24
    for (int chain = 0; chain < chains; ++chain) sums[chain] = sums[chain] * factor + factor;
  }
  Vector total{};
  for (const Vector& sum : sums) total += sum;
  for (int lane = 0; lane < lanes; ++lane) opaque = total[lane];
}

double gflops(int threads) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::thread> workers;
  for (int i = 0; i < threads; ++i) workers.emplace_back(multiply_add);
  for (std::thread& worker : workers) worker.join();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return 2e-9 * lanes * chains * steps * threads / elapsed.count();
}

}  // namespace

int main(int argc, char** argv) {
  const int threads = argc > 1 ? std::stoi(argv[1]) : 1;
  double best = 0;
  for (int i = 0; i < attempts; ++i) best = std::max(best, gflops(threads));
  std::printf("%.1f\n", best);
}
