// A length whose prime factors are small is transformed in one stage for each factor, in Stockham's
// order: each stage reads one buffer and writes the other, and the result needs no reordering. Any
// other length becomes a convolution with a chirp (Bluestein's method), which is done at a power of
// two. A real signal of even length is transformed as a complex one of half that length.

#include "runtime/kernels/signal/fft.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/math_constants.h"

namespace gearbox::kernels {
namespace {

// A stage costs its radix for each value. Past this, two longer transforms cost less.
constexpr int64_t kMaxRadix = 31;

// Written out, because the library's product is slowed by its care for infinities.
Complex Times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

Complex TimesMinusI(Complex a) { return {a.imag(), -a.real()}; }

Complex Root(int64_t power, int64_t period) {
  return std::polar(1.0, -2 * kPi * static_cast<double>(power) / static_cast<double>(period));
}

std::vector<Complex> Roots(int64_t count, int64_t period) {
  std::vector<Complex> roots(count);
  for (int64_t power = 0; power < count; ++power) roots[power] = Root(power, period);
  return roots;
}

// The radix of the next stage, or 0 if no small number divides `length`.
int64_t NextRadix(int64_t length) {
  if (length % 4 == 0) return 4;
  for (int64_t radix = 2; radix <= kMaxRadix; ++radix) {
    if (length % radix == 0) return radix;
  }
  return 0;
}

// The length at which the stages run.
int64_t StagedLength(int64_t length) {
  int64_t rest = length;
  while (const int64_t radix = NextRadix(rest)) rest /= radix;
  if (rest == 1) return length;
  int64_t padded = 1;
  while (padded < 2 * length - 1) padded *= 2;
  return padded;
}

// One stage turns `stride` interleaved transforms into `radix` times as many shorter ones.
struct Stage {
  const Complex* from;
  Complex* to;
  const Complex* roots;
  int64_t stride;
  int64_t span;  // The whole length over the radix.
};

void RunRadix4(const Stage& stage) {
  const auto [from, to, roots, stride, span] = stage;
  for (int64_t first = 0; first < span; first += stride) {
    const std::array<Complex, 3> turns = {roots[first], roots[2 * first], roots[3 * first]};
    for (int64_t lane = 0; lane < stride; ++lane) {
      const Complex* x = from + first + lane;
      Complex* y = to + 4 * first + lane;
      const Complex even_sum = x[0] + x[2 * span];
      const Complex even_difference = x[0] - x[2 * span];
      const Complex odd_sum = x[span] + x[3 * span];
      const Complex odd_difference = TimesMinusI(x[span] - x[3 * span]);
      y[0] = even_sum + odd_sum;
      y[stride] = Times(even_difference + odd_difference, turns[0]);
      y[2 * stride] = Times(even_sum - odd_sum, turns[1]);
      y[3 * stride] = Times(even_difference - odd_difference, turns[2]);
    }
  }
}

void RunRadix(int64_t radix, const Stage& stage) {
  const auto [from, to, roots, stride, span] = stage;
  std::array<Complex, kMaxRadix> factors;
  for (int64_t k = 0; k < radix; ++k) {
    for (int64_t j = 1; j < radix; ++j) factors[j] = roots[j * k % radix * span];
    for (int64_t first = 0; first < span; first += stride) {
      const Complex turn = roots[first * k];
      for (int64_t lane = 0; lane < stride; ++lane) {
        const Complex* x = from + first + lane;
        Complex sum = x[0];
        for (int64_t j = 1; j < radix; ++j) sum += Times(x[j * span], factors[j]);
        to[radix * first + k * stride + lane] = Times(sum, turn);
      }
    }
  }
}

// The length of the complex transform behind a real one.
int64_t ComplexLength(int64_t length) { return length % 2 == 0 ? length / 2 : length; }

}  // namespace

int64_t Fft::WorkSize(int64_t length) {
  const int64_t staged = StagedLength(length);
  return staged == length ? length : 2 * staged;
}

Fft::Fft(int64_t length) : length_(length) {
  const int64_t staged = StagedLength(length);
  roots_ = Roots(staged, staged);
  if (staged == length) return;
  chirp_.resize(length);
  chirp_spectrum_.resize(staged);
  for (int64_t i = 0; i < length; ++i) {
    chirp_[i] = Root(i * i % (2 * length), 2 * length);
    // With the scale of the inverse transform.
    chirp_spectrum_[i] = chirp_spectrum_[(staged - i) % staged] =
        std::conj(chirp_[i]) / static_cast<double>(staged);
  }
  RunStages(chirp_spectrum_.data(), std::vector<Complex>(staged).data());
}

void Fft::RunStages(Complex* values, Complex* work) const {
  const auto length = static_cast<int64_t>(roots_.size());
  Complex* from = values;
  for (int64_t stride = 1; stride < length; std::swap(from, work)) {
    const int64_t radix = NextRadix(length / stride);
    const Stage stage = {from, work, roots_.data(), stride, length / radix};
    radix == 4 ? RunRadix4(stage) : RunRadix(radix, stage);
    stride *= radix;
  }
  if (from != values) std::copy_n(from, length, values);
}

void Fft::Run(Complex* values, Complex* work) const {
  if (chirp_.empty()) return RunStages(values, work);
  Complex* const end = work + roots_.size();
  std::fill(std::transform(values, values + length_, chirp_.begin(), work, Times), end, 0);
  RunStages(work, end);
  // Conjugating before and after a transform inverts it.
  std::transform(work, end, chirp_spectrum_.begin(), work,
                 [](Complex a, Complex b) { return std::conj(Times(a, b)); });
  RunStages(work, end);
  std::transform(work, work + length_, chirp_.begin(), values,
                 [](Complex a, Complex b) { return Times(std::conj(a), b); });
}

int64_t RealFft::WorkSize(int64_t length) {
  return ComplexLength(length) + Fft::WorkSize(ComplexLength(length));
}

RealFft::RealFft(int64_t length)
    : length_(length),
      complex_(ComplexLength(length)),
      roots_(Roots(length % 2 == 0 ? Bins(length) : 0, length)) {}

void RealFft::Run(const double* samples, Complex* bins, Complex* work) const {
  const int64_t count = complex_.length();
  if (count == length_) {
    std::copy_n(samples, count, work);
    complex_.Run(work, work + count);
    std::copy_n(work, Bins(length_), bins);
    return;
  }
  for (int64_t i = 0; i < count; ++i) work[i] = {samples[2 * i], samples[2 * i + 1]};
  complex_.Run(work, work + count);
  // The spectra of the even and the odd samples are the two symmetric parts of that one.
  bins[0] = work[0].real() + work[0].imag();
  bins[count] = work[0].real() - work[0].imag();
  for (int64_t bin = 1; bin < count; ++bin) {
    const Complex mirrored = std::conj(work[count - bin]);
    bins[bin] =
        0.5 * (work[bin] + mirrored + Times(TimesMinusI(work[bin] - mirrored), roots_[bin]));
  }
}

}  // namespace gearbox::kernels
