// Tests for the ways in which an arm can be worse than the control.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tools/report/contrast.h"
#include "tools/report/criteria.h"

namespace gearbox::report {

struct Harm {
  enum Kind : uint8_t { kCrashes, kSlower, kNoRuns, kStopped, kSlowerTail, kWorseMetric };

  bool operator==(const Harm& other) const { return kind == other.kind && figure == other.figure; }
  bool operator!=(const Harm& other) const { return !(*this == other); }
  bool is_rate() const { return kind == kCrashes || kind == kNoRuns || kind == kStopped; }

  Kind kind;
  size_t figure = kMedian;  // Unless it is a rate.
};

// The share of devices that may leave an arm for any cause but a crash, which has a test of its
// own. They then run as the control does, so their latencies hide what the arm would do to them
// once it is promoted and the guardrail is gone. The control cannot leave, so the share is a fixed
// one.
inline constexpr double kMostStopped = 0.10;
// Fewer devices than this in an arm say too little of their own spread to be trusted on a mean.
inline constexpr int kLeastForMean = 5;

// The chance of a false alarm that each test is given.
struct Levels {
  static Levels All(double alpha) { return {alpha, alpha, alpha}; }

  double median;
  double metric;
  double other;
};

struct Finding {
  std::optional<Harm> harm;
  double surplus = 0;  // Evidence beyond what its level asks for.
};

// Borrows its arguments.
class HarmTests {
 public:
  HarmTests(const Trial& trial, const Criteria& criteria) : trial_(trial), criteria_(criteria) {}

  const Trial& trial() const { return trial_; }
  const Criteria& criteria() const { return criteria_; }
  size_t count() const { return Harm::kWorseMetric + trial_.metrics.size(); }

  Finding Clearest(const Contrast& contrast, const Levels& levels) const;

  // A figure's effect, with the sign changed if higher is better.
  Effect Worsening(size_t figure, const Contrast& contrast) const;
  // How much of that is no harm.
  double Allowance(size_t figure, const Contrast& contrast) const;
  // Null unless the reader gave one.
  const Margin* GivenMargin(size_t figure) const;
  // The estimate of a harm, less its allowance. NaN without data.
  double Excess(const Harm& harm, const Contrast& contrast) const;
  // Whether a test that is made once, at 5%, would find a figure worse than is allowed.
  bool LeansWorse(size_t figure, const Contrast& contrast) const;

  // "is slower".
  std::string Name(const Harm& harm) const;
  // "is slower: median latency is 1.60× the control's".
  std::string Describe(const Harm& harm, const Contrast& contrast) const;

 private:
  const Trial& trial_;
  const Criteria& criteria_;
};

}  // namespace gearbox::report
