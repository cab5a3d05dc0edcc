// A form of SPIR-V that compresses to half the size. The build packs the GPU's kernels so.
//
// Most operands are ids that were defined a moment ago, and so are never the same twice. Written as
// their distance from a recent one, they repeat as the code does. Each word becomes a varint, whose
// lowest bit says whether it is such a distance.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gearbox {

inline constexpr size_t kSpirvHeaderWords = 5;

class SpirvPacking {
 public:
  static std::string Pack(const std::vector<uint32_t>& words) {
    SpirvPacking state;
    std::string bytes;
    for (const uint32_t word : words) {
      const uint32_t distance = word - state.recent_ + kReach;
      uint64_t code = distance < 2 * kReach ? 2 * distance + 1 : uint64_t{word} * 2;
      for (; code > 127; code >>= 7) bytes += static_cast<char>(code | 128);
      bytes += static_cast<char>(code);
      state.Follow(word);
    }
    return bytes;
  }

  // Only for what Pack gave.
  static std::vector<uint32_t> Unpack(std::string_view bytes) {
    SpirvPacking state;
    std::vector<uint32_t> words;
    uint64_t code = 0;
    int shift = 0;
    for (const char byte : bytes) {
      code |= static_cast<uint64_t>(byte & 127) << shift;
      shift += 7;
      if ((byte & 128) != 0) continue;
      const auto number = static_cast<uint32_t>(code / 2);
      words.push_back(code % 2 != 0 ? number + state.recent_ - kReach : number);
      state.Follow(words.back());
      code = shift = 0;
    }
    return words;
  }

 private:
  static constexpr uint32_t kReach = 32;

  // The third word of an instruction is its result, if it has one. That is sure for a constant, a
  // parameter, a call, a variable, a load and an access chain.
  void Follow(uint32_t word) {
    if (position_ == length_) {
      position_ = 0;
      length_ = word >> 16;
      op_ = word & 0xFFFF;
    }
    if (position_++ != 2) return;
    const bool is_result =
        op_ == 43 || op_ == 55 || op_ == 57 || op_ == 59 || op_ == 61 || op_ == 65;
    if (is_result || word - recent_ < kReach) recent_ = word;
  }

  uint32_t recent_ = 0;
  uint32_t op_ = 0;
  uint32_t position_ = 0;
  uint32_t length_ = kSpirvHeaderWords;
};

}  // namespace gearbox
