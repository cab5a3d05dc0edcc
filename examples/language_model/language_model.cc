#include "examples/language_model/language_model.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace {

// A prefill takes about as long as decoding this share of its tokens one by one.
constexpr size_t kPrefillSpeedUp = 8;

size_t CountOf(const gearbox::Entry& entry) {
  return entry.input("tokens")->bytes / sizeof(int32_t);
}

// The caches of keys are [batch, length, heads, depth] or [batch, heads, length, depth].
size_t CacheLength(const gearbox::Entry& entry) {
  const TfLiteTensor* keys = entry.input("kv_cache_k_0");
  if (keys == nullptr || keys->dims->size != 4) return 0;
  return std::max(keys->dims->data[1], keys->dims->data[2]);
}

// Each token sees itself and those before it.
template <typename T>
void FillMask(T* mask, size_t rows, size_t length, size_t position, T seen, T hidden) {
  for (size_t row = 0; mask != nullptr && row < rows; ++row, mask += length) {
    std::fill_n(mask, position + row + 1, seen);
    std::fill(mask + position + row + 1, mask + length, hidden);
  }
}

}  // namespace

absl::StatusOr<LanguageModel> LanguageModel::Open(const std::string& path,
                                                  const gearbox::Settings& settings,
                                                  gearbox::RunnerOptions options) {
  options.signature = "decode";
  auto runner = gearbox::Runner::Open(path, settings, std::move(options));
  if (!runner.ok()) return runner.status();
  // Each signature's caches become the same tensors, which its runs update in place.
  if (const auto caches = (*runner)->CarryOverByName(); !caches.ok()) return caches.status();

  LanguageModel model;
  model.runner_ = *std::move(runner);
  model.length_ = CacheLength(*model.runner_);
  if (absl::Status status = model.Check(*model.runner_); !status.ok()) return status;
  if (CountOf(*model.runner_) != 1 || model.runner_->typed_output<float>("logits") == nullptr) {
    return absl::InvalidArgumentError("'decode' must take one token, and give float32 'logits'");
  }
  for (const std::string& key : model.runner_->signature_keys()) {
    if (!absl::StartsWith(key, "prefill")) continue;
    const absl::StatusOr<gearbox::Entry*> prefill = model.runner_->Signature(key);
    if (!prefill.ok()) return prefill.status();
    if (absl::Status status = model.Check(**prefill); !status.ok()) return status;
    model.prefills_[CountOf(**prefill)] = *prefill;
  }
  return model;
}

absl::Status LanguageModel::Check(const gearbox::Entry& entry) const {
  if (entry.typed_input<int32_t>("tokens") == nullptr || CountOf(entry) == 0 ||
      entry.typed_input<int32_t>("input_pos") == nullptr ||
      entry.input("input_pos")->bytes != entry.input("tokens")->bytes || length_ == 0 ||
      CacheLength(entry) != length_) {
    return absl::InvalidArgumentError(
        "each signature must take int32 'tokens' and 'input_pos', and the same 'kv_cache_k_0'");
  }
  for (const std::string& name : entry.input_names()) {
    const TfLiteTensor& input = *entry.input(name);
    const size_t mask_size = CountOf(entry) * length_;
    const bool is_mask = (input.type == kTfLiteBool && input.bytes == mask_size) ||
                         (input.type == kTfLiteFloat32 && input.bytes == mask_size * sizeof(float));
    const bool is_cache =
        absl::StartsWith(name, "kv_cache_k_") || absl::StartsWith(name, "kv_cache_v_");
    const bool is_carried = entry.output(name) && entry.output(name)->data.raw == input.data.raw;
    if (name == "tokens" || name == "input_pos" || (name == "mask" && is_mask) ||
        (is_cache && is_carried)) {
      continue;
    }
    return absl::UnimplementedError(
        absl::StrCat("this example cannot fill the input '", name, "'"));
  }
  return absl::OkStatus();
}

// A short prefill is padded. What the padding writes to the caches is hidden until it is replaced.
absl::Status LanguageModel::Run(gearbox::Entry& entry, absl::Span<const int> tokens) {
  const size_t count = CountOf(entry);
  for (size_t i = 0; i < count; ++i) {
    entry.typed_input<int32_t>("tokens")[i] = i < tokens.size() ? tokens[i] : 0;
    entry.typed_input<int32_t>("input_pos")[i] = static_cast<int32_t>(position_ + i);
  }
  FillMask(entry.typed_input<float>("mask"), count, length_, position_, 0.0F, -INFINITY);
  FillMask(entry.typed_input<bool>("mask"), count, length_, position_, true, false);
  if (absl::Status status = entry.Run(); !status.ok()) return status;
  position_ += tokens.size();
  return absl::OkStatus();
}

absl::StatusOr<absl::Span<const float>> LanguageModel::Feed(absl::Span<const int> tokens) {
  if (tokens.size() > room()) {
    return absl::OutOfRangeError(absl::StrCat("the model's cache has room for ", room(),
                                              " more tokens, and not for ", tokens.size()));
  }
  while (!tokens.empty()) {
    // The last token is always decoded, since a prefill gives no scores.
    const size_t wanted = tokens.size() - 1;
    gearbox::Entry* entry = runner_.get();
    for (const auto& [count, prefill] : prefills_) {
      if (count > room() || count > wanted * kPrefillSpeedUp) break;
      entry = prefill;
      if (count >= wanted) break;
    }
    const size_t taken = entry == runner_.get() ? 1 : std::min(wanted, CountOf(*entry));
    if (absl::Status status = Run(*entry, tokens.first(taken)); !status.ok()) return status;
    tokens.remove_prefix(taken);
  }
  return absl::MakeConstSpan(runner_->typed_output<float>("logits"),
                             runner_->output("logits")->bytes / sizeof(float));
}
