// Anytime-valid inference: however often one looks as devices arrive, the chance that an interval
// ever misses the truth is at most `alpha`. docs/experiment-reports.md has the formulae.
//
// Evidence is the logarithm of an e-value. A hypothesis is rejected at level `alpha` once evidence
// against it passes -log(alpha), which is also when the interval leaves it behind.

#pragma once

#include <cstdint>
#include <limits>
#include <vector>

namespace gearbox::report {

// The level of the intervals that are shown.
inline constexpr double kAlpha = 0.05;

// The estimate is NaN without data, and an end is infinite without enough.
struct Interval {
  double estimate;
  double low;
  double high;
};

// One number from each device.
struct Sample {
  void Add(double value) { Merge({1, value, 0}); }
  void Merge(const Sample& other);
  double Mean() const;

  int64_t size = 0;
  double mean = 0;
  double deviations = 0;  // The sum of their squares.
};

// An arm's mean and the control's, both for the same mix of hardware.
struct Effect {
  double difference() const { return arm - control; }
  bool is_bounded() const { return error < std::numeric_limits<double>::infinity(); }
  // What this many times the devices would give, if the means and the spread stayed.
  Effect Scaled(double factor) const;

  double control = std::numeric_limits<double>::quiet_NaN();
  double arm = std::numeric_limits<double>::quiet_NaN();
  double error = std::numeric_limits<double>::infinity();  // The difference's standard error.
  double freedom = 0;
  double information = 0;  // nm / (n + m) for arms of n and m devices, summed over the strata.
};

// Devices that are alike.
struct Stratum {
  void Merge(const Stratum& other) {
    arm.Merge(other.arm);
    control.Merge(other.control);
  }

  Sample arm;
  Sample control;
};

enum class Scale : uint8_t {
  kLogarithmic,  // Of a cost, which is roughly normal and is measured in buckets.
  kUnknown,      // Perhaps nearly always 0, or with rare huge values.
};

// Compares within each stratum and takes the weighted mean, which leaves the differences between
// strata out of the error. With one stratum this is Welch's comparison.
Effect EstimateEffect(const std::vector<Stratum>& strata, Scale scale);

Interval Difference(const Effect& effect, double alpha);
// For logarithms: the ratio of the geometric means, the arm's over the control's.
Interval Ratio(const Effect& effect, double alpha);
double EvidenceOfDifferenceAbove(const Effect& effect, double difference);

// Of logarithms. Student's interval, which unlike the rest is for a sample whose size was fixed
// beforehand.
Interval GeometricMean(const Sample& sample, double alpha);

struct Count {
  int64_t hits = 0;
  int64_t size = 0;
};

// NaN for no devices.
double Share(Count count);
Interval Rate(Count count, double alpha);
double EvidenceOfRateAbove(Count count, double rate);

// `arm` less `control`.
Interval RateDifference(Count arm, Count control, double alpha);
double EvidenceOfHigherRate(Count arm, Count control);

// Whether the arms' sizes fit their shares, which add up to 1.
struct SampleRatio {
  double chi_squared_p;  // Pearson's, for a single look.
  double sequential_p;   // For any number of looks.
};
SampleRatio CheckSampleRatio(const std::vector<int64_t>& sizes, const std::vector<double>& shares);

}  // namespace gearbox::report
