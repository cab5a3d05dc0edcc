#pragma once

#include <cstdint>
#include <vector>

#include "acceleration/execution/delegated_interpreter.h"
#include "acceleration/execution/tensor_copy.h"
#include "acceleration/validation/graph_analysis.h"

namespace gearbox {

struct SeededInputs {
  TensorCopies tensors;
  // Whether some values are on a scale that real inputs are not known to have. Half precision may
  // fail on those and still be right for the app.
  bool is_unusual = false;
};

// Makes inputs that suit each tensor's type, range and use. They are the same on every machine.
class InputSeeder {
 public:
  // Each step up gives plain integers fewer values, for a model that refused the last.
  static constexpr int kMaxCaution = 3;

  // `cpu` need not be allocated, and is not kept.
  InputSeeder(const tflite::Interpreter& cpu, const EntryPoint& entry, const InputShapes& shapes);

  // Types and shapes, with no bytes.
  TensorCopies Blanks() const;
  // Takes the ranges of real inputs into account.
  void Learn(const TensorCopies& sample);

  SeededInputs Make(int index, int caution) const;

 private:
  // What an input is to a language model.
  enum class Role : uint8_t { kNone, kCache, kPositions, kMask };

  struct Input {
    TensorCopy blank;
    InputUse use;
    Role role = Role::kNone;
    // From the samples: the bytes of one, and the range of all.
    std::string example;
    double low = 0;
    double high = 0;
  };

  void FindRoles(const tflite::Interpreter& cpu, const EntryPoint& entry);
  int64_t FirstPosition(int index) const;

  std::vector<Input> inputs_;
  int64_t last_first_position_ = 0;  // From which a run's positions still fit in the caches.
};

}  // namespace gearbox
