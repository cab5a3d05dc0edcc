// SKIP_GRAM: the sequences of words of a sentence that leave at most `max_skip_size` words out
// between neighbours. The sequences form a tree, which is walked depth first, and each comes out
// after those that extend it. Branches that cannot get long enough are never entered, so the limits
// on the output also bound the time.

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "runtime/c/views/string_tensor.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/kernel.h"

namespace gearbox::kernels {
namespace {

using Strings = std::vector<absl::string_view>;

class Grams {
 public:
  absl::Status Add(const Strings& words, const std::vector<int64_t>& chosen) {
    constexpr size_t kMaxGrams = 1 << 22;
    constexpr size_t kMaxBytes = 1 << 26;
    for (const int64_t word : chosen) {
      if (word != chosen.front()) text_ += ' ';
      text_.append(words[word].data(), words[word].size());
    }
    ends_.push_back(text_.size());
    if (ends_.size() <= kMaxGrams && text_.size() <= kMaxBytes) return absl::OkStatus();
    return OverLimit("its output is over the limit of ", kMaxGrams, " strings or ", kMaxBytes,
                     " bytes");
  }

  Strings views() const {
    Strings views;
    size_t start = 0;
    for (const size_t end : ends_) {
      views.emplace_back(text_.data() + start, end - start);
      start = end;
    }
    return views;
  }

 private:
  std::string text_;
  std::vector<size_t> ends_;
};

absl::Status FindGrams(const Strings& words, const TfLiteSkipGramParams& options, Grams& grams) {
  const auto count = static_cast<int64_t>(words.size());
  if (count < options.ngram_size) return absl::OkStatus();
  std::vector<int64_t> chosen;
  for (int64_t next = 0;;) {
    const int64_t missing = options.ngram_size - static_cast<int64_t>(chosen.size());
    const bool has_room = next + (options.include_all_ngrams ? 1 : missing) <= count;
    const bool is_near = chosen.empty() || next - chosen.back() - 1 <= options.max_skip_size;
    if (missing > 0 && has_room && is_near) {
      chosen.push_back(next++);
      continue;
    }
    if (chosen.empty()) return absl::OkStatus();
    if (missing == 0 || options.include_all_ngrams) {
      GEARBOX_RETURN_IF_ERROR(grams.Add(words, chosen));
    }
    next = chosen.back() + 1;
    chosen.pop_back();
  }
}

class SkipGram final : public Kernel {
  absl::Status CheckTypes(const Op& op) override {
    const int size = op.options<TfLiteSkipGramParams>().ngram_size;
    if (size < 1) return Invalid("ngram_size is ", size, ", but must be positive");
    return RequireOutputType(op, kTfLiteString);
  }

  absl::Status Prepare(Op& op) override {
    return op.running() ? absl::OkStatus() : op.DeferShapes();
  }

  absl::Status Invoke(Op& op) override {
    GEARBOX_ASSIGN_OR_RETURN(const Strings sentences, ReadStrings(op.input(0)));
    if (sentences.empty()) return Invalid("the input has no sentence");
    const Strings words =
        absl::StrSplit(sentences[0], absl::ByAnyChar(" \t\n\v\f\r"), absl::SkipEmpty());
    Grams grams;
    GEARBOX_RETURN_IF_ERROR(FindGrams(words, op.options<TfLiteSkipGramParams>(), grams));
    const Strings views = grams.views();
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape({static_cast<int64_t>(views.size())}));
    return WriteStrings(views, op.output());
  }
};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(SKIP_GRAM, Signature().Types({kTfLiteString}).With(Signature::kOptions), SkipGram)
