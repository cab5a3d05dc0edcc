#include "tools/image_input.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "runtime/c/views/numbers.h"
#include "tools/image_decoder.h"

namespace gearbox::tools {
namespace {

constexpr TypeSet kFloats = {kTfLiteFloat16, kTfLiteFloat32, kTfLiteFloat64, kTfLiteBFloat16};
constexpr TypeSet kIntegers = {kTfLiteUInt8, kTfLiteInt8, kTfLiteInt16, kTfLiteInt32, kTfLiteInt64};

struct Layout {
  int height;
  int width;
  int channels;
  bool planar;  // Channels come first.
};

absl::StatusOr<Layout> FindLayout(TensorView tensor) {
  const auto is_channels = [](int count) { return count == 1 || count == 3 || count == 4; };
  const int rank = tensor.rank();
  if (kFloats.contains(tensor.type()) || kIntegers.contains(tensor.type())) {
    if (tensor.elements() > 0 && (rank == 3 || (rank == 4 && tensor.dim(0) == 1))) {
      const int first = tensor.dim(rank - 3);
      const int middle = tensor.dim(rank - 2);
      const int last = tensor.dim(rank - 1);
      if (is_channels(last)) return Layout{first, middle, last, false};
      if (is_channels(first)) return Layout{middle, last, first, true};
    } else if (rank == 2 && tensor.dim(0) > 1 && tensor.dim(1) > 1) {
      return Layout{tensor.dim(0), tensor.dim(1), 1, false};
    }
  }
  return Invalid("a picture does not fit ", TypeAndShape(tensor.type(), tensor.shape()),
                 "; it needs numbers shaped [1, height, width, channels] or [1, channels, height, "
                 "width], with 1, 3 or 4 channels. Give a .npy file instead");
}

// The source pixels that one resized pixel averages, along one axis.
struct Taps {
  int first;
  std::vector<double> weights;
};

// A triangle filter that widens when shrinking, so that every source pixel counts.
std::vector<Taps> TriangleFilter(int from, int to) {
  const double step = static_cast<double>(from) / to;
  const double radius = std::max(step, 1.0);
  std::vector<Taps> filter(to);
  for (int i = 0; i < to; ++i) {
    const double centre = (i + 0.5) * step - 0.5;
    Taps& taps = filter[i];
    taps.first = std::max(0, static_cast<int>(std::floor(centre - radius)) + 1);
    double sum = 0;
    for (int at = taps.first; at < from && at < centre + radius; ++at) {
      sum += taps.weights.emplace_back(1 - std::abs(at - centre) / radius);
    }
    for (double& weight : taps.weights) weight /= sum;
  }
  return filter;
}

double Sample(const Image& image, const Taps& rows, const Taps& columns, int channel) {
  double sum = 0;
  size_t y = rows.first;
  for (const double row_weight : rows.weights) {
    size_t at = (y++ * image.width + columns.first) * image.channels + channel;
    for (const double weight : columns.weights) {
      sum += row_weight * weight * image.pixels[at];
      at += image.channels;
    }
  }
  return sum;
}

// The stored value is pixel * gain + offset.
struct PixelMap {
  double gain = 1;
  double offset = 0;
};

PixelMap DefaultMap(TensorView tensor) {
  if (kFloats.contains(tensor.type())) return {1.0 / 255, 0};
  if (tensor.type() == kTfLiteInt8) return {1, -128};
  if (tensor.type() == kTfLiteInt16 && tensor.is_quantized()) return {32767.0 / 255, 0};
  return {};
}

absl::StatusOr<PixelMap> ChannelMap(TensorView tensor, const Normalization& normalization,
                                    int channel, size_t channels) {
  const auto& [means, deviations] = normalization;
  if (normalization.empty()) return DefaultMap(tensor);
  for (const size_t count : {means.size(), deviations.size()}) {
    if (count > 1 && count != channels) {
      return Invalid("--image-mean and --image-std take one number, or one for each of the ",
                     channels, " channels, not ", count);
    }
  }
  const double mean = means.empty() ? 0 : means[channel % means.size()];
  double divisor = deviations.empty() ? 1 : deviations[channel % deviations.size()];
  double zero_point = 0;
  if (kIntegers.contains(tensor.type()) && tensor.scale() > 0) {
    if (tensor.is_per_channel()) return Unsupported("the input is quantised per channel");
    divisor *= tensor.scale();
    zero_point = tensor.zero_point();
  }
  const PixelMap map{1 / divisor, zero_point - mean / divisor};
  if (std::isfinite(map.gain) && std::isfinite(map.offset)) return map;
  return Invalid("--image-std is too close to zero");
}

}  // namespace

std::string Normalization::ToString() const {
  return absl::StrCat("mean ", mean.empty() ? "0" : absl::StrJoin(mean, ","), ", std ",
                      deviation.empty() ? "1" : absl::StrJoin(deviation, ","));
}

bool Suits(const Normalization& normalization, TensorView tensor) {
  const absl::StatusOr<Layout> layout = FindLayout(tensor);
  const bool is_float = kFloats.contains(tensor.type());
  if (!layout.ok() || (!is_float && tensor.scale() <= 0)) return false;
  const Numbers range(tensor.type(), "", 0);
  for (int channel = 0; channel < layout->channels; ++channel) {
    const auto map = ChannelMap(tensor, normalization, channel, layout->channels);
    if (!map.ok()) return false;
    const double grey = 127.5 * map->gain + map->offset;
    if (!is_float && (grey <= range.lowest() || grey >= range.highest())) return false;
  }
  return true;
}

absl::StatusOr<Array> ImageInput(absl::string_view file, TensorView tensor,
                                 const Normalization& normalization) {
  GEARBOX_ASSIGN_OR_RETURN(const Layout layout, FindLayout(tensor));
#ifdef GEARBOX_WITHOUT_IMAGES
  const absl::StatusOr<Image> decoded =
      Unsupported("this gearbox was built without PNG and JPEG; give the input as a .npy file");
#else
  const absl::StatusOr<Image> decoded = DecodeImage(file, layout.channels);
#endif
  GEARBOX_RETURN_IF_ERROR(decoded.status());
  const Image& image = *decoded;
  GEARBOX_ASSIGN_OR_RETURN(const TfLiteType type, ArrayTypeFor(tensor.type()));
  GEARBOX_ASSIGN_OR_RETURN(Array array, Array::Make(type, tensor.shape()));
  const std::vector<Taps> rows = TriangleFilter(image.height, layout.height);
  const std::vector<Taps> columns = TriangleFilter(image.width, layout.width);
  const int64_t stride = layout.planar ? 1 : layout.channels;
  const int64_t channel_stride = layout.planar ? int64_t{layout.height} * layout.width : 1;
  for (int channel = 0; channel < layout.channels; ++channel) {
    GEARBOX_ASSIGN_OR_RETURN(const PixelMap map,
                             ChannelMap(tensor, normalization, channel, layout.channels));
    int64_t at = channel * channel_stride;
    for (const Taps& row : rows) {
      for (const Taps& column : columns) {
        array.Set(at, Sample(image, row, column, channel) * map.gain + map.offset);
        at += stride;
      }
    }
  }
  return array;
}

}  // namespace gearbox::tools
