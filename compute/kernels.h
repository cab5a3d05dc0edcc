// Gearbox's own vector kernels: inner loops on plain memory, which know nothing of graphs.
//
// Strides and offsets count elements. A kernel touches no memory beyond what its arguments
// describe, except where a comment asks for padding.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace gearbox::compute {

// The most 32-bit lanes of any instruction set, for sizing buffers.
inline constexpr int kMaxLanes = 16;

struct Limits {
  bool has_min() const { return min != Limits().min; }
  bool has_max() const { return max != Limits().max; }

  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();
};

enum class Encoding : uint8_t { kInt4, kInt8, kInt16, kFloat16, kBFloat16, kFloat32 };

constexpr int BitsOf(Encoding encoding) {
  constexpr int kBits[] = {4, 8, 16, 16, 16, 32};
  return kBits[static_cast<int>(encoding)];
}

// The memory for `count` numbers side by side. Two int4 share a byte.
constexpr int64_t BytesOf(Encoding encoding, int64_t count = 1) {
  return (count * BitsOf(encoding) + 7) / 8;
}

// How numbers are stored. Between layers, 8-bit numbers ("bytes") may travel as int16 ("words") or
// as floats, which hold the byte less its zero point. Padding is then a plain zero, and int8 and
// uint8 are alike. Each kernel says which encodings it takes.
struct Format {
  size_t Bytes(int64_t count) const { return BytesOf(encoding, count); }
  // Whether kernels that want `wanted` can read it as it is. Those that want bytes want no flip.
  bool Suits(Encoding wanted) const {
    return encoding == wanted && (wanted != Encoding::kInt8 || flip == 0);
  }

  Encoding encoding = Encoding::kFloat32;
  // For bytes: the number is (byte ^ flip) - zero_point. `flip` is 0x80 for int8, else 0.
  uint8_t flip = 0;
  int zero_point = 0;
};

// Scales sums to quantised numbers, rounding ties to even.
struct Rescaling {
  const float* scales = nullptr;  // By column, and padded to one vector at least.
  Limits limits = {};             // Whole numbers, less the zero point.
  Format format = {};
};

// Dynamic-range quantisation saturates here, so that an infinity leaves the step finite, and every
// number that a step stands for.
inline constexpr float kLargestQuantized = 0x1.Fp127F;

// How a row of floats was quantised: each is (number - zero_point) * step.
struct RowScale {
  float step;
  int32_t zero_point;
};

// How to quantise floats to 8 bits, with ties away from the middle of the range.
struct Quantization {
  RowScale scale;
  float per_unit;  // 1 / step, but for rounding.
};

// Ends a dynamic-range product, whose weights have no zero point:
// out = (sums - zero_point * weight_sums) * (step * scales) + bias. Arrays by column are padded to
// one vector at least.
struct Dequantization {
  const RowScale* row_scales = nullptr;
  ptrdiff_t row_scales_stride = 0;       // 0 if all rows share one.
  const int32_t* weight_sums = nullptr;  // Words have no zero points, and need none.
  const float* scales = nullptr;
  const float* bias = nullptr;
  Limits limits = {};
};

// out = a * weights + bias, where each row of `a` lies in `segments` runs of `depth` elements.
//
// `a` is floats, words or unsigned bytes. Each step of a product takes four bytes of a row: one,
// two or four elements. Weights are packed in panels of PanelVectors() vectors of columns (see
// VectorStart), as [step][column][element]. They are floats beside floats, and else signed bytes.
struct GemmParams {
  const void* a;
  const int32_t* row_offsets;
  int rows;
  const int32_t* segment_offsets;
  int segments;
  int depth;  // Whole steps.
  const void* weights;
  const void* bias;  // Float or int32, and padded to one vector at least.
  int columns;
  void* out;  // Likewise. But rows of floats need no padding if StoresPartly().
  ptrdiff_t out_stride;
  Limits limits = {};  // For floats.

  // For words.
  int weight_offset = 0;       // Added to each weight.
  int16_t* widened = nullptr;  // Aligned room for one panel as words.

  // For bytes.
  const int32_t* row_terms = nullptr;  // If given, added to all of a row's sums.
  Rescaling rescaling = {};            // With scales, `out` is bytes or floats, and unpadded.
  Dequantization dequantization = {};  // With scales, `out` is floats, and unpadded.
};

inline int VectorsFor(int columns, int lanes) { return (columns + lanes - 1) / lanes; }
// Whether storing part of a vector is as fast as storing all of it.
constexpr bool StoresPartly(int lanes) { return lanes == 16; }
// The width of panel that uses registers best. AVX-512 has twice as many as AVX2.
constexpr int UsualPanel(int lanes) { return lanes == 16 ? 4 : 2; }
constexpr int WidestPanel(int lanes) { return std::max(UsualPanel(lanes), 3); }
// The width of the next panel. It leaves no lone vector, which would use registers worst.
inline int PanelVectors(int vectors_left, int lanes) {
  if (vectors_left <= WidestPanel(lanes)) return vectors_left;
  return std::min(UsualPanel(lanes), vectors_left - 2);
}
// The first column of a vector. The last overlaps the one before, so that no store is partial.
inline int VectorStart(int vector, int columns, int lanes) {
  return std::max(0, std::min(vector * lanes, columns - lanes));
}

// One row times weights as the model stores them, [column][depth]. Needs four columns, and
// depth >= 2 * lanes.
struct GemvParams {
  const void* a;  // Words if the weights are bytes, else floats.
  Encoding type;  // Of the weights: float32, float16 or int8.
  const void* weights;
  Format byte_format;
  int depth;
  const void* bias;
  int columns;
  void* out;
  Limits limits;
};

// A run of pixels in one output row of a depthwise convolution. `rescaling` needs channels >=
// lanes.
struct DepthwiseRun {
  const float* const* rows;  // Pixel 0 of the input row under each row of taps.
  int row_count;
  int input_pixels;       // Positions outside [0, input_pixels) are padding.
  ptrdiff_t input_pitch;  // From one input pixel to the next.
  int start;              // The position under the first tap of the first output pixel.
  int taps;
  int stride;
  int dilation;
  const float* weights;  // [row][tap][channel]
  const float* bias;
  int channels;
  void* out;
  int out_pixels;
  ptrdiff_t out_pitch;
  Limits limits;
  Rescaling rescaling;  // With scales, `out` is bytes. Only if left_integers is kInt8.
};

// One output row of max pooling, with channels >= lanes. The fields are as in DepthwiseRun.
struct PoolRun {
  const float* const* rows;
  int row_count;
  int input_pixels;
  int start;
  int taps;
  int stride;
  int channels;
  float* out;
  int out_pixels;
  Limits limits;
};

// A position that lies `share` of the way from one pixel to another.
struct Sample {
  int before;
  int after;
  float share;
};

struct Requantization {
  const void* sums;  // Each row is padded to one vector at least.
  bool sums_are_floats;
  ptrdiff_t sums_stride;
  Rescaling rescaling;
  int rows;
  int columns;
  void* out;
  ptrdiff_t out_stride;
};

// Fixed-point addition of bytes: ((a * a_factor + b * b_factor + bias) >> shift), limited. All are
// taken in their flipped, unsigned form.
struct ByteSum {
  int32_t a_factor;
  int32_t b_factor;
  int32_t bias;
  int shift;
  int32_t zero_point;
  int32_t min;
  int32_t max;
  uint8_t flip;
};

// out = op(in, operand) on a block of floats, in place or not. Only the first four ops are limited.
struct Elementwise {
  enum Op : uint8_t {
    kCopy,
    kAdd,
    kMul,
    kPrelu,
    kHardSwish,
    kLogistic,
    kSwish,
    kGelu,
    kTanhGelu,
    kSqrt,
    kRsqrt
  };

  Op op;
  const float* in;
  float* out;
  int64_t rows;
  int64_t columns;
  ptrdiff_t stride;
  const float* operand = nullptr;
  ptrdiff_t operand_stride = 0;
  bool operand_is_scalar = false;
  Limits limits = {};
};

// Winograd's F(2x2, 3x3) turns a tile of 4x4 pixels into one row in each of 16 matrices.
inline constexpr int kWinogradPlanes = 16;

struct WinogradTile {
  int channels;            // At least one vector.
  float* planes;           // The tile's row in the first matrix.
  ptrdiff_t plane_stride;  // To the next matrix.
};

// Writes `depth` vectors, `out_stride` apart, with one column in each lane. Spare lanes are zero.
using PackVectorFunction = void(const float* in, ptrdiff_t column_stride, ptrdiff_t depth_stride,
                                int columns, int depth, float* out, ptrdiff_t out_stride);

struct Kernels {
  int lanes;
  // The form of quantised numbers that it multiplies fastest: words, or bytes with VNNI.
  Encoding left_integers;

  void (*multiply_floats)(const GemmParams& gemm);
  void (*multiply_integers)(const GemmParams& gemm);
  // For bytes: terms[row] = weight_offset * the sum of the row. Here `depth` may be any number.
  void (*sum_rows)(const GemmParams& gemm, int32_t* terms);
  void (*gemv)(const GemvParams& gemv);
  void (*depthwise)(const DepthwiseRun& run);
  PackVectorFunction* pack_vector;

  void (*max_pool)(const PoolRun& run);
  // One output row, `share` of the way from `top` to `bottom`.
  void (*interpolate)(const float* top, const float* bottom, float share, const Sample* columns,
                      int pixels, int channels, float* out);

  void (*winograd_in)(const float* corner, ptrdiff_t row_stride, const WinogradTile& tile);
  // `out` holds the four pixels in reading order. Returns a bit for each whose sums are not all
  // finite.
  int (*winograd_out)(const WinogradTile& tile, const float* bias, Limits limits,
                      float* const* out);

  // From bytes to words, floats, or bytes without a flip.
  void (*recode)(const void* bytes, Format from, int64_t count, Encoding to, void* out);
  void (*requantize)(const Requantization& block);
  void (*add_bytes)(const ByteSum& sum, const uint8_t* a, const uint8_t* b, int64_t count,
                    uint8_t* out);
  // Spreads each row over 256 steps that include zero. Words get no zero point.
  void (*quantize_rows)(const float* in, int rows, int columns, Encoding to, void* out,
                        RowScale* scales);
  // The range of some floats and zero, within kLargestQuantized.
  Limits (*find_extremes)(const float* in, int64_t count);
  // Words get no zero point. Floats get the real values that their steps stand for.
  void (*quantize)(const float* in, int64_t count, Quantization how, Encoding to, void* out);
  // For the sums of words, whose rows are padded to one vector at least.
  void (*dequantize)(const int32_t* sums, ptrdiff_t sums_stride, const Dequantization& how,
                     int rows, int columns, float* out, ptrdiff_t out_stride);

  void (*elementwise)(const Elementwise& block);
  // One row of a layer normalisation, where count >= lanes.
  void (*normalize)(const float* in, int count, float epsilon, const float* gamma,
                    const float* beta, float* out);
  // Replaces each number with exp(x - max), and returns their sum. Needs count >= lanes.
  float (*exponentiate)(float* row, int count);
};

// The kernels for the widest vectors of this processor. Null without AVX2, AVX-512 or 64-bit NEON.
const Kernels* BestKernels();
// Those for rows of `count` numbers: narrower ones, if there are any and a row fills no vector.
const Kernels& KernelsForRows(const Kernels& best, int64_t count);

}  // namespace gearbox::compute
