// What the tests of LiteRT's C API share.

#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "base/system.h"
#include "tensorflow/lite/c/c_api.h"
#include "tensorflow/lite/c/c_api_experimental.h"
#include "tests/support/model_writer.h"
#include "tests/support/toy_delegate.h"

namespace gearbox::testing {

using Floats = std::vector<float>;

// One op on x and x, or on x alone.
inline std::string OneOp(const char* op, int operands = 2) {
  ModelWriter writer;
  const int x = writer.Tensor({2}, "name: 'x', shape_signature: [-1]");
  return writer.EndSubgraph({x}, {writer.Op(op, std::vector<int>(operands, x))}).Finish();
}

inline Floats Read(const TfLiteTensor* tensor) {
  Floats values(TfLiteTensorByteSize(tensor) / sizeof(float));
  EXPECT_EQ(TfLiteTensorCopyToBuffer(tensor, values.data(), TfLiteTensorByteSize(tensor)),
            kTfLiteOk);
  return values;
}

inline TfLiteStatus Write(TfLiteTensor* tensor, const Floats& values) {
  return TfLiteTensorCopyFromBuffer(tensor, values.data(), values.size() * sizeof(float));
}

inline void Append(void* text, const char* format, va_list arguments) {
  char message[1000];
  std::vsnprintf(message, sizeof message, format, arguments);
  *static_cast<std::string*>(text) += message;
}

class CApi : public ::testing::Test {
 protected:
  CApi() { TfLiteInterpreterOptionsSetErrorReporter(options, Append, &errors); }
  ~CApi() override {
    TfLiteInterpreterDelete(interpreter);
    TfLiteInterpreterOptionsDelete(options);
    ChangeEnvironment("GEARBOX_SETTINGS", "");
  }

  bool Create(std::string model_file, decltype(TfLiteInterpreterCreate)* create = nullptr) {
    TfLiteInterpreterDelete(interpreter);
    file = std::move(model_file);
    TfLiteModel* model = TfLiteModelCreate(file.data(), file.size());
    interpreter = (create ? create : TfLiteInterpreterCreate)(model, options);
    TfLiteModelDelete(model);
    return interpreter != nullptr;
  }

  TfLiteTensor* input() const { return TfLiteInterpreterGetInputTensor(interpreter, 0); }
  const TfLiteTensor* output() const { return TfLiteInterpreterGetOutputTensor(interpreter, 0); }
  TfLiteStatus Allocate() const { return TfLiteInterpreterAllocateTensors(interpreter); }
  TfLiteStatus Invoke() const { return TfLiteInterpreterInvoke(interpreter); }
  TfLiteStatus Resize(int size) const {
    return TfLiteInterpreterResizeInputTensor(interpreter, 0, &size, 1);
  }
  std::string Record() const { return GearboxInterpreterRecord(interpreter); }

  // The candidate in use, which the record names first.
  std::string Candidate() const {
    const std::string record = Record(), key = R"("candidate":")";
    const size_t start = record.find(key) + key.size();
    return record.substr(start, record.find('"', start) - start);
  }

  // Empty if a call fails.
  Floats Run(const Floats& values) const {
    const bool works = Resize(static_cast<int>(values.size())) == kTfLiteOk &&
                       Allocate() == kTfLiteOk && Write(input(), values) == kTfLiteOk &&
                       Invoke() == kTfLiteOk;
    return works ? Read(output()) : Floats();
  }

  TfLiteStatus SetSettings(const std::string& json) const {
    return GearboxInterpreterOptionsSetSettings(options, json.data(), json.size());
  }

  // It outlives the interpreter.
  ToyDelegate toy{kStatic};
  TfLiteInterpreterOptions* options = TfLiteInterpreterOptionsCreate();
  TfLiteInterpreter* interpreter = nullptr;
  std::string file;
  std::string errors;
};

inline TfLiteStatus PrepareLikeInput(TfLiteContext* context, TfLiteNode* node) {
  return context->ResizeTensor(context, &context->tensors[node->outputs->data[0]],
                               TfLiteIntArrayCopy(context->tensors[node->inputs->data[0]].dims));
}

template <int kValue>
TfLiteStatus Fill(TfLiteContext* context, TfLiteNode* node) {
  const TfLiteTensor& output = context->tensors[node->outputs->data[0]];
  std::fill_n(output.data.f, output.bytes / sizeof(float), kValue);
  return kTfLiteOk;
}

// Its output is the number of threads that the interpreter recommends.
inline constexpr TfLiteRegistration kThreadsOp = {
    nullptr, nullptr, PrepareLikeInput, [](TfLiteContext* context, TfLiteNode* node) {
      *context->tensors[node->outputs->data[0]].data.f =
          static_cast<float>(context->recommended_num_threads);
      return kTfLiteOk;
    }};

}  // namespace gearbox::testing
