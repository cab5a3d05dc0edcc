#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

// Byte-level BPE, as SmolLM2 and GPT-2 have it, from Hugging Face's tokenizer.json.
class Tokenizer {
 public:
  // Refuses a file of over 64 MiB, and any other kind of tokenizer.
  static absl::StatusOr<Tokenizer> Load(const std::string& path);

  // Appends the tokens of at most 32 KiB of UTF-8. Text that spells a special token stays text.
  absl::Status Encode(std::string_view text, std::vector<int>& tokens) const;
  // Such as "<|im_end|>".
  absl::StatusOr<int> Special(const std::string& name) const;
  // The token's bytes, which may be a part of a character. Empty for a special or unknown token.
  std::string_view Decode(int token) const;

 private:
  struct Merge {
    int rank;
    int token;
  };

  absl::Status Parse(std::string_view json);
  absl::Status EncodeWord(std::string_view word, std::vector<int>& tokens) const;

  bool splits_digits_ = false;
  std::unordered_map<std::string, int> tokens_;  // By their bytes.
  std::unordered_map<int, std::string> bytes_;
  std::map<std::string, int> specials_;
  std::map<std::pair<int, int>, Merge> merges_;
};
