#pragma once

#include <array>
#include <cstdint>

namespace gearbox::kernels {

// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
struct Philox {
  using Block = std::array<uint32_t, 4>;

  static uint32_t Low(uint64_t value) { return static_cast<uint32_t>(value); }
  static uint32_t High(uint64_t value) { return static_cast<uint32_t>(value >> 32); }

  Block Next() {
    Block block = {Low(position), High(position), Low(stream), High(stream)};
    ++position;
    for (uint32_t round = 0; round < 10; ++round) {
      const uint64_t a = uint64_t{0xD2511F53} * block[0];
      const uint64_t b = uint64_t{0xCD9E8D57} * block[2];
      block = {High(b) ^ block[1] ^ (Low(key) + round * 0x9E3779B9), Low(b),
               High(a) ^ block[3] ^ (High(key) + round * 0xBB67AE85), Low(a)};
    }
    return block;
  }

  uint64_t key = 0;
  uint64_t stream = 0;
  uint64_t position = 0;
};

}  // namespace gearbox::kernels
