// Gives a fuzzer's target every prefix of each file, and the file with each byte changed in several
// ways. It needs no libFuzzer, so it runs among the ordinary tests.

#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

#include "base/file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

int main(int argc, char** argv) {
  size_t count = 0;
  for (int index = 1; index < argc; ++index) {
    const std::string file = gearbox::ReadFile(argv[index], 1 << 16).value();
    for (size_t at = 0; at < file.size(); ++at) {
      // Each has a block of its exact size, so that a sanitiser sees any read past the end.
      const std::vector<uint8_t> prefix(file.data(), file.data() + at);
      LLVMFuzzerTestOneInput(prefix.data(), prefix.size());
      std::vector<uint8_t> mutant(file.begin(), file.end());
      const int byte = mutant[at];
      for (const int value : {0, 0xFF, byte + 1, byte - 1, byte ^ 0x10, byte ^ 0x80}) {
        mutant[at] = static_cast<uint8_t>(value);
        LLVMFuzzerTestOneInput(mutant.data(), mutant.size());
        ++count;
      }
    }
  }
  std::printf("%zu\n", count);
  return 0;
}
