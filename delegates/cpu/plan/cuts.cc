// A long chain saves writing tensors to memory and reading them back. But its weights and rings
// must share the cache, and each thread computes again the rows at the edge of its band. The cost
// model below estimates both sides in cycles, and dynamic programming finds the cuts with the least
// total. The figures are rough: they only have to rank the choices.

#include "delegates/cpu/plan/cuts.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/types/span.h"

namespace gearbox::cpu {
namespace {

using Span = absl::Span<const std::unique_ptr<Layer>>;

// Half of a small second-level cache.
constexpr double kCacheBytes = 256 << 10;
// What the rings of a chain should hold, their overlap aside.
constexpr double kBandBytes = 64 << 10;
// A band of fewer pixels would leave tiles half empty.
constexpr int kLeastBandPixels = 48;
constexpr double kNearBytesPerCycle = 64;
constexpr double kFarBytesPerCycle = 16;
constexpr double kBarrierCycles = 3000;
// Shorter tasks spend too much on being claimed and on starting.
constexpr double kTaskCycles = 100'000;

struct Choice {
  Division division;
  double cycles = 0;  // Elapsed, beyond the layers' own work spread evenly.
};

double TotalCycles(Span layers) {
  double cycles = 0;
  for (const auto& layer : layers) cycles += static_cast<double>(CyclesOf(*layer));
  return cycles;
}

double FetchCycles(double bytes, double working_set) {
  return bytes / (working_set <= kCacheBytes ? kNearBytesPerCycle : kFarBytesPerCycle);
}

// The time lost because the busiest thread has more than its share of `units` equal pieces.
double Imbalance(double cycles, int units, int workers) {
  return cycles * (static_cast<double>(DivideUp(units, workers)) / units - 1.0 / workers);
}

Choice ForOneLayer(const Layer& layer, int workers) {
  const auto weights = static_cast<double>(layer.traits.weight_bytes);
  const auto cycles = static_cast<double>(CyclesOf(layer));
  if (workers == 1) return {{}, weights / kFarBytesPerCycle};
  // Several tasks each let a quick thread relieve a slow one.
  const int wanted =
      workers * static_cast<int>(std::clamp(cycles / workers / kTaskCycles, 1.0, 4.0));
  const int row_steps = std::max(layer.output.rows() / layer.traits.row_step, 1);
  const int channel_steps =
      layer.traits.channel_step > 0 ? layer.output.channels / layer.traits.channel_step : 0;
  // Each task reads all of whichever side is not divided. Rows are preferred, since the next stage
  // then finds them in the same thread's cache.
  if (channel_steps > 1 &&
      (weights > static_cast<double>(layer.input.bytes()) * 8 || row_steps < workers)) {
    return {{std::min(workers, channel_steps), true},
            weights / workers / kFarBytesPerCycle + Imbalance(cycles, channel_steps, workers) +
                static_cast<double>(layer.input.bytes()) / kFarBytesPerCycle};
  }
  return {{std::min(weights > kCacheBytes ? workers : wanted, row_steps)},
          weights / kFarBytesPerCycle + Imbalance(cycles, row_steps, workers)};
}

Choice ForChain(Span layers, int workers) {
  double weights = 0;
  double link_bytes = 0;
  for (size_t index = 0; index < layers.size(); ++index) {
    const Layer& layer = *layers[index];
    weights += static_cast<double>(layer.traits.weight_bytes);
    if (index + 1 == layers.size()) break;
    link_bytes +=
        static_cast<double>(LinkFormat(layer, *layers[index + 1]).Bytes(layer.output.elements()));
  }
  const Layer& end = *layers.back();
  const int rows = end.output.rows();
  const int row_steps = std::max(rows / end.traits.row_step, 1);
  const auto most_bands = static_cast<double>(
      std::clamp<int64_t>(end.output.pixels() / kLeastBandPixels, 1, row_steps));
  const auto each = static_cast<int>(
      std::ceil(std::min(link_bytes / std::max(kBandBytes, weights), most_bands) / workers));
  const int bands = std::min(each * workers, row_steps);

  // A band in the middle needs some rows beyond its share, which a thread that starts there must
  // compute again.
  const int band_rows = static_cast<int>(DivideUp(rows, bands));
  const int middle = std::clamp(end.output.height / 2 - band_rows / 2, 0, rows - band_rows);
  Range needed = {middle, middle + band_rows};
  double ring_bytes = 0;
  double repeated = 0;
  for (size_t index = layers.size() - 1; index > 0 && needed.size() > 0; --index) {
    const Layer& layer = *layers[index - 1];
    needed = layers[index]->InputRows(needed);
    const double share = static_cast<double>(needed.size()) / layer.output.rows();
    ring_bytes += share * static_cast<double>(
                              LinkFormat(layer, *layers[index]).Bytes(layer.output.elements()));
    repeated += std::max(share - static_cast<double>(band_rows) / rows, 0.0) *
                static_cast<double>(CyclesOf(layer));
  }
  const double working_set = ring_bytes + weights;
  double cycles = weights / kFarBytesPerCycle + FetchCycles(weights * (each - 1), working_set) +
                  FetchCycles(link_bytes, working_set) / workers / 2;
  if (workers > 1) cycles += repeated + Imbalance(TotalCycles(layers), row_steps, workers);
  return {{bands}, cycles};
}

// What it costs to store a layer's whole output and to read it back.
double BoundaryCycles(const Layer& layer, int workers) {
  const auto bytes = static_cast<double>(layer.output.bytes());
  // Bytes are packed and widened again.
  const double recoding = layer.output.is_bytes() ? bytes / 4 : 0;
  const double traffic = FetchCycles(2 * bytes, workers > 1 ? kCacheBytes + bytes : bytes);
  return (traffic + recoding) / workers + (workers > 1 ? kBarrierCycles : 0);
}

Choice Choose(Span layers, int threads) {
  const double cycles = TotalCycles(layers);
  const int workers =
      static_cast<int>(std::clamp<double>(2 * cycles / kLeastSharedCycles, 1, threads));
  Choice choice =
      layers.size() == 1 ? ForOneLayer(*layers.front(), workers) : ForChain(layers, workers);
  choice.cycles += cycles / workers + BoundaryCycles(*layers.back(), workers);
  return choice;
}

bool CanLink(const Layer& from, const Layer& to) {
  return from.output.batch == to.input.batch && from.output.height == to.input.height &&
         from.output.width == to.input.width && from.output.channels == to.input.channels &&
         // Bands of any height pass through the middle of a chain.
         from.traits.row_step == 1 && !to.quantizes_images();
}

}  // namespace

int64_t CyclesOf(const Layer& layer) {
  return layer.traits.cycles + layer.epilogue.Cycles(layer.output.elements());
}

std::vector<Cut> CutIntoChains(const Layers& path, int threads) {
  // By the number of layers done: the cheapest way there.
  struct Best {
    double cycles = std::numeric_limits<double>::infinity();
    int begin = 0;
    Division division;
  };
  const int count = static_cast<int>(path.size());
  std::vector<Best> best(count + 1);
  best[0].cycles = 0;
  for (int end = 1; end <= count; ++end) {
    for (int begin = end - 1; begin >= std::max(end - kLongestChain, 0); --begin) {
      const Choice choice = Choose(Span(path).subspan(begin, end - begin), threads);
      const double cycles = best[begin].cycles + choice.cycles;
      if (cycles < best[end].cycles) best[end] = {cycles, begin, choice.division};
      if (begin > 0 && !CanLink(*path[begin - 1], *path[begin])) break;
    }
  }
  std::vector<Cut> cuts;
  for (int end = count; end > 0; end = best[end].begin) cuts.push_back({end, best[end].division});
  std::reverse(cuts.begin(), cuts.end());
  return cuts;
}

}  // namespace gearbox::cpu
