// Ops that rearrange one tensor. They copy stored values, whatever the quantisation.
//
// In each of them, an output axis reads along one input axis, whatever the positions on the others.
// So an op is one AxisMap for each axis, and the host turns those into tables of offsets, which one
// kernel adds up. The tables grow with the sum of the dimensions, not their product. A map that
// moves nothing launches nothing.

#include <algorithm>
#include <array>
#include <cstdlib>

#include "delegates/gpu/lowering/lowering.h"

namespace gearbox::gpu {
namespace {

// Of all the output's axes together: each position takes an entry in a table.
constexpr int64_t kMaxPositions = 1 << 22;

void AppendOffsets(const Tensor& input, const AxisMap& map, std::vector<int32_t>& offsets) {
  const int64_t stride = input.stride(map.source);
  for (int64_t at = 0; at < map.size; ++at) {
    const int64_t position = map.position(at);
    const bool inside = position >= 0 && position < input.shape[map.source];
    offsets.push_back(static_cast<int32_t>(inside ? position * stride : -1));
  }
}

// Whether each slice of the output's channels is a slice of the input's, or all fill.
bool KeepsSlices(const std::vector<int32_t>& channels) {
  for (size_t channel = 0; channel < channels.size(); ++channel) {
    const int32_t first = channels[channel & ~size_t{3}];
    const auto lane = static_cast<int32_t>(channel % 4);
    if (first < 0 ? channels[channel] >= 0 : first % 4 != 0 || channels[channel] != first + lane) {
      return false;
    }
  }
  return true;
}

// Whether the output would lie in memory just as the input does.
bool MovesNothing(const Tensor& input, const Tensor& output, const std::vector<AxisMap>& maps) {
  if (input.shape.elements() != output.shape.elements() || input.channels() != output.channels()) {
    return false;
  }
  for (int axis = 0; axis < output.shape.rank(); ++axis) {
    const AxisMap& map = maps[axis];
    if (map.size != input.shape[map.source]) return false;
    for (int64_t at = 0; at < map.size; ++at) {
      if (map.position(at) * input.stride(map.source) != at * output.stride(axis)) return false;
    }
  }
  return true;
}

// Each map is as long as the output's axis.
bool MapOutputAxes(const graph::Node& node, Builder& builder, std::vector<AxisMap>& maps) {
  maps = IdentityMaps(node.output().shape());
  return builder.Require(node.input(0).rank() == node.output().rank(),
                         "its input and output differ in rank");
}

float PaddingValue(const graph::Node& node, Builder& builder) {
  const graph::Value fill = node.input(2);
  if (!fill.present()) return ZeroPointOf(node.output());
  const bool is_plain =
      fill.is_constant() && fill.elements() == 1 && fill.type() == node.output().type();
  if (!builder.Require(is_plain, "its padding value is not one constant of the input's type"))
    return 0;
  return ReadNumbers(fill)[0];
}

// Python's begin:end:stride on one axis.
AxisMap SliceAxis(Builder& builder, const TfLiteStridedSliceParams& options, int entry, int source,
                  int64_t size, std::array<int64_t, 3> range) {
  const auto has = [entry](int mask) { return ((mask >> entry) & 1) != 0; };
  const auto [begin, end, step] = range;
  const auto fits = [](int64_t value) { return value == static_cast<int32_t>(value); };
  if (!builder.Require(step != 0 && fits(begin) && fits(end) && fits(step),
                       "a stride is 0, or a bound is not an int32")) {
    return {source, 1};
  }
  const auto clamp = [size, forwards = step > 0](int64_t bound) {
    return forwards ? std::clamp<int64_t>(bound, 0, size)
                    : std::clamp<int64_t>(bound, -1, size - 1);
  };
  int64_t first = begin < 0 ? begin + size : begin;
  if (has(options.begin_mask)) first = step > 0 ? 0 : size - 1;
  if (has(options.shrink_axis_mask)) {
    builder.Require(first >= 0 && first < size, "its slice is out of bounds");
    return StridedMap(source, 1, first);
  }
  first = clamp(first);
  int64_t stop = end < 0 ? end + size : end;
  if (options.offset) stop = first + end;
  if (has(options.end_mask)) stop = step > 0 ? size : -1;
  const int64_t distance = step > 0 ? clamp(stop) - first : first - clamp(stop);
  return StridedMap(source, DivideUp(std::max<int64_t>(distance, 0), std::abs(step)), first, step);
}

}  // namespace

AxisMap StridedMap(int source, int64_t size, int64_t first, int64_t step) {
  return {source, size, [first, step](int64_t at) { return first + at * step; }};
}

std::vector<AxisMap> IdentityMaps(const Shape& shape) {
  std::vector<AxisMap> maps;
  for (int axis = 0; axis < shape.rank(); ++axis) maps.push_back({axis, shape[axis]});
  return maps;
}

Tensor Remap(Builder& builder, const Tensor& input, const std::vector<AxisMap>& maps, float fill) {
  Tensor output = {{}, input.storage, input.buffer};
  int64_t positions = 0;
  for (const AxisMap& map : maps) {
    output.shape.Append(map.size);
    positions += map.size;
  }
  builder.Fail(output.shape.Check());
  builder.Require(positions <= kMaxPositions, "its axes have over 4194304 positions in all");
  if (!builder.ok() || !builder.Require(output.shape.elements() > 0, "it has an empty tensor")) {
    return input;
  }
  if (MovesNothing(input, output, maps)) return output;

  std::vector<int32_t> offsets;
  AppendOffsets(input, maps.back(), offsets);
  const bool keeps_slices = maps.back().source == input.shape.rank() - 1 && KeepsSlices(offsets);
  offsets.resize(output.slices() * 4, -1);
  int rank = 0;
  for (auto map = maps.rbegin() + 1; map != maps.rend(); ++map) {
    if (map->size == 1 && map->position(0) == 0) continue;
    offsets.push_back(static_cast<int32_t>(map->size));
    AppendOffsets(input, *map, offsets);
    ++rank;
  }
  Numbers table(offsets.size());
  std::transform(offsets.begin(), offsets.end(), table.begin(), BitsOf);
  const int64_t count = output.total_slices();
  return builder.Produce(Launch("remap", FlatVariants(builder.device(), count))
                             .ReadInput(input)
                             .Read(builder.Table(std::move(table), Storage::kInt32))
                             .Ints({count})
                             .Ints({rank})
                             .Float(fill)
                             .Set(Spec::kWholeSlices, keeps_slices ? 1 : 0),
                         output.shape, input.storage);
}

Tensor Transpose(Builder& builder, const Tensor& input, const std::vector<int>& order) {
  std::vector<AxisMap> maps;
  maps.reserve(order.size());
  for (const int axis : order) maps.push_back({axis, input.shape[axis]});
  return Remap(builder, input, maps);
}

void LowerReshape(const graph::Node& node, Builder& builder) {
  builder.Require(!node.input(1).present() || node.input(1).is_known_early(),
                  "its shape is not constant");
  builder.SetOutput(node.output(), builder.Input(node.input(0)));
}

void LowerTranspose(const graph::Node& node, Builder& builder) {
  const Tensor input = builder.Input(node.input(0));
  const int rank = input.shape.rank();
  std::vector<int> order;
  uint32_t seen = 0;
  for (const int64_t axis : builder.Integers(node.input(1))) {
    order.push_back(builder.Axis(axis, rank));
    seen |= 1U << order.back();
  }
  if (builder.Require(static_cast<int>(order.size()) == rank && seen + 1 == 1U << rank,
                      "its order is not a permutation of the axes")) {
    builder.SetOutput(node.output(), Transpose(builder, input, order));
  }
}

// Serves MIRROR_PAD too.
void LowerPad(const graph::Node& node, Builder& builder) {
  const Tensor input = builder.Input(node.input(0));
  const std::vector<int64_t> amounts = builder.Integers(node.input(1));
  const float fill = PaddingValue(node, builder);
  const bool mirrors = node.code() == kTfLiteBuiltinMirrorPad;
  // Whether the mirror repeats the edge.
  const int repeats =
      mirrors && node.options<TfLiteMirrorPaddingParams>().mode == kTfLiteMirrorPaddingSymmetric;
  std::vector<AxisMap> maps;
  if (!MapOutputAxes(node, builder, maps) ||
      !builder.Require(amounts.size() == 2 * maps.size(), "its paddings do not match the rank")) {
    return;
  }
  for (AxisMap& map : maps) {
    const int64_t size = input.shape[map.source];
    const int64_t before = amounts[2 * static_cast<size_t>(map.source)];
    const int64_t after = amounts[2 * static_cast<size_t>(map.source) + 1];
    const int64_t most = mirrors ? size - 1 + repeats : kMaxElements;
    if (!builder.Require(std::min(before, after) >= 0 && std::max(before, after) <= most,
                         "a padding is negative or too wide")) {
      return;
    }
    map.position = [=](int64_t at) {
      at -= before;
      if (!mirrors || (at >= 0 && at < size)) return at;
      return at < 0 ? -at - repeats : 2 * (size - 1) + repeats - at;
    };
  }
  builder.SetOutput(node.output(), Remap(builder, input, maps, fill));
}

void LowerSlice(const graph::Node& node, Builder& builder) {
  const Tensor input = builder.Input(node.input(0));
  const std::vector<int64_t> begin = builder.Integers(node.input(1));
  builder.Integers(node.input(2));
  std::vector<AxisMap> maps;
  if (!MapOutputAxes(node, builder, maps) ||
      !builder.Require(begin.size() == maps.size(), "its offsets do not match the rank")) {
    return;
  }
  for (AxisMap& map : maps) {
    const int64_t first = begin[map.source];
    builder.Require(first >= 0 && first <= input.shape[map.source] - map.size,
                    "its slice is out of bounds");
    map = StridedMap(map.source, map.size, first);
  }
  builder.SetOutput(node.output(), Remap(builder, input, maps));
}

void LowerStridedSlice(const graph::Node& node, Builder& builder) {
  const auto& options = node.options<TfLiteStridedSliceParams>();
  const Tensor input = builder.Input(node.input(0));
  const std::vector<int64_t> begin = builder.Integers(node.input(1));
  const std::vector<int64_t> end = builder.Integers(node.input(2));
  const std::vector<int64_t> steps = builder.Integers(node.input(3));
  if (!builder.Require(
          begin.size() == end.size() && begin.size() == steps.size() && begin.size() < 32,
          "its bounds and strides differ in number")) {
    return;
  }
  // New and shrunk axes change only the shape, which the output has already.
  std::vector<AxisMap> maps = IdentityMaps(input.shape);
  const int count = static_cast<int>(begin.size());
  const int rank = input.shape.rank();
  const auto has = [](int mask, int entry) { return ((mask >> entry) & 1) != 0; };
  for (int entry = 0, axis = 0; entry < count; ++entry) {
    if (has(options.ellipsis_mask, entry)) {
      int axes_after = 0;
      for (int later = entry + 1; later < count; ++later) {
        axes_after += has(options.new_axis_mask, later) ? 0 : 1;
      }
      axis = std::max(axis, rank - axes_after);
    } else if (!has(options.new_axis_mask, entry) && axis < rank) {
      maps[axis] = SliceAxis(builder, options, entry, axis, input.shape[axis],
                             {begin[entry], end[entry], steps[entry]});
      ++axis;
    }
  }
  builder.SetOutput(node.output(), Remap(builder, input, maps));
}

// Serves SPLIT_V and UNPACK too.
void LowerSplit(const graph::Node& node, Builder& builder) {
  const bool is_even = node.code() == kTfLiteBuiltinSplit;
  const bool unpacks = node.code() == kTfLiteBuiltinUnpack;
  const Tensor input = builder.Input(node.input(is_even ? 1 : 0));
  const int rank = input.shape.rank();
  const int axis = unpacks ? builder.Axis(node.options<TfLiteUnpackParams>().axis, rank)
                           : builder.Axis(node.input(is_even ? 0 : 2), rank);
  if (node.code() == kTfLiteBuiltinSplitV) builder.Integers(node.input(1));
  std::vector<AxisMap> maps = IdentityMaps(input.shape);
  int64_t first = 0;
  for (int position = 0; position < node.output_count() && builder.ok(); ++position) {
    const graph::Value output = node.output(position);
    maps[axis] = StridedMap(axis, unpacks ? 1 : output.shape()[axis], first);
    first += maps[axis].size;
    builder.SetOutput(output, Remap(builder, input, maps));
  }
  builder.Require(first == input.shape[axis], "its outputs do not add up to its input");
}

// Serves BROADCAST_TO too.
void LowerTile(const graph::Node& node, Builder& builder) {
  const Shape shape = node.output().shape();
  builder.Integers(node.input(1));
  if (!builder.Require(node.input(0).rank() <= shape.rank(), "its output has too few axes")) return;
  const Tensor input =
      builder.Reshape(builder.Input(node.input(0)), node.input(0).shape().Extended(shape.rank()));
  std::vector<AxisMap> maps = IdentityMaps(shape);
  for (AxisMap& map : maps) {
    map.position = [size = input.shape[map.source]](int64_t at) { return at % size; };
  }
  builder.SetOutput(node.output(), Remap(builder, input, maps));
}

void LowerReverse(const graph::Node& node, Builder& builder) {
  const Tensor input = builder.Input(node.input(0));
  std::vector<AxisMap> maps = IdentityMaps(input.shape);
  for (const int64_t listed : builder.Integers(node.input(1))) {
    const int axis = builder.Axis(listed, input.shape.rank());
    if (builder.ok()) maps[axis] = StridedMap(axis, input.shape[axis], input.shape[axis] - 1, -1);
  }
  builder.SetOutput(node.output(), Remap(builder, input, maps));
}

}  // namespace gearbox::gpu
