// RFFT2D: the Fourier transform of the last two axes, cropped or padded to the given lengths. The
// rows are transformed first, and then each column of their spectra.

#include <algorithm>
#include <optional>

#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/linear/scratch.h"
#include "runtime/kernels/signal/fft.h"

namespace gearbox::kernels {
namespace {

class Rfft2D final : public Kernel {
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckType("the FFT length", op.input(1), {kTfLiteInt32}));
    return CheckType("the output", op.output(), {kTfLiteComplex64});
  }

  absl::Status Prepare(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckRank("the input", op.input(0), 2, kMaxRank));
    GEARBOX_RETURN_IF_ERROR(CheckShape("the FFT length", op.input(1), {2}));
    if (!op.CanRead({1})) return op.DeferShapes();
    height_ = op.input(1).data<int32_t>()[0];
    width_ = op.input(1).data<int32_t>()[1];
    for (const int64_t length : {height_, width_}) {
      if (length < 1) return Invalid("an FFT length is ", length, ", but must be positive");
    }
    Shape shape = op.input(0).shape();
    shape[shape.rank() - 2] = height_;
    shape[shape.rank() - 1] = bins();
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(shape));
    ScratchPlan scratch;
    samples_ = scratch.Add<double>(width_);
    spectra_ = scratch.Add<Complex>(height_, bins());
    column_ = scratch.Add<Complex>(height_);
    work_ = scratch.Add<Complex>(std::max(RealFft::WorkSize(width_), Fft::WorkSize(height_)));
    return scratch.Request(op);
  }

  absl::Status Invoke(Op& op) override {
    if (!along_rows_ || along_rows_->length() != width_) along_rows_.emplace(width_);
    if (!along_columns_ || along_columns_->length() != height_) along_columns_.emplace(height_);
    const Shape shape = op.input(0).shape();
    const int64_t rows = shape[shape.rank() - 2];
    const int64_t size = height_ * bins();
    Complex* spectra = spectra_.In(op);
    for (int64_t image = 0; image < shape.Product(0, shape.rank() - 2); ++image) {
      TransformRows(op, *along_rows_, op.input(0).data<float>() + image * rows * shape.last(),
                    std::min(rows, height_), shape.last());
      if (height_ > 1) TransformColumns(op, *along_columns_);
      std::transform(spectra, spectra + size, op.output().data<TfLiteComplex64>() + image * size,
                     [](Complex value) -> TfLiteComplex64 {
                       return {static_cast<float>(value.real()), static_cast<float>(value.imag())};
                     });
    }
    return absl::OkStatus();
  }

  void TransformRows(const Op& op, const RealFft& fft, const float* image, int64_t rows,
                     int64_t row_length) const {
    double* samples = samples_.In(op);
    Complex* spectra = spectra_.In(op);
    std::fill_n(samples, width_, 0);
    for (int64_t y = 0; y < rows; ++y) {
      std::copy_n(image + y * row_length, std::min(row_length, width_), samples);
      fft.Run(samples, spectra + y * bins(), work_.In(op));
    }
    std::fill(spectra + rows * bins(), spectra + height_ * bins(), 0);
  }

  void TransformColumns(const Op& op, const Fft& fft) const {
    Complex* spectra = spectra_.In(op);
    Complex* column = column_.In(op);
    for (int64_t x = 0; x < bins(); ++x) {
      for (int64_t y = 0; y < height_; ++y) column[y] = spectra[y * bins() + x];
      fft.Run(column, work_.In(op));
      for (int64_t y = 0; y < height_; ++y) spectra[y * bins() + x] = column[y];
    }
  }

  int64_t bins() const { return RealFft::Bins(width_); }

  int64_t height_ = 0;
  int64_t width_ = 0;
  std::optional<RealFft> along_rows_;
  std::optional<Fft> along_columns_;
  ScratchArray<double> samples_;
  ScratchArray<Complex> spectra_;
  ScratchArray<Complex> column_;
  ScratchArray<Complex> work_;
};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(RFFT2D, Signature().Inputs(2).Types({kTfLiteFloat32}), Rfft2D)
