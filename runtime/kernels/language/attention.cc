// Attention and its cache, where a converter has written them as custom ops. A composite of the
// same name brings a subgraph that computes it, and these do not. Every tensor is [batch,
// positions, heads, depth].

#include <algorithm>
#include <cmath>

#include "runtime/kernels/arrays/loop_nest.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/framework/option_map.h"
#include "runtime/kernels/linear/dot.h"

namespace gearbox::kernels {
namespace {

// Neighbouring heads of the query may share one of the keys and values. The mask is added to the
// logits, which are [batch, heads, query positions, key positions].
class ScaledDotProductAttention final : public Kernel {
  enum Input : uint8_t { kQuery, kKey, kValue, kMask };

  absl::Status CheckTypes(const Op& op) override {
    OptionMap options(op.custom_options());
    scale_ = static_cast<float>(options.Number("scale"));
    cap_ = static_cast<float>(options.Number("logit_cap"));
    GEARBOX_RETURN_IF_ERROR(options.status());
    for (const int index : {kKey, kValue, kMask}) {
      if (!op.input(index).present()) continue;
      GEARBOX_RETURN_IF_ERROR(
          CheckType(absl::StrCat("input ", index), op.input(index), {kTfLiteFloat32}));
    }
    return RequireOutputType(op, kTfLiteFloat32);
  }

  absl::Status Prepare(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckRank("the query", op.input(kQuery), 4));
    GEARBOX_RETURN_IF_ERROR(CheckRank("the key", op.input(kKey), 4));
    const Shape query = op.input(kQuery).shape();
    const Shape key = op.input(kKey).shape();
    if (key[0] != query[0] || key[3] != query[3] || key[2] == 0 || query[2] % key[2] != 0) {
      return Invalid("a key of shape ", key, " does not fit a query of shape ", query);
    }
    const int64_t depth = op.input(kValue).shape().last();
    GEARBOX_RETURN_IF_ERROR(
        CheckShape("the value", op.input(kValue), {key[0], key[1], key[2], depth}));
    if (op.input(kMask).present()) {
      GEARBOX_RETURN_IF_ERROR(CheckRank("the mask", op.input(kMask), 1, 4));
      const Shape mask = op.input(kMask).shape().Extended(4);
      const Shape logits = {query[0], query[2], query[1], key[1]};
      if (!std::equal(mask.begin(), mask.end(), logits.begin(),
                      [](int64_t size, int64_t whole) { return size == 1 || size == whole; })) {
        return Invalid("a mask of shape ", mask, " does not fit logits of shape ", logits);
      }
      mask_ = StridedLayout::Broadcast(mask, 4);
    }
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape({query[0], query[1], query[2], depth}));
    return op.RequestScratch(key[1] * int64_t{sizeof(float)});
  }

  absl::Status Invoke(Op& op) override {
    const Shape shape = op.output().shape();
    for (int64_t batch = 0; batch < shape[0]; ++batch) {
      for (int64_t head = 0; head < shape[2]; ++head) {
        for (int64_t position = 0; position < shape[1]; ++position) {
          Attend(op, batch, position, head);
        }
      }
    }
    return absl::OkStatus();
  }

  void Attend(const Op& op, int64_t batch, int64_t position, int64_t head) const {
    const Shape query = op.input(kQuery).shape();
    const Shape value = op.input(kValue).shape();
    const int64_t own_row = (batch * query[1] + position) * query[2] + head;
    const int64_t first_row = batch * value[1] * value[2] + head / (query[2] / value[2]);
    const float scale = scale_ > 0 ? scale_ : 1 / std::sqrt(static_cast<float>(query[3]));
    const float* own = op.input(kQuery).data<float>() + own_row * query[3];
    const float* keys = op.input(kKey).data<float>();
    const float* mask = op.input(kMask).present() ? op.input(kMask).data<float>() : nullptr;
    const int64_t mask_row =
        batch * mask_.strides[0] + head * mask_.strides[1] + position * mask_.strides[2];
    auto* logits = op.scratch<float>();
    float highest = -INFINITY;
    for (int64_t i = 0; i < value[1]; ++i) {
      logits[i] =
          scale * Vectorized<Dot>(own, keys + (first_row + i * value[2]) * query[3], query[3]);
      if (cap_ != 0) logits[i] = cap_ * std::tanh(logits[i] / cap_);
      if (mask != nullptr) logits[i] += mask[mask_row + i * mask_.strides[3]];
      highest = std::max(highest, logits[i]);
    }
    const float* values = op.input(kValue).data<float>();
    float* result = op.output().data<float>() + own_row * value[3];
    std::fill_n(result, value[3], 0.0F);
    float total = 0;
    for (int64_t i = 0; i < value[1]; ++i) {
      const float weight = std::exp(logits[i] - highest);
      total += weight;
      Vectorized<AddMultiple>(weight, values + (first_row + i * value[2]) * value[3], value[3],
                              result);
    }
    for (int64_t i = 0; i < value[3]; ++i) result[i] /= total;
  }

  float scale_ = 0;
  float cap_ = 0;
  StridedLayout mask_;
};

// Writes new keys and values into their caches. A position below the one before it is padding, and
// ends the list.
class UpdateCache final : public Kernel {
  static constexpr int kPositions = 2;
  static constexpr int kFirstUpdate = 3;

  absl::Status CheckTypes(const Op& op) override {
    for (const int part : {0, 1}) {
      const TfLiteType type = op.input(0).type();
      GEARBOX_RETURN_IF_ERROR(RequireType("a cache", op.input(part), type));
      GEARBOX_RETURN_IF_ERROR(RequireType("an update", op.input(kFirstUpdate + part), type));
      GEARBOX_RETURN_IF_ERROR(RequireType("an output", op.output(part), type));
    }
    return CheckIndexInputs(op, {kPositions});
  }

  absl::Status Prepare(Op& op) override {
    for (const int part : {0, 1}) {
      GEARBOX_RETURN_IF_ERROR(CheckRank("a cache", op.input(part), 4));
      Shape shape = op.input(part).shape();
      GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(part, shape));
      shape[1] = op.input(kPositions).elements();
      GEARBOX_RETURN_IF_ERROR(CheckShape("an update", op.input(kFirstUpdate + part), shape));
    }
    return absl::OkStatus();
  }

  absl::Status Invoke(Op& op) override {
    const IndexReader positions(op.input(kPositions));
    const int64_t count = op.input(kPositions).elements();
    for (const int part : {0, 1}) {
      const Shape shape = op.output(part).shape();
      const int64_t row = shape.Product(2, 4);
      auto* cache = op.output(part).data<float>();
      const float* updates = op.input(kFirstUpdate + part).data<float>();
      std::copy_n(op.input(part).data<float>(), shape.elements(), cache);
      for (int64_t i = 0; i < count && (i == 0 || positions[i] >= positions[i - 1]); ++i) {
        if (positions[i] < 0 || positions[i] >= shape[1]) {
          return Invalid("position ", positions[i], " is outside a cache of ", shape[1]);
        }
        for (int64_t batch = 0; batch < shape[0]; ++batch) {
          std::copy_n(updates + (batch * count + i) * row, row,
                      cache + (batch * shape[1] + positions[i]) * row);
        }
      }
    }
    return absl::OkStatus();
  }
};

constexpr Signature kOfFloats = Signature().Types({kTfLiteFloat32});

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_CUSTOM_KERNEL(SDPA, kOfFloats.Inputs(3, 4), ScaledDotProductAttention)
GEARBOX_CUSTOM_KERNEL(EXTERNAL_KV_CACHE, kOfFloats.Inputs(5).Outputs(2), UpdateCache)
