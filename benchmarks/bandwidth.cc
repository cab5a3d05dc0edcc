// Prints the most bytes a second that so many threads read from memory: bandwidth THREADS

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#include "base/pages.h"

namespace {

// Far more than any cache holds.
constexpr size_t kBytes = size_t{512} << 20;
constexpr size_t kLine = 64;
constexpr int kRounds = 12;

// One word of each line, from two places at once, which keeps the most requests in flight.
void Read(const char* data, size_t bytes) {
  const auto* words = reinterpret_cast<const volatile uint64_t*>(data);
  const size_t half = bytes / 2 / sizeof(uint64_t);
  for (size_t at = 0; at < half; at += kLine / sizeof(uint64_t)) {
    static_cast<void>(words[at] + words[half + at]);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const size_t threads = argc == 2 ? std::strtoul(argv[1], nullptr, 10) : 0;
  const gearbox::Pages memory(kBytes, kBytes);
  if (threads == 0 || memory.data() == nullptr) return 2;
  std::memset(memory.data(), 1, kBytes);
  const size_t share = kBytes / threads / kLine * kLine;
  double best = 0;
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> others;
    for (size_t thread = 1; thread < threads; ++thread) {
      others.emplace_back(Read, memory.data() + thread * share, share);
    }
    Read(memory.data(), share);
    for (std::thread& other : others) other.join();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, static_cast<double>(share * threads) / time.count());
  }
  std::printf("%.0f\n", best);
}
