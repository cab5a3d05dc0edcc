// The hash has one formula for each range of lengths up to 64 bytes. Longer input is absorbed into
// seven words of state, 64 bytes at a time, and the last block overlaps the one before it.

#include "runtime/kernels/text/farm_hash.h"

#include <array>
#include <cstddef>

#include "base/unaligned.h"

namespace gearbox::kernels {
namespace {

constexpr std::array<uint64_t, 3> kPrimes = {0xC3A5C85C97CB3127, 0xB492B66FBE98F273,
                                             0x9AE16A3B2F90404F};

uint64_t Right(uint64_t value, int bits) { return value >> bits | value << (64 - bits); }
uint64_t Fold(uint64_t value) { return value ^ value >> 47; }

uint64_t Mix(uint64_t first, uint64_t second, uint64_t factor) {
  return Fold((second ^ Fold((first ^ second) * factor)) * factor) * factor;
}

// Words are numbered from the start, or with negative numbers from the end.
uint64_t Word(std::string_view bytes, int index) {
  return LoadElement<uint64_t>(bytes.data() + (index < 0 ? bytes.size() : 0) + ptrdiff_t{8} * index,
                               0);
}

uint64_t UpTo16(std::string_view bytes, uint64_t factor) {
  const uint64_t size = bytes.size();
  if (size >= 8) {
    const uint64_t head = Word(bytes, 0) + kPrimes[2];
    const uint64_t tail = Word(bytes, -1);
    return Mix(Right(tail, 37) * factor + head, (Right(head, 25) + tail) * factor, factor);
  }
  if (size >= 4) {
    return Mix(size + uint64_t{8} * LoadElement<uint32_t>(&bytes.front(), 0),
               LoadElement<uint32_t>(&bytes.back() - 3, 0), factor);
  }
  if (size == 0) return kPrimes[2];
  const auto byte = [bytes](size_t index) -> uint64_t {
    return static_cast<uint8_t>(bytes[index]);
  };
  return Fold((byte(0) + 256 * byte(size / 2)) * kPrimes[2] ^
              (size + 4 * byte(size - 1)) * kPrimes[0]) *
         kPrimes[2];
}

// Four words become a sum, and a hash of that sum and the words.
struct Quartet {
  Quartet(const std::array<uint64_t, 4>& words, uint64_t salt, uint64_t factor)
      : sum(Right(words[0] + words[1], 43) + Right(words[2], 30) + words[3]),
        hash(Mix(sum, words[0] + Right(words[1] + salt, 18) + words[2], factor)) {}

  uint64_t sum;
  uint64_t hash;
};

uint64_t UpTo64(std::string_view bytes, uint64_t factor) {
  const bool is_long = bytes.size() > 32;
  const uint64_t head = Word(bytes, 0) * kPrimes[is_long ? 2 : 1];
  const Quartet outer(
      {head, Word(bytes, 1), Word(bytes, -1) * factor, Word(bytes, -2) * kPrimes[2]}, kPrimes[2],
      factor);
  if (!is_long) return outer.hash;
  return Quartet({Word(bytes, 2) * factor, Word(bytes, 3), (outer.sum + Word(bytes, -4)) * factor,
                  (outer.hash + Word(bytes, -3)) * factor},
                 head, factor)
      .hash;
}

class LongHash {
 public:
  uint64_t Of(std::string_view bytes) {
    x_ = kSeed * kPrimes[2] + Word(bytes, 0);
    for (size_t at = 0; at + 64 < bytes.size(); at += 64) Absorb(bytes.substr(at), kPrimes[1], 1);
    const uint64_t factor = kPrimes[1] + 2 * (z_ % 256);
    high_[0] += (bytes.size() - 1) % 64;
    low_[0] += high_[0];
    high_[0] += low_[0];
    Absorb(bytes.substr(bytes.size() - 64), factor, 9);
    return Mix(Mix(low_[0], high_[0], factor) + Fold(y_) * kPrimes[0] + z_,
               Mix(low_[1], high_[1], factor) + x_, factor);
  }

 private:
  using Pair = std::array<uint64_t, 2>;
  static constexpr uint64_t kSeed = 81;

  // Of the first 32 bytes.
  static Pair Digest(std::string_view bytes, uint64_t first_seed, uint64_t second_seed) {
    const uint64_t start = first_seed + Word(bytes, 0);
    const uint64_t sum = start + Word(bytes, 1) + Word(bytes, 2);
    return {sum + Word(bytes, 3),
            Right(second_seed + start + Word(bytes, 3), 21) + Right(sum, 44) + start};
  }

  void Absorb(std::string_view block, uint64_t factor, uint64_t weight) {
    const uint64_t mixed =
        Right(x_ + y_ + low_[0] + Word(block, 1), 37) * factor ^ high_[1] * weight;
    y_ = Right(y_ + low_[1] + Word(block, 6), 42) * factor + low_[0] * weight + Word(block, 5);
    x_ = Right(z_ + high_[0], 33) * factor;
    z_ = mixed;
    low_ = Digest(block, low_[1] * factor, z_ + high_[0]);
    high_ = Digest(block.substr(32), x_ + high_[1], y_ + Word(block, 2));
  }

  uint64_t x_ = 0;
  uint64_t y_ = kSeed * kPrimes[1] + 113;
  uint64_t z_ = Fold(y_ * kPrimes[2] + 113) * kPrimes[2];
  // Of the two halves of the last block.
  Pair low_{};
  Pair high_{};
};

}  // namespace

uint64_t FarmFingerprint64(std::string_view bytes) {
  const uint64_t factor = kPrimes[2] + 2 * uint64_t{bytes.size()};
  if (bytes.size() <= 16) return UpTo16(bytes, factor);
  return bytes.size() <= 64 ? UpTo64(bytes, factor) : LongHash().Of(bytes);
}

}  // namespace gearbox::kernels
