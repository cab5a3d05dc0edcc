// STABLEHLO_RNG_BIT_GENERATOR. Its state is an input and an output, so the op itself is pure. The
// state's first word is the key and its second the position, which rises by one for each block of
// bits. The output keeps the shape that the model gives it.

#include <algorithm>
#include <array>

#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/math/philox.h"

namespace gearbox::kernels {
namespace {

// Threefry2x32-20, from the same paper as Philox.
struct Threefry {
  std::array<uint32_t, 2> Next() {
    constexpr std::array<int, 8> kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
    const std::array<uint32_t, 3> keys = {Philox::Low(key), Philox::High(key),
                                          Philox::Low(key) ^ Philox::High(key) ^ 0x1BD11BDA};
    uint32_t x = Philox::Low(position) + keys[0];
    uint32_t y = Philox::High(position) + keys[1];
    ++position;
    for (uint32_t round = 1; round <= 20; ++round) {
      const int bits = kRotations[(round - 1) % 8];
      x += y;
      y = (y << bits | y >> (32 - bits)) ^ x;
      if (round % 4 != 0) continue;
      x += keys[round / 4 % 3];
      y += keys[(round / 4 + 1) % 3] + round / 4;
    }
    return {x, y};
  }

  uint64_t key = 0;
  uint64_t position = 0;
};

// Returns the next position.
template <typename Generator>
uint64_t Fill(Generator generator, TensorView output) {
  char* next = output.data<char>();
  for (size_t left = BytesFor(output.type(), output.elements()); left > 0;) {
    const auto block = generator.Next();
    const size_t bytes = std::min(left, sizeof(block));
    next = std::copy_n(reinterpret_cast<const char*>(block.data()), bytes, next);
    left -= bytes;
  }
  return generator.position;
}

class RandomBits final : public Kernel {
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(RequireType("the new state", op.output(0), kTfLiteUInt64));
    return CheckType("the output", op.output(1),
                     kIndexTypes | TypeSet{kTfLiteUInt32, kTfLiteUInt64});
  }

  absl::Status Prepare(Op& op) override {
    const Shape state = op.input(0).shape();
    if (state != Shape{2} && (state != Shape{3} || IsThreefry(op))) {
      return Invalid("the state has shape ", state, ", but must have [2], or [3] for Philox");
    }
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(0, state));
    return op.SetOutputShape(1, op.output(1).shape());
  }

  absl::Status Invoke(Op& op) override {
    const auto* state = op.input(0).data<uint64_t>();
    auto* next = op.output(0).data<uint64_t>();
    const int words = op.input(0).dim(0);
    std::copy_n(state, words, next);
    // Without a third word, the key is Philox's stream too.
    next[1] = IsThreefry(op)
                  ? Fill(Threefry{state[0], state[1]}, op.output(1))
                  : Fill(Philox{state[0], state[words == 3 ? 2 : 0], state[1]}, op.output(1));
    return absl::OkStatus();
  }

  static bool IsThreefry(const Op& op) {
    return op.options<TfLiteStablehloRngBitGeneratorParams>().algorithm ==
           kTfLiteRngAlgorithmThreefry;
  }
};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(STABLEHLO_RNG_BIT_GENERATOR,
               Signature().Outputs(2).Types({kTfLiteUInt64}).With(Signature::kOptions), RandomBits)
