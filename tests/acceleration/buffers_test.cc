// The app's own buffers as inputs and outputs.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <tuple>

#include "base/pages.h"
#include "tests/acceleration/frame_loop_support.h"

namespace gearbox::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

struct alignas(64) Buffer {
  float values[64] = {};
};

enum class Placement { kIdeal, kLeastAligned, kUnaligned, kUnpadded };

class BoundBuffers : public ::testing::TestWithParam<std::tuple<int, Placement>> {};

// Inputs are read-only, and nothing may be touched past a buffer's capacity.
TEST_P(BoundBuffers, AreSwappedEachFrameAndOutlastAFallback) {
  const auto [back_end, placement] = GetParam();
  const Settings settings[] = {
      KernelsOnly(), PolicyOf({OnThreads("two", 2)}),
      PolicyOf({Faulty("flaky", "fault:fail;from_run:3"), kXnnpack}, kUnvalidated),
      PolicyOf({Faulty("nan", "fault:nan;from_run:2"), kXnnpack}, kUnvalidated)};
  const auto model = ConvModel(/*size=*/9);
  const auto runner = Runner::Open(model, settings[back_end]).value();
  const auto oracle = Runner::Open(model, KernelsOnly()).value();
  const size_t bytes = runner->input(0)->bytes;
  const size_t spare[] = {64, 64 + 16, 64 + 4, 0};
  const size_t capacity = bytes + spare[static_cast<int>(placement)];
  const size_t room = (capacity / PageBytes() + 1) * PageBytes();
  Pages pages[4];
  for (Pages& each : pages) {
    each = Pages(room + PageBytes(), 0);
    ASSERT_EQ(mprotect(each.data() + room, PageBytes(), PROT_NONE), 0);
  }
  for (int frame = 0; frame < 6; ++frame) {
    char* const input_pages = pages[frame % 2].data();
    auto* const input = reinterpret_cast<float*>(input_pages + room - capacity);
    auto* const output = reinterpret_cast<float*>(pages[2 + frame % 2].data() + room - capacity);
    const std::vector<float> expected = RunWith(*oracle, frame);
    mprotect(input_pages, room, PROT_READ | PROT_WRITE);
    std::copy_n(oracle->typed_input<float>(0), expected.size(), input);
    mprotect(input_pages, room, PROT_READ);
    ASSERT_OK(runner->BindInput(0, input, capacity));
    ASSERT_OK(runner->BindOutput(0, output, capacity));
    ASSERT_OK(runner->Run());
    EXPECT_EQ(runner->typed_input<float>(0), input);
    EXPECT_EQ(runner->typed_output<float>(0), output);
    for (size_t i = 0; i < expected.size(); ++i) ASSERT_NEAR(output[i], expected[i], 0.01) << frame;
    const size_t count = capacity / sizeof(float);
    EXPECT_THAT(std::vector(output + expected.size(), output + count), Each(0));
  }
  EXPECT_EQ(runner->record().attempts.size(), back_end < 2 ? 1 : 2);
}

INSTANTIATE_TEST_SUITE_P(
    All, BoundBuffers,
    ::testing::Combine(::testing::Range(0, 4),
                       ::testing::Values(Placement::kIdeal, Placement::kLeastAligned,
                                         Placement::kUnaligned, Placement::kUnpadded)));

TEST(Buffers, KernelsWorkInThemUnlessTheyLackAlignmentOrPadding) {
  static const void* seen[2];
  TfLiteRegistration spy = {};
  spy.invoke = [](TfLiteContext* context, TfLiteNode* node) {
    seen[0] = context->tensors[node->inputs->data[0]].data.data;
    seen[1] = context->tensors[node->outputs->data[0]].data.data;
    return kTfLiteOk;
  };
  ModelWriter writer;
  const int x = writer.Tensor({2});
  const int y = writer.Tensor({2});
  writer.Node("Spy", {x}, {y});
  RunnerOptions options;
  options.custom_ops.AddCustom("Spy", &spy);
  const auto runner =
      Runner::Open(ModelFrom(writer.EndSubgraph({x}, {y}).Finish()), {}, options).value();
  Buffer in, out;
  const auto count_in_place = [&](size_t offset, size_t capacity) {
    EXPECT_TRUE(runner->BindInput(0, in.values + offset, capacity).ok() &&
                runner->BindOutput(0, out.values + offset, capacity).ok() && runner->Run().ok());
    return (seen[0] == in.values + offset ? 1 : 0) + (seen[1] == out.values + offset ? 1 : 0);
  };
  EXPECT_EQ(count_in_place(kBufferAlignment / sizeof(float), 8 + kBufferPadding), 2);
  EXPECT_EQ(count_in_place(1, 8 + kBufferPadding), 0);
  EXPECT_EQ(count_in_place(0, 7 + kBufferPadding), 0);
}

TEST(Buffers, UnbindingBringsBackTheRunnersOwnMemory) {
  const auto runner = Runner::Open(SmallModel()).value();
  const std::vector<float> first = RunWith(*runner, 4);
  const float* own = runner->typed_input<float>(0);
  Buffer buffer;
  ASSERT_OK(runner->BindInput("x", buffer.values, sizeof buffer));
  EXPECT_EQ(runner->storage(runner->input(0)).owner, nullptr);
  EXPECT_NE(RunWith(*runner, 9), first);
  ASSERT_OK(runner->BindInput("x", nullptr, 0));
  ASSERT_OK(runner->Run());
  EXPECT_EQ(runner->typed_input<float>(0), own);
  EXPECT_EQ(runner->typed_output<float>(0)[1], first[1]);
}

TEST(Buffers, ASignatureMayBeBoundBeforeItsFirstRun) {
  const auto runner = Runner::Open(SmallModel()).value();
  Entry& entry = *runner->Signature("main").value();
  Buffer out;
  ASSERT_OK(entry.BindOutput("y", out.values, sizeof out));
  EXPECT_THAT(RunWith(entry, 2), ElementsAre(4, 7));
  EXPECT_EQ(out.values[1], 7);
}

TEST(Buffers, MistakesAreRefusedAndChangeNothing) {
  const auto runner = Runner::Open(SmallModel()).value();
  Buffer buffer;
  char* const bytes = reinterpret_cast<char*>(buffer.values);
  EXPECT_THAT(runner->BindInput(0, bytes, 7).message(), HasSubstr("input 0 'input': it takes 8"));
  EXPECT_THAT(runner->BindOutput(0, bytes + 2, 8).message(), HasSubstr("aligned to 4 bytes"));
  EXPECT_THAT(runner->BindOutput(1, bytes, 8).message(), HasSubstr("no output 1"));
  EXPECT_THAT(runner->BindInput("z", bytes, 8).message(), HasSubstr("no input is named 'z'"));
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
  EXPECT_THAT(buffer.values, Each(0));

  ASSERT_OK(runner->BindInput(0, bytes, 128));
  ASSERT_OK(runner->BindOutput(0, bytes + 4, 128));
  EXPECT_THAT(runner->Run().message(), HasSubstr("overlap"));
  ASSERT_OK(runner->BindOutput(0, bytes + 16, 128));
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));

  ASSERT_OK(runner->CarryOver(0, *runner, 0));
  EXPECT_TRUE(runner->storage(runner->output(0)).is_carried);
  EXPECT_NE(runner->input(0)->data.raw, bytes);
  EXPECT_THAT(runner->BindInput(0, bytes, 128).message(), HasSubstr("carried over"));
}

TEST(Buffers, OneThatIsOutgrownFailsTheRunAndNotTheBackEnd) {
  const auto runner = Runner::Open(SmallModel(), PolicyOf({kXnnpack})).value();
  Buffer in, out;
  ASSERT_OK(runner->BindInput(0, in.values, 8));
  ASSERT_OK(runner->BindOutput(0, out.values, 8));
  ASSERT_OK(runner->ResizeInput(0, {2, 2}));
  EXPECT_THAT(runner->Run().message(), HasSubstr("input 0 'input' has grown to 16 bytes"));
  ASSERT_OK(runner->BindInput(0, in.values, 16));
  EXPECT_THAT(runner->Run().message(), HasSubstr("output 0"));
  EXPECT_EQ(runner->typed_output<float>(0)[3], 4);
  EXPECT_THAT(out.values, Each(0));
  ASSERT_OK(runner->BindOutput(0, out.values, 16));
  ASSERT_OK(runner->Run());
  EXPECT_EQ(out.values[3], 4);
  EXPECT_THAT(Attempts(*runner), ElementsAre("xnnpack ok"));
}

TEST(Buffers, AnOutputOfDataDependentSizeUsesItsBufferWheneverItFits) {
  ModelWriter writer;
  const int limit = writer.Tensor({});
  const int range =
      writer.Op("RANGE", {writer.Constant<float>({}, {0}), limit, writer.Constant<float>({}, {1})});
  const auto runner =
      Runner::Open(ModelFrom(writer.EndSubgraph({limit}, {range}).Finish())).value();
  EXPECT_TRUE(runner->storage(runner->output(0)).is_dynamic);
  Buffer out;
  ASSERT_OK(runner->BindOutput(0, out.values, 4 * sizeof(float)));
  for (const int count : {3, 9, 4}) {
    *runner->typed_input<float>(0) = static_cast<float>(count);
    EXPECT_EQ(runner->Run().ok(), count <= 4);
    EXPECT_EQ(runner->typed_output<float>(0) == out.values, count <= 4);
    EXPECT_EQ(runner->typed_output<float>(0)[count - 1], count - 1);
  }
  EXPECT_EQ(out.values[4], 0);
}

}  // namespace
}  // namespace gearbox::testing
