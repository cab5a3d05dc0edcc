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

std::string Macro(const char* name, const absl::AlphaNum& value) {
  return absl::StrCat("#define ", name, " ", value, "\n");
}

std::string Cooperative(const DeviceInfo& device) {
  return Macro("COOPERATIVE", 1) + Macro("MAX_GROUP", MaxGroupSize(device));
}

struct Tile {
  int rows;
  int slices;
};

Variant Tiled(const DeviceInfo& device, const ProductSize& size, Tile tile) {
  const int64_t across = DivideUp(size.slices, tile.slices);
  Variant variant = {Macro("ROWS", tile.rows) + Macro("WIDTH", tile.slices * 4),
                     Grid(across, DivideUp(size.rows, tile.rows), size.layers)};
  if (RunsLikeCpu(device)) {
    // One panel of weights stays in the first-level cache while the rows go by.
    variant.defines += Macro("ROLLED_EPILOGUE", 1);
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

}  // namespace

Launch::Launch(KernelFile file, const char* entry, std::vector<Variant> variants)
    : step_{file, entry, absl::StrCat("#define KERNEL_", entry, " 1\n")} {
  step_.variants = std::move(variants);
}

Launch& Launch::Read(const Tensor& tensor, const char* type_macro) {
  step_.arguments.push_back({tensor.buffer});
  if (type_macro != nullptr) step_.defines += Macro(type_macro, NameOf(tensor.storage));
  return *this;
}

Launch& Launch::Write(const Tensor& tensor, const char* type_macro) {
  Read(tensor, type_macro).step_.arguments.back().is_written = true;
  return *this;
}

Launch& Launch::Ints(std::initializer_list<int64_t> values) {
  Argument& argument = step_.arguments.emplace_back();
  for (const int64_t value : values) {
    argument.words[argument.word_count++] = static_cast<int32_t>(value);
  }
  return *this;
}

Launch& Launch::Float(float value) {
  int32_t bits;
  std::memcpy(&bits, &value, sizeof(bits));
  return Ints({bits});
}

Launch& Launch::Define(const char* macro, int64_t value) {
  step_.defines += Macro(macro, value);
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
  if (RunsLikeCpu(device)) return {{"", Grid(count), {{256, 1, 1}}}};
  return {{"", Grid(count), {{128, 1, 1}, {64, 1, 1}, {256, 1, 1}, {32, 1, 1}}}};
}

std::vector<Variant> ProductVariants(const DeviceInfo& device, const ProductSize& size,
                                     bool can_share_sums) {
  std::vector<Variant> variants;
  for (const Tile tile : TilesFor(device, size)) variants.push_back(Tiled(device, size, tile));
  const int64_t sums = size.rows * size.slices;
  if (can_share_sums && !RunsLikeCpu(device) && size.depth >= 16 && sums < ItemsToFill(device)) {
    AddVariant(variants,
               {Macro("ROWS", 1) + Macro("WIDTH", 4) + Cooperative(device),
                Grid(size.slices, 1, size.rows),
                {{4, 16, 1}, {8, 8, 1}, {4, 32, 1}, {4, 64, 1}, {16, 4, 1}}},
               size.rows <= 4 || sums * 8 <= ItemsToFill(device));
  }
  return variants;
}

std::vector<Variant> DepthwiseVariants(const DeviceInfo& device, const Tensor& output) {
  const int64_t width = output.shape[2];
  std::vector<Variant> variants;
  for (const int pixels : {1, 2, 4}) {
    if (pixels > width || (pixels == 2 && RunsLikeCpu(device))) continue;
    const int64_t count = output.total_slices() / width * DivideUp(width, pixels);
    Variant variant = FlatVariants(device, count).front();
    variant.defines = Macro("PIXELS", pixels);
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
  if (RunsLikeCpu(device)) return {{"", grid, {arranged(16, 1)}}};
  std::vector<Variant> variants = {{"", grid, {arranged(64, 1), arranged(128, 1)}}};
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

}  // namespace gearbox::gpu
