// Gearbox's own vector kernels: inner loops on plain memory, which know nothing of graphs.
//
// Strides and offsets count elements. A kernel touches no memory beyond what its arguments
// describe, except where a comment asks for padding.

#pragma once

#include <cstddef>
#include <cstdint>

#include "compute/formats.h"
#include "compute/gemm.h"
#include "compute/matrix.h"
#include "compute/row_ops.h"

namespace gearbox::compute {

// A run of pixels in one output row of a depthwise convolution.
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
  float* out;
  int out_pixels;
  ptrdiff_t out_pitch;
  Limits limits;
};

// The same for bytes, and for one vector of their channels at most. On Arm they must fill it.
// Position p of a row lies at p * pitch + first_channel.
struct ByteDepthwiseRun {
  static constexpr int kLanes = kIsArm64 ? 4 : 16;

  struct Row {
    const uint8_t* in[5];  // As many as `taps`.
    uint8_t* out;
  };

  Format input_format;
  int input_pixels;
  ptrdiff_t pitch;  // Of the output too.
  int taps;         // 3 or 5.
  int stride;       // 1 or 2.
  int step;         // Both sides have only every step-th pixel.
  int channels;
  // With 3 taps and few channels, 2 rows of output, or on x86 4, can share the vector.
  int row_count;
  Row rows[4] = {};
  int first_channel = 0;
  int start = 0;
  int rounds = 1;  // With 3 taps, a weight may be the sum of two bytes.
  // These three have their channels in the order that interleaving gives.
  const int8_t* weights = nullptr;  // [round][row / 4][tap][channel][row % 4]
  const int32_t* bias = nullptr;
  Rescaling rescaling = {};  // To bytes. No scale is above 1.
  int first_pixel = 0;
  int out_pixels = 0;
};

// One output row of pooling. The fields are as in DepthwiseRun.
struct PoolRun {
  bool averages;  // Over the taps that are not padding. Otherwise it takes their maximum.
  Format format;  // Floats or bytes, on both sides.
  const void* const* rows;
  int row_count;
  int input_pixels;
  int start;
  int taps;
  int stride;
  int channels;
  void* out;
  int out_pixels;
  Limits limits;  // For bytes: as in Rescaling.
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

// The rows of an elementwise op, which may work in place.
template <typename T>
struct Operands {
  const T* in;
  T* out;
  int64_t rows;
  int64_t columns;
  ptrdiff_t stride;
  const T* operand = nullptr;
  ptrdiff_t operand_stride = 0;
  bool operand_is_scalar = false;  // It has one number for each row.
};

// An op on two bytes, which are taken in their flipped, unsigned form.
struct ByteArithmetic {
  enum Op : uint8_t { kSum, kProduct, kSquaredDifference };

  Op op;
  Rescaling result;  // Without scales. Its flip is that of the operands too.
  // A sum is (a * a_factor + b * b_factor + bias) >> shift.
  int32_t a_factor;
  int32_t b_factor;
  int32_t bias;
  int shift;
  // Less their zero points, the others are a * b * scale and (a - b * b_ratio)^2 * scale.
  int32_t a_zero_point;
  int32_t b_zero_point;
  float b_ratio;
  float scale;
};

// out = op(in, operand) on a block of floats.
struct Elementwise {
  enum Op : uint8_t {
    kCopy,
    kAdd,
    kMul,
    kPrelu,
    kSub,
    kSubFrom,  // operand - in
    kDiv,
    kDivInto,  // operand / in
    kMax,
    kMin,
    kSquaredDifference,
    // From here on they take no operand, and no limits.
    kAbs,
    kHardSwish,
    kLogistic,
    kSwish,
    kGelu,
    kTanhGelu,
    kTanh,
    kExp,
    kSqrt,
    kRsqrt,
    kLog
  };

  Op op;
  Operands<float> block;
  Limits limits = {};
};

// Reduces each column of some matrices that follow each other. A stride of 1 means one column.
struct Reduction {
  enum Op : uint8_t { kSum, kMax, kMin };

  Op op;
  const void* in;  // Floats or bytes.
  Format format;
  int matrices;
  int64_t rows;
  int columns;
  ptrdiff_t stride;
  float* out;  // [matrix][column]
};

// out[column][row] = in[row][column], for each of some matrices.
struct Transposition {
  int element_bytes;  // 1 or 4.
  const void* in;
  void* out;
  int rows;
  int columns;
  ptrdiff_t in_stride;
  ptrdiff_t out_stride;
  int matrices = 1;
  ptrdiff_t in_step = 0;  // From one matrix to the next.
  ptrdiff_t out_step = 0;
};

// Rows of any length that follow each other. `in` and `out` may be the same.
struct DenseRows {
  const float* in;
  float* out;
  int rows;
  int columns;
};

struct Normalization {
  bool subtracts_mean;  // Otherwise it is an RMS norm.
  float epsilon;
  const float* gamma;
  const float* beta;
};

// Where the polynomials of a Winograd tile of 4x4 are evaluated, with both signs. These round about
// a third as badly as the usual 1 and 2.
inline constexpr float kWinogradPoints[] = {0.625F, 1.5F};

// The input under a tile of Winograd's convolution is (size + 2)^2 pixels. It becomes one row in
// each of as many matrices, column by column. Rows of the matrices are padded to one vector at
// least, and so is the input at its end.
struct WinogradTile {
  int size;  // 2 or 4.
  int channels;
  float* corner;  // The first pixel, of the input or of the output.
  ptrdiff_t row_stride;
  float* planes;           // The tile's row in the first matrix.
  ptrdiff_t plane_stride;  // To the next matrix.
  int height = 0;          // How much of the tile lies within the output.
  int width = 0;
};

// The part of a row of a mask or of scores outside which all values are far below its highest. It
// is at least a vector long.
struct OpenKeys {
  int begin;
  int end;
  float highest;
  // The first run of zeros in that part, in whole vectors or up to the end of the row.
  int zeros_begin = 0;
  int zeros_end = 0;
};

// A rotary embedding of one row. With x and y the two halves of `in`, the halves of `out` are
// x * cos - y * sin and y * cos + x * sin.
struct Rotation {
  const float* in;
  const float* cos;
  const float* sin;
  int half;
  int second_angles;  // Where those for the second half begin in `cos` and `sin`.
  float* out;
};

struct Exponentials {
  float max;
  float sum;
};

// Rows that lie anywhere, and a panel that has one of them in each lane: [element][row], with the
// rows padded to whole vectors.
struct PanelRows {
  const int64_t* offsets;
  int rows;
  int elements;
  float* panel;
};

// What a number from the rows does to its place in the panel.
struct PanelUpdate {
  enum Op : uint8_t { kSetScaled, kAdd, kFillIfTrue, kFillIfFalse };

  Op op;
  const void* base;  // Of the rows. They are booleans for the last two ops, and else floats.
  float number;      // The scale or the fill.
};

// The softmax of each lane of a panel, over several panels in turn.
struct RunningSoftmax {
  int vectors;
  float* highest;  // These are by lane. They start as the lowest float and as zero.
  float* sums;
  float* decay;  // What the latest panel has multiplied all earlier weights by.
};

// Rows that will soon be read. They are fetched into the cache while other work is done.
struct UpcomingRows {
  const float* first;
  int64_t stride;
  int elements;
};

// Products of bfloat16, whose sums are floats.
struct BFloat16Kernels {
  void (*multiply)(const GemmParams& gemm);
  void (*narrow)(const float* in, int64_t count, void* out);
  // These two may be null. The first is for weights in wide steps.
  void (*multiply_wide)(const GemmParams& gemm);
  // Rounds both sides of a product of floats into `scratch`, which is aligned, and multiplies
  // those. It has one segment and one panel of whole vectors. Either its steps or its rows are
  // adjacent.
  void (*round_and_multiply)(const GemmParams& gemm, char* scratch);

  static constexpr size_t ScratchBytes(size_t rows, size_t depth, size_t columns) {
    return (rows + kMaxLanes + columns) * (2 * depth + 6);
  }
};

struct Kernels {
  int lanes;
  // The form of quantised numbers that it multiplies fastest: words, or bytes with dot products.
  Encoding left_integers;

  void (*multiply_floats)(const GemmParams& gemm);
  // For floats, with weights as [column][segment][depth]. No row needs padding.
  void (*multiply_few_columns)(const GemmParams& gemm);
  void (*multiply_integers)(const GemmParams& gemm);
  void (*multiply_words)(const GemmParams& gemm);  // Null on Arm.
  // For bytes: terms[row] = weight_offset * the sum of the row. Here `depth` may be any number.
  void (*sum_rows)(const GemmParams& gemm, int32_t* terms);
  void (*gemv)(const GemvParams& gemv);
  // out = factors * matrix, for [row][column] with at least one vector of columns.
  void (*add_weighted_rows)(const float* factors, int rows, const float* matrix, ptrdiff_t stride,
                            int columns, float* out);
  void (*sum_streamed)(const StreamedProduct& product);
  void (*finish_streamed)(const StreamedProduct& product);
  // Puts the numbers that meet the first weight of each byte first, and so on.
  void (*split_into_planes)(const void* row, Encoding encoding, int64_t count, int planes,
                            void* out);
  void (*widen_halves)(const uint16_t* halves, int64_t count, float* out);
  void (*narrow_to_halves)(const float* in, int64_t count, uint16_t* halves);
  void (*depthwise)(const DepthwiseRun& run);
  PackVectorFunction* pack_vector;

  void (*pool)(const PoolRun& run);
  // One output row, `share` of the way from `top` to `bottom`.
  void (*interpolate)(const float* top, const float* bottom, float share, const Sample* columns,
                      int pixels, int channels, float* out);

  void (*winograd_in)(const WinogradTile& tile);
  // Returns a bit for each pixel, in reading order, that may be inexact or wrongly not finite.
  int (*winograd_out)(const WinogradTile& tile, const float* bias, Limits limits);

  // From bytes to words, floats, or bytes with kProductFlip.
  void (*recode)(const void* bytes, Format from, int64_t count, Encoding to, void* out);
  void (*requantize)(const Requantization& block);
  void (*combine_bytes)(const ByteArithmetic& how, const Operands<uint8_t>& block);
  // `table` has the result for each byte as it is stored.
  void (*look_up_bytes)(const uint8_t* table, const Operands<uint8_t>& block);
  // Spreads each row over 256 steps that include zero. Words get no zero point.
  void (*quantize_rows)(const float* in, int rows, int columns, Encoding to, void* out,
                        RowScale* scales);
  // To words whose L2 norm is under 2^15, so that no product of two such rows overflows. A row's
  // step is NaN unless it is all finite.
  void (*quantize_by_norm)(const float* in, int rows, int columns, int16_t* out, RowScale* scales);
  // The range of some floats and zero, within kLargestQuantized.
  Limits (*find_extremes)(const float* in, int64_t count);
  // Words get no zero point. Floats get the real values that their steps stand for.
  void (*quantize)(const float* in, int64_t count, Quantization how, Encoding to, void* out);
  // For sums whose rows are padded to one vector at least.
  void (*dequantize)(const int32_t* sums, ptrdiff_t sums_stride, const Dequantization& how,
                     int rows, int columns, float* out, ptrdiff_t out_stride);

  void (*elementwise)(const Elementwise& work);
  void (*reduce)(const Reduction& reduction);
  void (*transpose)(const Transposition& transposition);
  void (*normalize)(const DenseRows& rows, const Normalization& how);
  void (*softmax)(const DenseRows& rows, float beta);
  // Replaces each number with exp(x - max). This and the next two need count >= lanes.
  Exponentials (*exponentiate)(float* row, int count);
  OpenKeys (*find_open_keys)(const float* mask, int count, float margin);
  // Writes `fill` where the mask's booleans equal `masks_when`.
  void (*fill_masked)(const uint8_t* mask, bool masks_when, float fill, int count, float* row);
  void (*update_panel)(const PanelRows& rows, const PanelUpdate& update);
  // Divides each row by its number in `divisors`.
  void (*unpack_panel)(const PanelRows& rows, const float* divisors, float* base);
  // Replaces each score with exp(score - highest). It fetches one of each kind of row for each key.
  void (*weigh_scores)(const RunningSoftmax& softmax, float* scores, int keys,
                       const UpcomingRows (&upcoming)[2]);
  // results = results * decay + terms, for two panels. A decay of zero leaves nothing, even of NaN.
  void (*add_decayed)(const RunningSoftmax& softmax, const float* terms, int depth, float* results);
  void (*rotate)(const Rotation& rotation);

  // For floats or words, with one row of one segment and no weight offset. `out` is padded.
  void (*multiply_one_row)(const GemmParams& gemm, Encoding left);
  // Runs instructions up to the first that is left to the caller, and returns that.
  const RowOp* (*run_row_ops)(const RowOp* first);
  // The sums are by gate and cell, within 2^30, and padded. `cell` has padded_cells() numbers, and
  // then as many bytes for the output. `gates` is room for four times as many numbers.
  void (*step_integer_lstm)(const IntegerLstm& lstm, const int32_t* from_input,
                            const int32_t* from_state, int16_t* cell, int16_t* gates);

  // These are null without the instructions.
  // For floats, with weights from PackPairs and a bias that is padded to whole vectors. No row of
  // `out` needs padding.
  void (*multiply_pairs)(const GemmParams& gemm) = nullptr;
  void (*depthwise_bytes)(const ByteDepthwiseRun& run) = nullptr;
  const BFloat16Kernels* bfloat16 = nullptr;
  // For float16 on both sides. It adds in float16 for up to 128 steps, and gives floats.
  void (*multiply_halves)(const GemmParams& gemm) = nullptr;
  // For weights in wide steps.
  void (*multiply_wide_bytes)(const GemmParams& gemm) = nullptr;
  // Turns an even number of steps, as pack_vector has written them, into a StreamedProduct's wide
  // steps.
  void (*widen_steps)(float* vectors, int steps, ptrdiff_t stride) = nullptr;
};

// The kernels for the widest vectors of this processor. Null without AVX2, AVX-512 or 64-bit NEON.
const Kernels* BestKernels();
// Those for rows of `count` numbers: narrower ones, if there are any and a row fills no vector.
const Kernels& KernelsForRows(const Kernels& best, int64_t count);

}  // namespace gearbox::compute
