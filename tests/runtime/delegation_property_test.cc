// Whatever an app does with delegates, and however they fail, answers equal an undelegated run's.

#include <deque>
#include <random>

#include "configuration/delegate_registry.h"
#include "configuration/settings.h"
#include "gtest/gtest.h"
#include "tests/support/model_writer.h"
#include "tests/support/toy_delegate.h"

namespace gearbox::testing {
namespace {

using Fault = ToyDelegate::Fault;

class Scenario {
 public:
  explicit Scenario(int seed)
      : random_(seed), subject_(RandomModel()), reference_(subject_.bytes) {}

  void Step() {
    switch (Below(8)) {
      case 0:
        return ApplyToy();
      case 1:
        return ApplyXnnpack();
      case 2:
        return Resize();
      case 3:
        ASSERT_EQ(subject_->ReleaseNonPersistentMemory(), kTfLiteOk);
        must_run_ = false;
        return;
      case 4:
        if (Below(3) == 0) RemoveAll();
        return;
      case 5:
        return Allocate();
      default:
        return Invoke();
    }
  }

  int runs_compared() const { return runs_compared_; }

 private:
  int Below(size_t limit) { return static_cast<int>(random_() % limit); }

  // Sums of the input's quarters stay exact, so results can be compared for equality.
  std::string RandomModel() {
    ModelWriter writer;
    std::vector<int> tensors = {writer.Tensor({3})};
    const auto any = [&] { return tensors[Below(tensors.size())]; };
    const int nodes = 3 + Below(10);
    for (int node = 0; node < nodes; ++node) {
      const int kind = Below(4);
      const int first = any();
      if (kind < 2) toy_nodes_.push_back(node);
      tensors.push_back(kind < 2 ? writer.Op(kind == 0 ? "ADD" : "SUB", {first, any()})
                                 : writer.Op(kind == 2 ? "NEG" : "ZEROS_LIKE", {first}));
    }
    return writer.EndSubgraph({0}, {tensors.back(), any()}).Finish();
  }

  void ApplyToy() {
    std::vector<int> nodes;
    for (const int node : toy_nodes_) {
      if (Below(2) == 0) nodes.push_back(node);
    }
    const int64_t flags[] = {kStatic, kDynamic, kDynamic | kPropagated};
    ToyDelegate& delegate = toys_.emplace_back(flags[Below(3)], nodes);
    if (Below(3) == 0) delegate.fault = static_cast<Fault>(1 + Below(5));
    Apply(delegate.get());
  }

  void ApplyXnnpack() { Apply(xnnpack_.emplace_back(plugin_->Create()).get()); }

  void Apply(TfLiteDelegate* delegate) {
    const TfLiteStatus status = subject_->ModifyGraphWithDelegate(delegate);
    if (status == kTfLiteDelegateError) {
      ASSERT_FALSE(subject_->HasDelegates());
      must_run_ = true;
    } else if (status != kTfLiteOk && status != kTfLiteApplicationError) {
      ASSERT_TRUE(AnyToyHas(Fault::kKernelPrepare)) << subject_.errors.Take();
    }
  }

  bool AnyToyHas(Fault fault) const {
    for (const ToyDelegate& toy : toys_) {
      if (toy.fault == fault && toy.live_kernels > 0) return true;
    }
    return false;
  }

  void Resize() {
    std::vector<int> shape(1 + Below(3));
    for (int& dim : shape) dim = Below(10) == 0 ? 0 : 1 + Below(5);
    ASSERT_EQ(subject_->ResizeInputTensor(0, shape), kTfLiteOk);
    ASSERT_EQ(reference_->ResizeInputTensor(0, shape), kTfLiteOk);
    must_run_ = false;
  }

  void RemoveAll() {
    ASSERT_EQ(subject_->RemoveAllDelegates(), kTfLiteOk) << subject_.errors.Take();
    for (const ToyDelegate& toy : toys_) ASSERT_EQ(toy.live_kernels, 0);
    must_run_ = true;
  }

  void Allocate() {
    const TfLiteStatus status = subject_->AllocateTensors();
    must_run_ = true;
    if (status != kTfLiteError) return;
    ASSERT_TRUE(AnyToyHas(Fault::kKernelPrepare)) << subject_.errors.Take();
    RemoveAll();
  }

  void Invoke() {
    if (!must_run_ && Below(2) == 0) Allocate();
    const int seed = Below(13);
    subject_.FillInputs(seed);
    // A kernel that reads a dynamic tensor is prepared only now.
    const bool should_fall_back = AnyToyHas(Fault::kInvoke) || AnyToyHas(Fault::kKernelPrepare);
    const TfLiteStatus status = subject_->InvokeWithCPUFallback();
    if (status == kTfLiteError && !must_run_) return;
    ASSERT_EQ(status, should_fall_back ? kTfLiteDelegateError : kTfLiteOk)
        << subject_.errors.Take();
    ASSERT_EQ(reference_->AllocateTensors(), kTfLiteOk);
    ASSERT_EQ(subject_.Outputs(), reference_.Run(seed));
    ASSERT_TRUE(
        TfLiteIntArrayEqual(subject_->output_tensor(0)->dims, reference_->output_tensor(0)->dims));
    ++runs_compared_;
  }

  std::mt19937 random_;
  std::vector<int> toy_nodes_;
  std::deque<ToyDelegate> toys_;
  std::unique_ptr<tflite::delegates::DelegatePluginInterface> plugin_ =
      tflite::delegates::DelegatePluginRegistry::CreateByName("XNNPackPlugin",
                                                              Settings().tflite_settings());
  std::vector<tflite::TfLiteDelegatePtr> xnnpack_;
  Loaded subject_;
  Loaded reference_;
  // The rules promise that the subject is ready to run.
  bool must_run_ = false;
  int runs_compared_ = 0;
};

TEST(DelegationProperty, RandomSequencesEqualAnUndelegatedInterpreter) {
  constexpr int kSeeds = 1000;
  int runs_compared = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    Scenario scenario(seed);
    for (int step = 0; step < 40; ++step) {
      scenario.Step();
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
    }
    runs_compared += scenario.runs_compared();
  }
  EXPECT_GT(runs_compared, 5 * kSeeds);
}

}  // namespace
}  // namespace gearbox::testing
