#include "tools/report/statistics.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "acceleration/experiments/event_schema.h"
#include "base/math_constants.h"

namespace gearbox::report {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Devices that all fall in one bucket do not agree perfectly: this is the variance within one.
constexpr double kBucketWidth = kLn2 / experiments::kBucketsPerDoubling;
constexpr double kLeastVariance = kBucketWidth * kBucketWidth / 12;

// The weight of the sample-ratio test's prior, in devices. Light enough to serve small fleets.
constexpr double kSampleRatioPrior = 20;

// The variance of the normal mixture over the standardised effect. A wide one bounds a ratio from a
// handful of devices, and costs a large fleet only a few per cent in width.
constexpr double kEffectVariance = 4;

// Equal values that were summed in another order differ by less than this share of their size.
constexpr double kRoundingShare = 1e-6;

// The share of the mixture's precision that is still the prior's.
double Shrinkage(const Effect& effect) { return 1 / (1 + kEffectVariance * effect.information); }

// A sum of estimated variances, with Satterthwaite's degrees of freedom.
struct VarianceSum {
  void Add(double term, double its_freedom) {
    sum += term;
    squares += term * term / its_freedom;
  }
  double freedom() const { return sum * sum / squares; }

  double sum = 0;
  double squares = 0;
};

double Size(const Sample& sample) { return static_cast<double>(sample.size); }

double Information(const Stratum& stratum) {
  const double n = Size(stratum.arm), m = Size(stratum.control);
  return n * m > 0 ? n * m / (n + m) : 0;
}

Sample Joined(const Stratum& stratum) {
  Sample both = stratum.arm;
  both.Merge(stratum.control);
  return both;
}

// Sets the error and the degrees of freedom of an effect that has its means. Each stratum weighs as
// much as its information, as in a regression with an intercept for each.
void EstimateError(const std::vector<Stratum>& strata, Scale scale, Effect& effect) {
  const double size = std::max({std::abs(effect.arm), std::abs(effect.control), 1e-30});
  const double least =
      scale == Scale::kLogarithmic ? kLeastVariance : std::pow(kRoundingShare * size, 2);
  const auto variance_of = [&](const Sample& sample) {
    return std::max(sample.deviations / (Size(sample) - 1), least);
  };
  VarianceSum by_arm, if_alike;
  double between = 0;
  for (const Stratum& stratum : strata) {
    const double weight = Information(stratum);
    if (weight == 0) continue;
    const Sample both = Joined(stratum);
    double variance = 0;
    for (const Sample* side : {&stratum.arm, &stratum.control}) {
      // One device shows no spread of its own.
      const Sample& spread = side->size > 1 ? *side : both;
      variance += variance_of(spread) / Size(*side);
      by_arm.Add(weight * weight * variance_of(spread) / Size(*side), Size(spread) - 1);
    }
    if_alike.Add(weight * variance_of(both), Size(both) - 1);
    // Where the effect differs between strata, the mix that chance gave adds to the error.
    const double share = Size(stratum.arm) / Size(both);
    const double distance = stratum.arm.mean - stratum.control.mean - effect.difference();
    between += weight * (1 - 3 * share * (1 - share)) *
               (distance * distance - variance * (1 - weight / effect.information));
  }
  // An arm that has not yet met a rare value looks far too steady. The spread of both arms together
  // is right if they are alike, so it is a floor.
  const bool is_floored = scale == Scale::kUnknown && if_alike.sum > by_arm.sum;
  const VarianceSum& within = is_floored ? if_alike : by_arm;
  effect.error = std::sqrt(within.sum + std::max(between, 0.0)) / effect.information;
  effect.freedom = within.freedom();
}

// Evidence against a rate: the likelihood under Jeffreys' prior, over that under the rate.
class RateEvidence {
 public:
  explicit RateEvidence(Count count)
      : hits_(static_cast<double>(count.hits)),
        misses_(static_cast<double>(count.size - count.hits)),
        mixture_(std::lgamma(hits_ + 0.5) + std::lgamma(misses_ + 0.5) -
                 std::lgamma(hits_ + misses_ + 1) - std::log(kPi)) {}

  double Against(double rate) const {
    rate = std::clamp(rate, 0.0, 1.0);
    return mixture_ - (hits_ > 0 ? hits_ * std::log(rate) : 0) -
           (misses_ > 0 ? misses_ * std::log1p(-rate) : 0);
  }

 private:
  double hits_;
  double misses_;
  double mixture_;
};

// Where a function that grows from `inside` to `limit` reaches -log(alpha), rounded outwards.
template <typename Evidence>
double FindEnd(const Evidence& evidence, double inside, double limit, double alpha) {
  for (int step = 0; step < 40; ++step) {
    const double middle = (inside + limit) / 2;
    (evidence(middle) < -std::log(alpha) ? inside : limit) = middle;
  }
  return limit;
}

// By golden-section search.
template <typename Convex>
double Minimum(const Convex& function, double low, double high) {
  const double golden = (std::sqrt(5.0) - 1) / 2;
  for (int step = 0; step < 50; ++step) {
    const double left = high - golden * (high - low), right = low + golden * (high - low);
    if (function(left) < function(right)) {
      high = right;
    } else {
      low = left;
    }
  }
  return function((low + high) / 2);
}

// For whole degrees of freedom the tail is a finite sum.
double ChiSquaredTail(double statistic, int freedom) {
  const double half = statistic / 2;
  if (half <= 0) return 1;
  double tail = freedom % 2 == 1 ? std::erfc(std::sqrt(half)) : 0;
  for (int twice = freedom % 2; twice < freedom; twice += 2) {
    const double power = twice / 2.0;
    tail += std::exp(power * std::log(half) - half - std::lgamma(power + 1));
  }
  return std::min(tail, 1.0);
}

// The chance that Student's t is nearer to 0 than sqrt(freedom) * tan(angle). With that change of
// variable its density is a power of the cosine, whose integral has a recurrence.
double CentralShareOfT(double angle, int64_t freedom) {
  const double cosine = std::cos(angle), sine = std::sin(angle);
  const bool odd = freedom % 2 == 1;
  double share = odd ? 2 * angle / kPi : sine;
  double term = odd ? 2 * sine * cosine / kPi : sine * cosine * cosine / 2;
  for (double power = odd ? 2 : 3; power < static_cast<double>(freedom); power += 2) {
    share += term;
    term *= cosine * cosine * power / (power + 1);
  }
  return share;
}

}  // namespace

void Sample::Merge(const Sample& other) {
  if (other.size == 0) return;
  size += other.size;
  const double distance = other.mean - mean, share = Size(other) / Size(*this);
  deviations += other.deviations + distance * distance * share * (Size(*this) - Size(other));
  mean += distance * share;
}

double Sample::Mean() const { return size > 0 ? mean : kNan; }

Effect Effect::Scaled(double factor) const {
  return {control, arm, error / std::sqrt(factor), freedom * factor, information * factor};
}

Effect EstimateEffect(const std::vector<Stratum>& strata, Scale scale) {
  Effect effect = {0, 0};
  Stratum all, compared;
  for (const Stratum& stratum : strata) {
    const double weight = Information(stratum);
    all.Merge(stratum);
    if (weight == 0) continue;
    compared.Merge(stratum);
    effect.information += weight;
    effect.arm += (stratum.arm.mean - effect.arm) * (weight / effect.information);
    effect.control += (stratum.control.mean - effect.control) * (weight / effect.information);
  }
  // Arms that have hardly any hardware in common can only be compared whole.
  if (strata.size() > 1 && 4 * effect.information < Information(all)) {
    return EstimateEffect({all}, scale);
  }
  if (effect.information == 0) return {all.control.Mean(), all.arm.Mean()};
  if (compared.arm.size > 1 && compared.control.size > 1) EstimateError(strata, scale, effect);
  return effect;
}

// The t statistic, under the mixture.
Interval Difference(const Effect& effect, double alpha) {
  const double estimate = effect.difference(), shrinkage = Shrinkage(effect);
  const double level = std::pow(alpha * alpha * shrinkage, 1 / (effect.freedom + 1));
  if (!effect.is_bounded() || level <= shrinkage) return {estimate, -kInfinity, kInfinity};
  const double radius =
      effect.error * std::sqrt(effect.freedom * (1 - level) / (level - shrinkage));
  return {estimate, estimate - radius, estimate + radius};
}

Interval Ratio(const Effect& effect, double alpha) {
  const auto [estimate, low, high] = Difference(effect, alpha);
  return {std::exp(estimate), std::exp(low), std::exp(high)};
}

double EvidenceOfDifferenceAbove(const Effect& effect, double difference) {
  if (!effect.is_bounded() || effect.difference() <= difference) return -kInfinity;
  const double t = (effect.difference() - difference) / effect.error;
  const double x = t * t / effect.freedom, shrinkage = Shrinkage(effect);
  return (std::log(shrinkage) +
          (effect.freedom + 1) * (std::log1p(x) - std::log1p(shrinkage * x))) /
         2;
}

Interval GeometricMean(const Sample& sample, double alpha) {
  const double mean = sample.Mean();
  if (sample.size < 2) return {std::exp(mean), 0, kInfinity};
  const auto surprise = [&](double angle) {
    return -std::log(std::max(1 - CentralShareOfT(angle, sample.size - 1), 0.0));
  };
  const double radius =
      std::tan(FindEnd(surprise, 0, kPi / 2, alpha)) * std::sqrt(sample.deviations / Size(sample));
  return {std::exp(mean), std::exp(mean - radius), std::exp(mean + radius)};
}

double Share(Count count) {
  return count.size > 0 ? static_cast<double>(count.hits) / static_cast<double>(count.size) : kNan;
}

Interval Rate(Count count, double alpha) {
  if (count.size == 0) return {kNan, 0, 1};
  const auto evidence = [of = RateEvidence(count)](double rate) { return of.Against(rate); };
  const double share = Share(count);
  return {share, FindEnd(evidence, share, 0, alpha), FindEnd(evidence, share, 1, alpha)};
}

double EvidenceOfRateAbove(Count count, double rate) {
  return Share(count) > rate ? RateEvidence(count).Against(rate) : -kInfinity;
}

// The product of the arms' e-values tests a pair of rates. A difference is rejected when every pair
// with that difference is.
Interval RateDifference(Count arm, Count control, double alpha) {
  if (arm.size == 0 || control.size == 0) return {kNan, -1, 1};
  const RateEvidence of_arm(arm), of_control(control);
  const auto evidence = [&](double difference) {
    const auto of_pair = [&](double rate) {
      return of_control.Against(rate) + of_arm.Against(rate + difference);
    };
    return Minimum(of_pair, std::max(0.0, -difference), std::min(1.0, 1 - difference));
  };
  const double estimate = Share(arm) - Share(control);
  return {estimate, FindEnd(evidence, estimate, -1, alpha), FindEnd(evidence, estimate, 1, alpha)};
}

double EvidenceOfHigherRate(Count arm, Count control) {
  if (!(Share(arm) > Share(control))) return -kInfinity;
  const double pooled = Share({arm.hits + control.hits, arm.size + control.size});
  return RateEvidence(arm).Against(pooled) + RateEvidence(control).Against(pooled);
}

SampleRatio CheckSampleRatio(const std::vector<int64_t>& sizes, const std::vector<double>& shares) {
  const double total = static_cast<double>(std::accumulate(sizes.begin(), sizes.end(), int64_t{0}));
  if (total == 0) return {1, 1};
  double statistic = 0;
  int freedom = -1;
  // A Dirichlet mixture of multinomials, centred on the shares.
  double evidence = std::lgamma(kSampleRatioPrior) - std::lgamma(kSampleRatioPrior + total);
  for (size_t arm = 0; arm < sizes.size(); ++arm) {
    const double size = static_cast<double>(sizes[arm]);
    if (shares[arm] <= 0 && size > 0) return {0, 0};
    if (shares[arm] <= 0) continue;
    const double expected = total * shares[arm], prior = kSampleRatioPrior * shares[arm];
    statistic += (size - expected) * (size - expected) / expected;
    evidence += std::lgamma(prior + size) - std::lgamma(prior) - size * std::log(shares[arm]);
    ++freedom;
  }
  if (freedom < 1) return {1, 1};
  return {ChiSquaredTail(statistic, freedom), std::min(std::exp(-evidence), 1.0)};
}

}  // namespace gearbox::report
