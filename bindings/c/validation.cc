// What an app adds to validation: samples, golden outputs and a judge.

#include <string_view>

#include "base/status_macros.h"
#include "bindings/c/handles.h"
#include "runtime/c/views/int_array.h"

namespace gearbox::c_api {
namespace {

constexpr size_t kMaxTensors = size_t{1} << 22;

// `kind` is "input" or "output".
absl::StatusOr<std::vector<std::string>> CopyTensors(const char* kind, const void* const* tensors,
                                                     const size_t* sizes, size_t count) {
  if (count > kMaxTensors)
    return OverLimit("a sample may have at most ", kMaxTensors, " ", kind, "s");
  std::vector<std::string> copies;
  for (size_t i = 0; i < count; ++i) {
    const void* bytes = UnlessEmpty(tensors[i], sizes[i]);
    if (bytes == nullptr) return Invalid(kind, " ", i, " of the sample is null");
    if (sizes[i] > kMaxCopiedBytes) {
      return OverLimit(kind, " ", i, " of the sample is over ", kMaxCopiedBytes, " bytes");
    }
    copies.emplace_back(static_cast<const char*>(bytes), sizes[i]);
  }
  return copies;
}

Judgement AskJudge(GearboxJudge judge, void* user_data, const OutputToJudge& output) {
  const IntArrayPtr dims = MakeIntArray(output.shape);
  const auto describe = [&](std::string_view bytes) {
    TfLiteTensor tensor = {};
    tensor.type = output.type;
    tensor.dims = dims.get();
    tensor.params = {output.scale, output.zero_point};
    tensor.data.raw_const = bytes.data();
    tensor.bytes = bytes.size();
    return tensor;
  };
  const TfLiteTensor values[] = {describe(output.actual), describe(output.expected)};
  const GearboxTensor actual = {nullptr, &values[0], AsValidText(output.name), output.position,
                                false};
  const GearboxTensor expected = {nullptr, &values[1], actual.name, output.position, false};
  const int32_t answer = judge(user_data, output.position, &actual, &expected);
  if (answer == kGearboxUseTolerance) return Judgement::kUseTolerance;
  return answer == kGearboxRight ? Judgement::kRight : Judgement::kWrong;
}

}  // namespace

extern "C" {

GearboxError* GearboxOptionsAddSample(GearboxOptions* options, const void* const* inputs,
                                      const size_t* sizes, size_t count) {
  return Call(__func__, {{"options", options}, {"inputs", inputs}, {"sizes", sizes}}, [&] {
    GEARBOX_ASSIGN_OR_RETURN(auto copies, CopyTensors("input", inputs, sizes, count));
    options->options.validation.samples.push_back({std::move(copies)});
    return absl::OkStatus();
  });
}

GearboxError* GearboxOptionsAddGoldenSample(GearboxOptions* options, const void* const* inputs,
                                            const size_t* input_sizes, size_t input_count,
                                            const void* const* outputs, const size_t* output_sizes,
                                            size_t output_count) {
  return Call(__func__,
              {{"options", options},
               {"inputs", inputs},
               {"input_sizes", input_sizes},
               {"outputs", outputs},
               {"output_sizes", output_sizes}},
              [&] {
                ValidationSample sample;
                GEARBOX_ASSIGN_OR_RETURN(sample.inputs,
                                         CopyTensors("input", inputs, input_sizes, input_count));
                GEARBOX_ASSIGN_OR_RETURN(
                    sample.golden_outputs,
                    CopyTensors("output", outputs, output_sizes, output_count));
                options->options.validation.samples.push_back(std::move(sample));
                return absl::OkStatus();
              });
}

GearboxError* GearboxOptionsSetJudge(GearboxOptions* options, GearboxJudge judge, void* user_data) {
  return Call(__func__, {{"options", options}}, [&] {
    options->options.validation.judge = nullptr;
    if (judge == nullptr) return absl::OkStatus();
    options->options.validation.judge = [judge, user_data](const OutputToJudge& output) {
      return AskJudge(judge, user_data, output);
    };
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace gearbox::c_api
