// The front end of speech models, in double precision.
//
// AudioSpectrogram cuts each channel into frames, applies a periodic Hann window, and pads each
// frame to a power of two for its transform. Mfcc sums a frame's magnitudes under triangles that
// are evenly spaced in mels, and takes the cosine transform of the logarithms.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

#include "base/math_constants.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/framework/option_map.h"
#include "runtime/kernels/linear/scratch.h"
#include "runtime/kernels/signal/fft.h"

namespace gearbox::kernels {
namespace {

// From [samples, channels] to [channels, frames, bins].
class AudioSpectrogram final : public Kernel {
  absl::Status CheckTypes(const Op& op) override {
    OptionMap options(op.custom_options());
    window_size_ = options.Count("window_size", 2);
    stride_ = options.Count("stride", 1);
    is_squared_ = options.Number("magnitude_squared") != 0;
    GEARBOX_RETURN_IF_ERROR(options.status());
    while (length_ < window_size_) length_ *= 2;
    return RequireOutputType(op, kTfLiteFloat32);
  }

  absl::Status Prepare(Op& op) override {
    const TensorView audio = op.input(0);
    GEARBOX_RETURN_IF_ERROR(CheckRank("the audio", audio, 2));
    const int64_t room = audio.dim(0) - window_size_;
    const int64_t bins = RealFft::Bins(length_);
    GEARBOX_RETURN_IF_ERROR(
        op.SetOutputShape({audio.dim(1), room < 0 ? 0 : room / stride_ + 1, bins}));
    ScratchPlan scratch;
    samples_ = scratch.Add<double>(length_);
    spectrum_ = scratch.Add<Complex>(bins);
    work_ = scratch.Add<Complex>(RealFft::WorkSize(length_));
    return scratch.Request(op);
  }

  absl::Status Invoke(Op& op) override {
    if (!fft_) {
      fft_.emplace(length_);
      window_.resize(window_size_);
      for (int i = 0; i < window_size_; ++i) {
        window_[i] = 0.5 - 0.5 * std::cos(2 * kPi * i / window_size_);
      }
    }
    const Shape shape = op.output().shape();
    const int64_t channels = shape[0];
    double* samples = samples_.In(op);
    Complex* spectrum = spectrum_.In(op);
    auto* output = op.output().data<float>();
    std::fill_n(samples, length_, 0);
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t frame = 0; frame < shape[1]; ++frame) {
        const float* audio = op.input(0).data<float>() + frame * stride_ * channels + channel;
        for (int i = 0; i < window_size_; ++i) samples[i] = audio[i * channels] * window_[i];
        fft_->Run(samples, spectrum, work_.In(op));
        output = std::transform(spectrum, spectrum + shape[2], output, [this](Complex bin) {
          const double power = bin.real() * bin.real() + bin.imag() * bin.imag();
          return static_cast<float>(is_squared_ ? power : std::sqrt(power));
        });
      }
    }
    return absl::OkStatus();
  }

  int window_size_ = 0;
  int stride_ = 0;
  bool is_squared_ = false;
  int64_t length_ = 1;
  std::optional<RealFft> fft_;
  std::vector<double> window_;
  ScratchArray<double> samples_;
  ScratchArray<Complex> spectrum_;
  ScratchArray<Complex> work_;
};

double ToMels(double hertz) { return 1127 * std::log1p(hertz / 700); }

// From squared magnitudes [channels, frames, bins] and a sample rate to [channels, frames,
// coefficients].
class Mfcc final : public Kernel {
  static constexpr int kMaxBands = 1024;

  // A bin lies on the falling side of one triangle, and on the rising side of the next.
  struct Share {
    int falling;  // An index into the sums, whose first and last belong to no band.
    double rising_part;
  };

  absl::Status CheckTypes(const Op& op) override {
    OptionMap options(op.custom_options());
    // As in LiteRT, the limits count in whole hertz.
    lowest_ = options.Count("lower_frequency_limit", 0, 20);
    highest_ = options.Count("upper_frequency_limit", 1, 4000);
    bands_ = options.Count("filterbank_channel_count", 1, 40);
    coefficients_ = options.Count("dct_coefficient_count", 1, 13);
    GEARBOX_RETURN_IF_ERROR(options.status());
    if (highest_ <= lowest_) {
      return Invalid("upper_frequency_limit must be above lower_frequency_limit");
    }
    if (bands_ > kMaxBands) {
      return OverLimit("filterbank_channel_count is over the limit of ", kMaxBands);
    }
    if (coefficients_ > bands_) {
      return Invalid("dct_coefficient_count is ", coefficients_, ", but there are only ", bands_,
                     " channels in the filterbank");
    }
    GEARBOX_RETURN_IF_ERROR(CheckIndexInputs(op, {1}));
    return RequireOutputType(op, kTfLiteFloat32);
  }

  absl::Status Prepare(Op& op) override {
    const TensorView spectra = op.input(0);
    GEARBOX_RETURN_IF_ERROR(CheckRank("the spectrogram", spectra, 3));
    if (spectra.dim(2) < 2) return Invalid("the spectrogram must have two bins or more");
    rate_ = 0;
    return op.SetOutputShape({spectra.dim(0), spectra.dim(1), coefficients_});
  }

  absl::Status Invoke(Op& op) override {
    GEARBOX_ASSIGN_OR_RETURN(const int64_t rate, ReadValue("the sample rate", op.input(1)));
    if (rate <= 0) return Invalid("the sample rate is ", rate, ", but must be positive");
    const int64_t bins = op.input(0).dim(2);
    if (rate != rate_) PlanBands(rate, bins);
    if (cosines_.empty()) PlanCosines();
    std::vector<double> sums(bands_ + 2);
    for (int64_t frame = 0; frame < op.output().elements() / coefficients_; ++frame) {
      const float* powers = op.input(0).data<float>() + frame * bins + first_bin_;
      std::fill(sums.begin(), sums.end(), 0);
      for (const Share& share : shares_) {
        const double magnitude = std::sqrt(double{*powers++});
        sums[share.falling] += magnitude * (1 - share.rising_part);
        sums[share.falling + 1] += magnitude * share.rising_part;
      }
      for (double& sum : sums) sum = std::log(std::max(sum, 1e-12));
      for (int64_t k = 0; k < coefficients_; ++k) {
        op.output().data<float>()[frame * coefficients_ + k] = static_cast<float>(
            std::inner_product(sums.begin() + 1, sums.end() - 1, &cosines_[k * bands_], 0.0));
      }
    }
    return absl::OkStatus();
  }

  void PlanBands(int64_t rate, int64_t bins) {
    rate_ = rate;
    const double hertz_per_bin = 0.5 * static_cast<double>(rate) / static_cast<double>(bins - 1);
    const auto to_bin = [bins](double position) {
      return static_cast<int64_t>(std::min(position, static_cast<double>(bins)));
    };
    first_bin_ = to_bin(1.5 + lowest_ / hertz_per_bin);
    const int64_t end_bin = to_bin(std::floor(highest_ / hertz_per_bin) + 1);
    const double spacing = (ToMels(highest_) - ToMels(lowest_)) / (bands_ + 1);
    shares_.clear();
    for (int64_t bin = first_bin_; bin < end_bin; ++bin) {
      const double position =
          (ToMels(static_cast<double>(bin) * hertz_per_bin) - ToMels(lowest_)) / spacing;
      const int falling = std::clamp(static_cast<int>(position), 0, bands_);
      shares_.push_back({falling, position - falling});
    }
  }

  void PlanCosines() {
    for (int k = 0; k < coefficients_; ++k) {
      for (int band = 0; band < bands_; ++band) {
        cosines_.push_back(std::sqrt(2.0 / bands_) * std::cos(kPi * k * (band + 0.5) / bands_));
      }
    }
  }

  int lowest_ = 0;
  int highest_ = 0;
  int bands_ = 0;
  int coefficients_ = 0;
  int64_t rate_ = 0;  // That the shares are for.
  int64_t first_bin_ = 0;
  std::vector<Share> shares_;
  std::vector<double> cosines_;  // [coefficients, bands]
};

constexpr Signature kOfFloats = Signature().Types({kTfLiteFloat32});

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_CUSTOM_KERNEL(AUDIO_SPECTROGRAM, kOfFloats, AudioSpectrogram)
GEARBOX_CUSTOM_KERNEL(MFCC, kOfFloats.Inputs(2), Mfcc)
