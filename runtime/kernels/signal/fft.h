// Forward Fourier transforms of any length, in O(n log n). An object holds tables about as large as
// its working memory, so make it only when that has been granted.

#pragma once

#include <complex>
#include <cstdint>
#include <vector>

namespace gearbox::kernels {

using Complex = std::complex<double>;

class Fft {
 public:
  // How many values Run needs as `work`.
  static int64_t WorkSize(int64_t length);

  explicit Fft(int64_t length);

  int64_t length() const { return length_; }
  // Transforms length() values in place.
  void Run(Complex* values, Complex* work) const;

 private:
  // Transforms as many values as there are roots.
  void RunStages(Complex* values, Complex* work) const;

  int64_t length_;
  std::vector<Complex> roots_;  // Of unity, clockwise.
  // These two are empty unless the length has a large prime factor.
  std::vector<Complex> chirp_;
  std::vector<Complex> chirp_spectrum_;
};

class RealFft {
 public:
  static int64_t WorkSize(int64_t length);
  // The rest of a real signal's spectrum mirrors this many bins.
  static int64_t Bins(int64_t length) { return length / 2 + 1; }

  explicit RealFft(int64_t length);

  int64_t length() const { return length_; }
  // Writes the spectrum of length() samples.
  void Run(const double* samples, Complex* bins, Complex* work) const;

 private:
  int64_t length_;
  Fft complex_;
  std::vector<Complex> roots_;  // One for each bin, if the length is even.
};

}  // namespace gearbox::kernels
