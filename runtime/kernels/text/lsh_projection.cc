// LSH_PROJECTION: locality-sensitive hashing of a list of items. Each float seed gives one bit: the
// sign of the weighted sum of the items' hashes under that seed. The dense form outputs the bits.
// The sparse form joins those of each row of seeds into a number, in a range of that row's own.

#include <algorithm>
#include <cstring>
#include <string>

#include "runtime/kernels/arrays/elements.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/text/farm_hash.h"

namespace gearbox::kernels {
namespace {

class LshProjection final : public Kernel {
  enum Input : uint8_t { kSeeds, kItems, kWeights };

  absl::Status CheckTypes(const Op& op) override {
    const TfLiteLSHProjectionType type = op.options<TfLiteLSHProjectionParams>().type;
    if (type == kTfLiteLshProjectionUnknown) return Invalid("its type must be SPARSE or DENSE");
    is_dense_ = type == kTfLiteLshProjectionDense;
    GEARBOX_RETURN_IF_ERROR(RequireType("the tensor of seeds", op.input(kSeeds), kTfLiteFloat32));
    if (op.input(kWeights).present()) {
      GEARBOX_RETURN_IF_ERROR(
          RequireType("the list of weights", op.input(kWeights), kTfLiteFloat32));
    }
    return RequireOutputType(op, kTfLiteInt32);
  }

  absl::Status Prepare(Op& op) override {
    const TensorView seeds = op.input(kSeeds);
    GEARBOX_RETURN_IF_ERROR(CheckRank("the tensor of seeds", seeds, 2));
    GEARBOX_RETURN_IF_ERROR(CheckRank("the input", op.input(kItems), 1, kMaxRank));
    if (seeds.dim(1) > 32) return Invalid("a hash has ", seeds.dim(1), " bits, but 32 is the most");
    const int64_t items = op.input(kItems).dim(0);
    if (items == 0) return Invalid("the input has no items");
    if (op.input(kWeights).present()) {
      GEARBOX_RETURN_IF_ERROR(CheckShape("the list of weights", op.input(kWeights), {items}));
    }
    return op.SetOutputShape({is_dense_ ? seeds.elements() : seeds.dim(0)});
  }

  absl::Status Invoke(Op& op) override {
    const TensorView seeds = op.input(kSeeds);
    const int64_t bits = seeds.dim(1);
    auto* output = op.output().data<uint32_t>();
    for (int64_t row = 0; row < seeds.dim(0); ++row) {
      // The row's number ends up above its bits.
      auto joined = static_cast<uint32_t>(row);
      for (int64_t i = row * bits; i < (row + 1) * bits; ++i) {
        const uint32_t bit = Project(op, seeds.data<float>()[i]) > 0 ? 1 : 0;
        joined = joined << 1 | bit;
        if (is_dense_) output[i] = bit;
      }
      if (!is_dense_) output[row] = joined;
    }
    return absl::OkStatus();
  }

  // An item is an equal share of the tensor's bytes, even if it holds strings.
  static double Project(const Op& op, float seed) {
    const TensorView items = op.input(kItems);
    const TensorView weights = op.input(kWeights);
    const size_t size = items.bytes() / items.dim(0);
    std::string key(sizeof(seed) + size, '\0');
    std::memcpy(key.data(), &seed, sizeof(seed));
    double sum = 0;
    for (int item = 0; item < items.dim(0); ++item) {
      std::copy_n(items.data<char>() + item * size, size, key.data() + sizeof(seed));
      const auto hash = static_cast<double>(static_cast<int64_t>(FarmFingerprint64(key)));
      sum += weights.present() ? weights.data<float>()[item] * hash : hash;
    }
    return sum;
  }

  bool is_dense_ = false;
};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(LSH_PROJECTION,
               Signature().Inputs(2, 3).Types(kMovableTypes, 1).With(Signature::kOptions),
               LshProjection)
