// Anytime-valid inference: however often one looks as devices arrive, the chance that an interval
// ever misses the truth is at most `alpha`. docs/experiments.md has the formulae.
//
// Evidence is the logarithm of an e-value. A hypothesis is rejected at level `alpha` once evidence
// against it passes -log(alpha), which is also when the interval leaves it behind.

#pragma once

#include <cstdint>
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

// Logarithms of a positive quantity, one for each device.
struct Sample {
  void Add(double logarithm) { Merge({1, logarithm, logarithm * logarithm}); }
  void Merge(const Sample& other) {
    size += other.size;
    sum += other.sum;
    squares += other.squares;
  }
  double Mean() const;

  int64_t size = 0;
  double sum = 0;
  double squares = 0;
};

// Of the geometric means, `arm` over `control`.
Interval Ratio(const Sample& arm, const Sample& control, double alpha);
double EvidenceOfRatioAbove(const Sample& arm, const Sample& control, double ratio);

// Student's interval, which unlike the rest is for a sample whose size was fixed beforehand.
Interval GeometricMean(const Sample& sample, double alpha);

struct Count {
  int64_t hits = 0;
  int64_t size = 0;
};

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
