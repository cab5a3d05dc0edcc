// Loading models, and building interpreters from them.

#include "runtime/model.h"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <string>
#include <thread>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/interpreter_builder.h"
#include "runtime/kernels/builtin_op_kernels.h"
#include "runtime/kernels/register.h"
#include "tests/support/model_writer.h"
#include "tests/support/toy_delegate.h"

namespace gearbox::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using tflite::FlatBufferModel;
using tflite::Interpreter;
using tflite::InterpreterBuilder;
using Resolver = tflite::ops::builtin::BuiltinOpResolverWithoutDefaultDelegates;

// y = op(x, x), then z = y - x.
std::string TwoOps(const std::string& op = "ADD") {
  ModelWriter writer;
  const int x = writer.Tensor({2}, "name: 'x'");
  const int y = writer.Tensor({2});
  writer.Node(op, {x, x}, {y});
  return writer.EndSubgraph({x}, {writer.Op("SUB", {y, x})}).Finish();
}

std::string WriteFile(const std::string& bytes) {
  std::string path = ::testing::TempDir() + "/model.tflite";
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

float FirstOutputFor(float input, Interpreter& interpreter) {
  EXPECT_EQ(interpreter.AllocateTensors(), kTfLiteOk);
  interpreter.typed_input_tensor<float>(0)[0] = input;
  EXPECT_EQ(interpreter.Invoke(), kTfLiteOk);
  return interpreter.typed_output_tensor<float>(0)[0];
}

void ExpectRuns(const std::unique_ptr<FlatBufferModel>& model) {
  ASSERT_NE(model, nullptr);
  std::unique_ptr<Interpreter> interpreter;
  // The resolver dies before the interpreter is used.
  ASSERT_EQ(InterpreterBuilder(*model, Resolver())(&interpreter), kTfLiteOk);
  EXPECT_EQ(FirstOutputFor(3, *interpreter), 3);
}

TEST(Model, LoadsFromAFile) {
  ExpectRuns(FlatBufferModel::BuildFromFile(WriteFile(TwoOps()).c_str()));
}

TEST(Model, LoadsFromABufferAtAnyAlignment) {
  for (size_t offset = 0; offset < 8; ++offset) {
    const std::string padded = std::string(offset, ' ') + TwoOps();
    ExpectRuns(FlatBufferModel::BuildFromBuffer(padded.data() + offset, padded.size() - offset));
  }
}

TEST(Model, LoadsFromPartOfADescriptorThatIsThenClosed) {
  const std::string bytes = TwoOps();
  for (const size_t offset : {0, 4, 5000}) {
    const int file = open(WriteFile(std::string(offset, ' ') + bytes + "more").c_str(), O_RDONLY);
    const auto model = FlatBufferModel::BuildFromFileDescriptor(file, offset, bytes.size());
    ErrorCollector errors;
    EXPECT_EQ(FlatBufferModel::BuildFromFileDescriptor(file, offset, 1 << 20, &errors), nullptr);
    EXPECT_THAT(errors.Take(), HasSubstr("do not fit in a file"));
    close(file);
    ExpectRuns(model);
  }
}

TEST(Model, NamesTheFileAndTheCause) {
  ErrorCollector errors;
  const auto error_for = [&errors](const std::string& path) {
    EXPECT_EQ(FlatBufferModel::BuildFromFile(path.c_str(), &errors), nullptr);
    return errors.Take();
  };
  EXPECT_THAT(error_for("absent%s.tflite"),
              AllOf(HasSubstr("absent%s"), HasSubstr("No such file")));
  EXPECT_THAT(error_for(::testing::TempDir()), HasSubstr("not a regular file"));
  EXPECT_THAT(error_for(WriteFile("")), HasSubstr("empty"));
  EXPECT_THAT(error_for(WriteFile("version https://git-lfs.github.com")), HasSubstr("Git LFS"));
  EXPECT_THAT(error_for(WriteFile(ModelWriter().Finish("version: 4"))), HasSubstr("version 4"));
}

TEST(Model, RefusesEveryTruncation) {
  const std::string bytes = TwoOps();
  // The last bytes are padding.
  for (size_t size = 0; size + 4 < bytes.size(); ++size) {
    EXPECT_EQ(Loaded(bytes.substr(0, size)).interpreter, nullptr) << size;
  }
}

TEST(Model, ReadsBuffersAndMetadataStoredAfterTheFlatbuffer) {
  ModelWriter writer;
  const int x = writer.Tensor({1});
  const int far =
      writer.Tensor({1}, "buffer: " + std::to_string(writer.Buffer("offset: 1001, size: 4")));
  const int note = writer.Buffer("offset: 1005, size: 2");
  std::string bytes =
      writer.EndSubgraph({x}, {writer.Op("ADD", {x, far})})
          .Finish("version: 3, metadata: [{name: 'note', buffer: " + std::to_string(note) + "}]");
  const float forty = 40;
  bytes.resize(1001);
  bytes.append(reinterpret_cast<const char*>(&forty), sizeof(forty)).append("hi");

  Loaded loaded(bytes);
  EXPECT_EQ(FirstOutputFor(2, *loaded.interpreter), 42);
  EXPECT_EQ(loaded.model->ReadAllMetadata().at("note"), "hi");
  const TfLiteContext* context = loaded->subgraph_context(0);
  const char* data = nullptr;
  size_t size = 0;
  ASSERT_EQ(context->GetModelMetadata(context, "note", &data, &size), kTfLiteOk);
  EXPECT_EQ(std::string(data, size), "hi");
  EXPECT_EQ(context->impl_, nullptr);

  std::unique_ptr<Interpreter> raw;
  EXPECT_EQ(InterpreterBuilder(loaded.model->GetModel(), Resolver(), &loaded.errors)(&raw),
            kTfLiteError);
  EXPECT_THAT(loaded.errors.Take(), HasSubstr("needs a FlatBufferModel"));
  EXPECT_THAT(Loaded(bytes.substr(0, 1003)).errors.Take(), HasSubstr("cut short"));
}

TEST(Builder, BuildsFromARawModelWithAThreadCount) {
  Loaded loaded(TwoOps());
  const Resolver resolver;
  InterpreterBuilder builder(loaded.model->GetModel(), resolver, &loaded.errors);
  std::unique_ptr<Interpreter> interpreter;
  ASSERT_EQ(builder(&interpreter, 3), kTfLiteOk);
  EXPECT_EQ(interpreter->subgraph_context(0)->recommended_num_threads, 3);
  EXPECT_STREQ(interpreter->GetInputName(0), "x");
  EXPECT_EQ(builder(&interpreter, -2), kTfLiteError);
  EXPECT_EQ(interpreter, nullptr);
  EXPECT_EQ(builder(nullptr), kTfLiteError);
  EXPECT_EQ(InterpreterBuilder(nullptr, resolver, &loaded.errors)(&interpreter), kTfLiteError);
}

TEST(Builder, AppliesDelegatesInOrderAndIgnoresANullOne) {
  ToyDelegate first(kStatic, {0});
  ToyDelegate second(kStatic);
  Loaded loaded(TwoOps());
  const Resolver resolver;
  InterpreterBuilder builder(*loaded.model, resolver);
  builder.AddDelegate(first.get());
  builder.AddDelegate(nullptr);
  EXPECT_THAT(loaded.errors.Take(), HasSubstr("null delegate"));
  builder.AddDelegate(second.get());
  ASSERT_EQ(builder(&loaded.interpreter), kTfLiteOk);
  EXPECT_EQ(FirstOutputFor(3, *loaded.interpreter), 3);
  EXPECT_EQ(first.kernel_invokes, 1);
  EXPECT_EQ(second.kernel_invokes, 1);

  second.fault = ToyDelegate::Fault::kPrepare;
  EXPECT_EQ(builder(&loaded.interpreter), kTfLiteDelegateError);
  EXPECT_EQ(loaded.interpreter, nullptr);
}

TEST(Builder, OneModelServesInterpretersOnSeveralThreads) {
  const Loaded loaded(TwoOps());
  std::thread other([&loaded] { ExpectRuns(loaded.model); });
  ExpectRuns(loaded.model);
  other.join();
}

TEST(Builder, AnUnresolvedCustomOpIsAnErrorOnlyIfNoDelegateTakesIt) {
  ToyDelegate other(kStatic, {1});
  ToyDelegate taker(kStatic, {0});
  Loaded loaded(TwoOps("Twice"));
  ASSERT_EQ(loaded->ModifyGraphWithDelegate(other.get()), kTfLiteOk);
  EXPECT_EQ(loaded->AllocateTensors(), kTfLiteUnresolvedOps);
  EXPECT_THAT(loaded.errors.Take(), HasSubstr("Twice: a custom op"));
  ASSERT_EQ(loaded->ModifyGraphWithDelegate(taker.get()), kTfLiteOk);
  EXPECT_EQ(FirstOutputFor(3, *loaded.interpreter), 3);
}

TEST(Builder, ListsEveryMissingOpAndTypeInOneMessage) {
  ModelWriter writer;
  const int x = writer.Tensor({1});
  const int text = writer.Tensor({1}, "type: STRING");
  writer.Op("ADD", {text, text});
  writer.Op("FlexErf", {writer.Op("FlexErf", {writer.Op("TANH", {x})})});
  writer.Node("CALL_ONCE", {}, {}, Options("CallOnce", "init_subgraph_index: 1"));
  writer.EndSubgraph({x, text}, {});
  writer.Op("Hidden", {});
  tflite::MutableOpResolver few;
  few.AddBuiltin(tflite::BuiltinOperator_ADD, tflite::ops::builtin::Register_ADD());
  few.AddBuiltin(tflite::BuiltinOperator_CALL_ONCE, tflite::ops::builtin::Register_CALL_ONCE());
  few.AddBuiltin(tflite::BuiltinOperator_TANH, tflite::ops::builtin::Register_TANH(), 2, 3);
  Loaded loaded(writer.EndSubgraph({}, {}).Finish(), &few);
  EXPECT_EQ(loaded.interpreter, nullptr);
  EXPECT_THAT(
      loaded.errors.Take(),
      AllOf(HasSubstr("ADD: the input is string"), HasSubstr("TANH: no kernel for version 1"),
            HasSubstr("Flex delegate (2 nodes)"), HasSubstr("Hidden: a custom op")));
}

TEST(Builder, GivesACustomOpItsOptions) {
  TfLiteRegistration count_options{};
  count_options.invoke = [](TfLiteContext* context, TfLiteNode* node) {
    context->tensors[node->outputs->data[0]].data.f[0] =
        static_cast<const uint8_t*>(node->custom_initial_data)[node->custom_initial_data_size - 1];
    return kTfLiteOk;
  };
  ModelWriter writer;
  writer.EndSubgraph({}, {writer.Op("Last", {}, "custom_options: [4, 5, 6]")});
  auto resolver = std::make_unique<tflite::MutableOpResolver>();
  {
    tflite::MutableOpResolver part;
    part.AddCustom(std::string("Last").c_str(), &count_options);
    resolver->AddAll(part);
  }
  EXPECT_STREQ(resolver->FindOp("Last", 1)->custom_name, "Last");
  EXPECT_EQ(resolver->FindOp("Last", 2), nullptr);
  const Loaded loaded(writer.Finish(), resolver.get());
  resolver.reset();
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  EXPECT_THAT(loaded.Run(), ElementsAre(6));
  EXPECT_STREQ(loaded->node_and_registration(0)->second.custom_name, "Last");
}

TEST(Signatures, AFaultyOneStopsOnlyThoseWhoAskForIt) {
  ModelWriter writer;
  const int x = writer.Tensor({1});
  Loaded loaded(writer.EndSubgraph({x}, {writer.Op("NEG", {x})})
                    .Finish("version: 3, signature_defs: [{signature_key: 'main', inputs: [{name: "
                            "'x', tensor_index: 1}]}]"));
  EXPECT_EQ(loaded->GetSignatureRunner("main"), nullptr);
  EXPECT_THAT(loaded.errors.Take(), HasSubstr("signature 'main': inputs: 'x' names tensor 1"));
  EXPECT_EQ(FirstOutputFor(2, *loaded.interpreter), -2);
}

TEST(Signatures, RunTheirOwnSubgraphsByName) {
  ModelWriter writer;
  for (const char* op : {"ADD", "MUL"}) {
    const int x = writer.Tensor({1}, "shape_signature: [-1]");
    writer.EndSubgraph({x}, {writer.Op(op, {x, x})});
  }
  const std::string names = "inputs: [{name: 'x'}], outputs: [{name: 'y', tensor_index: 1}]";
  Loaded loaded(writer.Finish("version: 3, signature_defs: [{signature_key: 'double', " + names +
                              "}, {signature_key: 'square', subgraph_index: 1, " + names + "}]"));
  ASSERT_EQ(loaded->signature_keys().size(), 2);
  EXPECT_EQ(loaded->GetSignatureRunner("cube"), nullptr);
  EXPECT_EQ(loaded->GetSignatureRunner(nullptr)->signature_key(), "double");

  tflite::SignatureRunner& square = *loaded->GetSignatureRunner("square");
  EXPECT_EQ(square.ResizeInputTensorStrict("x", {1, 2}), kTfLiteError);
  ASSERT_EQ(square.ResizeInputTensorStrict("x", {2}), kTfLiteOk);
  ASSERT_EQ(square.AllocateTensors(), kTfLiteOk);
  square.input_tensor("x")->data.f[1] = 5;
  ASSERT_EQ(square.Invoke(), kTfLiteOk);
  EXPECT_EQ(square.output_tensor("y")->data.f[1], 25);
  EXPECT_EQ(square.input_tensor("z"), nullptr);
  EXPECT_THAT(loaded.errors.Take(), HasSubstr("no input 'z', only: x"));
  EXPECT_EQ(FirstOutputFor(5, *loaded.interpreter), 10);
}

}  // namespace
}  // namespace gearbox::testing
