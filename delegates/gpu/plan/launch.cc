// Lists the ways to launch each kind of kernel, with the best guess first. The tuner may time the
// others.
//
// A larger tile loads less for each product, but needs more registers and leaves fewer work-items,
// and a GPU needs many of those to hide the latency of its memory. So the guess is the largest
// usual tile that still fills the device. If there are too few results even for the smallest, a
// work-group shares each sum. These rules follow from how GPUs work; they have not been measured on
// one.

#include "delegates/gpu/plan/launch.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace gearbox::gpu {
namespace {

// A CPU runs a work-group as a loop on one core, and a vector as one instruction.
bool RunsLikeCpu(const DeviceInfo& device) { return device.is_cpu && !device.is_gpu; }

// Roughly how many work-items a GPU needs to hide the latency of its memory.
int64_t ItemsToFill(const DeviceInfo& device) { return int64_t{device.compute_units} * 512; }

size_t PowerOfTwoFor(int64_t count, size_t limit) {
  size_t power = 1;
  while (power < limit && static_cast<int64_t>(power) < count) power *= 2;
  return power;
}

Size3 Grid(int64_t x, int64_t y = 1, int64_t z = 1) {
  return {static_cast<size_t>(x), static_cast<size_t>(y), static_cast<size_t>(z)};
}

constexpr int64_t kSliceBytes = 16;

ConstantList Cooperative(const DeviceInfo& device) {
  return {{Spec::kCooperative, 1}, {Spec::kScratch, MaxGroupSize(device)}};
}

struct Tile {
  int rows;
  int slices;
};

Variant Tiled(const DeviceInfo& device, const ProductSize& size, Tile tile) {
  const int64_t across = DivideUp(size.slices, tile.slices);
  Variant variant = {{{Spec::kRows, tile.rows}, {Spec::kSlices, tile.slices}},
                     Grid(across, DivideUp(size.rows, tile.rows), size.layers)};
  if (RunsLikeCpu(device)) {
    // One panel of weights stays in the first-level cache while the rows go by.
    variant.constants.emplace_back(Spec::kRolledEpilogue, 1);
    variant.groups = {{1, 16, 1}, {4, 4, 1}};
    return variant;
  }
  // Near-square blocks of the output load the least for their arithmetic.
  for (const auto& [width, items] :
       {std::pair(8, 64), {16, 128}, {4, 64}, {32, 64}, {16, 256}, {2, 128}, {4, 32}}) {
    const size_t down =
        PowerOfTwoFor(static_cast<int64_t>(variant.grid[1]), items / PowerOfTwoFor(across, width));
    const Size3 group = {PowerOfTwoFor(across, items / down), down, 1};
    if (std::count(variant.groups.begin(), variant.groups.end(), group) == 0) {
      variant.groups.push_back(group);
    }
  }
  return variant;
}

// The best guess is the first. A CPU's tile fills its vector registers; a GPU's is the largest that
// leaves enough work-items.
std::vector<Tile> TilesFor(const DeviceInfo& device, const ProductSize& size) {
  if (RunsLikeCpu(device)) {
    if (size.rows < 3) return {{1, 4}};
    if (size.slices <= 2) return {{8, 2}, {4, 2}};
    return {{4, 4}, {6, 4}, {8, 2}};
  }
  std::vector<Tile> tiles;
  for (const Tile tile : {Tile{4, 2}, {4, 1}, {2, 2}, {2, 1}, {1, 1}, {8, 2}, {4, 4}, {8, 1}}) {
    if (tile.rows <= size.rows && tile.slices <= size.slices) tiles.push_back(tile);
  }
  const auto fills = [&](Tile tile) {
    const int64_t items = DivideUp(size.rows, tile.rows) * DivideUp(size.slices, tile.slices);
    return items * size.layers >= ItemsToFill(device) || tile.rows * tile.slices == 1;
  };
  std::iter_swap(tiles.begin(), std::find_if(tiles.begin(), tiles.end(), fills));
  return tiles;
}

void AddVariant(std::vector<Variant>& variants, Variant variant, bool is_best_guess) {
  variants.insert(is_best_guess ? variants.begin() : variants.end(), std::move(variant));
}

// Tiles whose operands a work-group of 16 by 16 keeps in local memory. On a phone that memory is no
// faster than the caches, so there they are only for the tuner to try.
void AddStaged(const DeviceInfo& device, const ProductSize& size, std::vector<Variant>& variants) {
  constexpr int64_t kSide = 16;
  constexpr int64_t kDepth = 4;  // gemm.cl's STAGED_DEPTH.
  for (const Tile tile : {Tile{4, 1}, {4, 2}, {8, 2}}) {
    const int64_t scratch = kSide * kDepth * (tile.rows + 4 * tile.slices);
    if (size.rows < kSide * tile.rows || size.slices < kSide * tile.slices ||
        static_cast<uint64_t>(2 * scratch * kSliceBytes) > device.local_memory_bytes) {
      return;
    }
    Variant variant = Tiled(device, size, tile);
    variant.constants.emplace_back(Spec::kScratch, scratch);
    variant.groups = {{kSide, kSide, 1}, {kSide, kSide / 2, 1}};
    variant.entry = "multiply_staged";
    const auto items = static_cast<int64_t>(variant.grid[0] * variant.grid[1]) * size.layers;
    const bool fills = items * 2 >= ItemsToFill(device);
    AddVariant(variants, std::move(variant), device.is_discrete && fills && size.depth >= 8);
  }
}

// Whether sharing weights by shuffles beats the caches depends on the device, so these are only for
// the tuner to try.
void AddShuffled(const DeviceInfo& device, const ProductSize& size,
                 std::vector<Variant>& variants) {
  const auto lanes = static_cast<size_t>(device.subgroup_size);
  for (const Tile tile : {Tile{2, 2}, {2, 4}}) {
    if (device.subgroup_size < 4 * tile.slices || lanes > MaxGroupSize(device) ||
        size.rows < device.subgroup_size || size.slices < tile.slices) {
      return;
    }
    variants.push_back(
        {{{Spec::kRows, tile.rows}, {Spec::kSlices, tile.slices}, {Spec::kSubgroup, lanes}},
         Grid(DivideUp(size.rows, tile.rows), DivideUp(size.slices, tile.slices), size.layers),
         {{lanes, 1, 1}, {4 * lanes, 1, 1}},
         "multiply_shuffled"});
  }
}

// See matrices.comp. The best guess is the larger tile if that leaves a work-group for each unit.
void AddMatrices(const DeviceInfo& device, const ProductSize& size,
                 std::vector<Variant>& variants) {
  const auto [rows, columns, depth] = device.matrix;
  const int64_t items = int64_t{4} * device.subgroup_size;
  if (!size.multiplies_halves || rows == 0 || static_cast<size_t>(items) > MaxGroupSize(device))
    return;
  for (const int64_t side : {2, 4}) {
    const int64_t height = 2 * side * rows;
    const int64_t slices = side * columns / 2;
    const int64_t scratch = std::max(height * 5 + 32 * (slices / 2 + 1), side * rows * columns);
    if (size.rows * 2 < height || size.slices * 2 < slices ||
        static_cast<uint64_t>(scratch * kSliceBytes) > device.local_memory_bytes) {
      return;
    }
    const int64_t across = DivideUp(size.slices, slices);
    const int64_t down = DivideUp(size.rows, height);
    AddVariant(variants,
               {{{Spec::kRows, side},
                 {Spec::kSlices, side},
                 {Spec::kScratch, scratch},
                 {Spec::kSubgroup, device.subgroup_size},
                 {Spec::kMatrixRows, rows},
                 {Spec::kMatrixColumns, columns},
                 {Spec::kMatrixDepth, depth}},
                Grid(across * items, down, size.layers),
                {Grid(items)},
                kMatrixKernel},
               side == 2 || across * down * size.layers >= device.compute_units);
  }
}

}  // namespace

Launch::Launch(const char* entry, std::vector<Variant> variants) : step_{entry} {
  step_.variants = std::move(variants);
}

Launch& Launch::Read(const Tensor& tensor) {
  step_.arguments.push_back({Argument::kSource, tensor.buffer});
  return *this;
}

Launch& Launch::Write(const Tensor& tensor) {
  step_.arguments.push_back({Argument::kTarget, tensor.buffer});
  return *this;
}

Launch& Launch::ReadInput(const Tensor& tensor) {
  const char* storage = NameOf(tensor.storage);
  // Such a table is only read by slices.
  if (tensor.storage != Storage::kInt4)
    Replace("load_one_input", absl::StrCat("load_one_", storage));
  return Read(tensor).Replace("load_input", absl::StrCat("load_", storage));
}

Launch& Launch::ReadWeights(const Tensor& tensor) {
  return Read(tensor).Replace("load_weights", absl::StrCat("load_", NameOf(tensor.storage)));
}

Launch& Launch::WriteOutput(const Tensor& tensor) {
  return Write(tensor).Replace("store_output", absl::StrCat("store_", NameOf(tensor.storage)));
}

Launch& Launch::Ints(std::initializer_list<int64_t> values) {
  Argument argument = {values.size() == 1 ? Argument::kInt : Argument::kInt4};
  std::transform(values.begin(), values.end(), argument.words.begin(),
                 [](int64_t value) { return static_cast<int32_t>(value); });
  step_.arguments.push_back(argument);
  return *this;
}

Launch& Launch::FloatBits(uint32_t bits) {
  step_.arguments.push_back({Argument::kFloat, -1, {static_cast<int32_t>(bits)}});
  return *this;
}

Launch& Launch::Float(float value) {
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof(bits));
  return FloatBits(bits);
}

Launch& Launch::Set(Spec constant, int64_t value) {
  step_.constants.emplace_back(constant, value);
  return *this;
}

Launch& Launch::Replace(const char* placeholder, std::string function) {
  step_.replacements[placeholder] = std::move(function);
  return *this;
}

Launch& Launch::Flops(int64_t flops) {
  step_.flops = flops;
  return *this;
}

size_t MaxGroupSize(const DeviceInfo& device) {
  // Each work-item may keep a float4 in local memory, and drivers take some for themselves.
  const auto limit =
      std::min<uint64_t>({256, device.max_group_size, device.local_memory_bytes / 32});
  return std::max<size_t>(limit, 1);
}

std::vector<Variant> FlatVariants(const DeviceInfo& device, int64_t count) {
  if (RunsLikeCpu(device)) return {{{}, Grid(count), {{256, 1, 1}}}};
  return {{{}, Grid(count), {{128, 1, 1}, {64, 1, 1}, {256, 1, 1}, {32, 1, 1}}}};
}

std::vector<Variant> ConvolutionVariants(const DeviceInfo& device, const ProductSize& size) {
  std::vector<Variant> variants;
  for (const Tile tile : TilesFor(device, size)) variants.push_back(Tiled(device, size, tile));
  return variants;
}

std::vector<Variant> ProductVariants(const DeviceInfo& device, const ProductSize& size) {
  std::vector<Variant> variants = ConvolutionVariants(device, size);
  if (RunsLikeCpu(device)) return variants;
  AddStaged(device, size, variants);
  AddShuffled(device, size, variants);
  const int64_t sums = size.rows * size.slices;
  if (size.layers == 1 && size.depth >= 16 && sums < ItemsToFill(device)) {
    AddVariant(variants,
               {Cooperative(device),
                Grid(size.slices, 1, size.rows),
                {{4, 16, 1}, {8, 8, 1}, {4, 32, 1}, {4, 64, 1}, {16, 4, 1}},
                "multiply_shared"},
               size.rows <= 4 || sums * 8 <= ItemsToFill(device));
  }
  AddMatrices(device, size, variants);
  return variants;
}

void OfferImage(const DeviceInfo& device, const Tensor& input, std::vector<Variant>& variants) {
  const Image image = {input.storage, static_cast<size_t>(input.total_slices())};
  if ((image.storage != Storage::kFloat && image.storage != Storage::kHalf) || variants.empty() ||
      image.texels > device.max_image_texels || (RunsLikeCpu(device) && !device.prefers_images)) {
    return;
  }
  Variant other = variants.front();
  if (device.prefers_images) {
    for (Variant& variant : variants) variant.image = image;
  } else {
    other.image = image;
  }
  variants.push_back(std::move(other));
}

std::vector<Variant> DepthwiseVariants(const DeviceInfo& device, const Tensor& output) {
  const int64_t width = output.shape[2];
  std::vector<Variant> variants;
  for (const int pixels : {1, 2, 4}) {
    if (pixels > width || (pixels == 2 && RunsLikeCpu(device))) continue;
    const int64_t count = output.total_slices() / width * DivideUp(width, pixels);
    Variant variant = FlatVariants(device, count).front();
    variant.constants = {{Spec::kRows, pixels}};
    AddVariant(variants, std::move(variant), RunsLikeCpu(device) || count >= ItemsToFill(device));
  }
  return variants;
}

std::vector<Variant> ReductionVariants(const DeviceInfo& device, int64_t count, int64_t length,
                                       int part_axis) {
  const auto arranged = [part_axis](size_t items, size_t parts) {
    return part_axis == 0 ? Size3{parts, items, 1} : Size3{items, parts, 1};
  };
  const Size3 grid = arranged(count, 1);
  if (RunsLikeCpu(device)) return {{{}, grid, {arranged(16, 1)}}};
  std::vector<Variant> variants = {{{}, grid, {arranged(64, 1), arranged(128, 1)}}};
  if (length < 8) return variants;
  // Neighbouring work-items should read neighbouring slices: those of one row if it is the channels
  // that are reduced, and otherwise those of several results.
  Variant shared = {Cooperative(device), grid};
  for (const size_t items : {128, 64, 256}) {
    const size_t parts =
        PowerOfTwoFor(length / 2, part_axis == 0 ? items : items / PowerOfTwoFor(count, 4));
    shared.groups.push_back(arranged(PowerOfTwoFor(count, items / parts), parts));
  }
  AddVariant(variants, std::move(shared), part_axis == 0 || count < ItemsToFill(device));
  return variants;
}

std::vector<Variant> AttentionVariants(const DeviceInfo& device, int64_t count, int64_t keys,
                                       int64_t value_slices) {
  constexpr int64_t kScores = 256;  // attention.cl's SCORES.
  // Rounded up, so that a cache that grows needs few programs.
  const auto scratch = static_cast<int64_t>(kScores + PowerOfTwoFor(SlicesOf(keys), 1 << 20));
  if (static_cast<uint64_t>(scratch * kSliceBytes) > device.local_memory_bytes * 3 / 4) return {};
  Variant variant = {{{Spec::kCooperative, 1}, {Spec::kScratch, scratch}}, Grid(1, 1, count)};
  const size_t across = PowerOfTwoFor(value_slices, 16);
  for (const size_t items : {128, 64, 256}) {
    const size_t down = RunsLikeCpu(device) ? 1 : PowerOfTwoFor(SlicesOf(keys), items / across);
    variant.groups.push_back({across, down, 1});
  }
  return {std::move(variant)};
}

}  // namespace gearbox::gpu
