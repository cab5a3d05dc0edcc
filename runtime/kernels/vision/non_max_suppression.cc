// NON_MAX_SUPPRESSION_V4, and V5, which adds soft suppression and an output of scores.
//
// Boxes leave a heap by falling score. Each is compared only with the boxes that were selected
// since it was last taken out. If its score is unchanged, it is selected. If soft suppression has
// lowered the score, it goes back into the heap. Scores only fall, so this selects the same boxes
// as updating every score after each selection, with much less work.

#include <algorithm>
#include <cmath>

#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/linear/scratch.h"
#include "runtime/kernels/vision/boxes.h"

namespace gearbox::kernels {
namespace {

enum Input : uint8_t { kBoxes, kScores, kMaxOutputs, kOverlapThreshold, kScoreThreshold, kSigma };

// A box is given by any two opposite corners.
Box BoxAt(const float* boxes, int64_t index) {
  const float* corners = boxes + index * 4;
  return {std::min(corners[0], corners[2]), std::min(corners[1], corners[3]),
          std::max(corners[0], corners[2]), std::max(corners[1], corners[3])};
}

// The outputs are the indices, in V5 their scores, and their count. Unused places hold zeros.
class NonMaxSuppression final : public Kernel {
  absl::Status CheckTypes(const Op& op) override {
    for (int index = 0; index < op.input_count(); ++index) {
      GEARBOX_RETURN_IF_ERROR(CheckType(absl::StrCat("input ", index), op.input(index),
                                        {index == kMaxOutputs ? kTfLiteInt32 : kTfLiteFloat32}));
    }
    for (int index = 0; index < op.output_count(); ++index) {
      const bool holds_scores = IsSoft(op) && index == 1;
      GEARBOX_RETURN_IF_ERROR(CheckType(absl::StrCat("output ", index), op.output(index),
                                        {holds_scores ? kTfLiteFloat32 : kTfLiteInt32}));
    }
    return absl::OkStatus();
  }

  absl::Status Prepare(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckRank("the tensor of scores", op.input(kScores), 1));
    const int count = op.input(kScores).dim(0);
    GEARBOX_RETURN_IF_ERROR(CheckShape("the tensor of boxes", op.input(kBoxes), {count, 4}));
    for (int index = kMaxOutputs; index < op.input_count(); ++index) {
      GEARBOX_RETURN_IF_ERROR(CheckElements("a limit or threshold", op.input(index), 1));
    }
    if (!op.CanRead({kMaxOutputs})) return op.DeferShapes();
    const int32_t limit = *op.input(kMaxOutputs).data<int32_t>();
    if (limit < 0) return Invalid("the most boxes to select is ", limit, ", which is negative");
    for (int index = 0; index < op.output_count(); ++index) {
      GEARBOX_RETURN_IF_ERROR(
          op.SetOutputShape(index, index + 1 < op.output_count() ? Shape{limit} : Shape()));
    }
    ScratchPlan scratch;
    queue_ = scratch.Add<Candidate>(count);
    compared_ = scratch.Add<int32_t>(count);
    return scratch.Request(op);
  }

  absl::Status Invoke(Op& op) override {
    if (Sigma(op) < 0) return Invalid("sigma is ", Sigma(op), ", but must not be negative");
    const float* scores = op.input(kScores).data<float>();
    const float threshold = *op.input(kScoreThreshold).data<float>();
    int32_t* compared = compared_.In(op);
    CandidateQueue queue(queue_.In(op));
    for (int32_t index = 0; index < op.input(kScores).dim(0); ++index) {
      if (scores[index] > threshold) queue.Push({scores[index], index});
      compared[index] = 0;
    }
    const int limit = op.output(0).dim(0);
    std::fill_n(op.output(0).data<int32_t>(), limit, 0);
    if (IsSoft(op)) std::fill_n(op.output(1).data<float>(), limit, 0.0F);
    int32_t count = 0;
    while (count < limit && !queue.empty()) {
      const Candidate best = queue.Pop();
      const float score = Suppress(op, best, compared[best.index], count);
      compared[best.index] = count;
      if (score == best.score) {
        op.output(0).data<int32_t>()[count] = best.index;
        if (IsSoft(op)) op.output(1).data<float>()[count] = score;
        ++count;
      } else if (score > threshold) {
        queue.Push({score, best.index});
      }
    }
    *op.output(op.output_count() - 1).data<int32_t>() = count;
    return absl::OkStatus();
  }

  // The candidate's score once it has met selected boxes [from, to); NaN if one removes it.
  static float Suppress(const Op& op, Candidate candidate, int from, int to) {
    const float* boxes = op.input(kBoxes).data<float>();
    const int32_t* selected = op.output(0).data<int32_t>();
    const float most_overlap = *op.input(kOverlapThreshold).data<float>();
    const float sigma = Sigma(op);
    const Box box = BoxAt(boxes, candidate.index);
    for (int i = to - 1; i >= from; --i) {
      const float overlap = Overlap(box, BoxAt(boxes, selected[i]));
      if (overlap >= most_overlap) return NAN;
      if (sigma > 0) candidate.score *= std::exp(-0.5F / sigma * overlap * overlap);
    }
    return candidate.score;
  }

  static bool IsSoft(const Op& op) { return op.input_count() > kSigma; }
  static float Sigma(const Op& op) { return IsSoft(op) ? *op.input(kSigma).data<float>() : 0; }

  ScratchArray<Candidate> queue_;
  ScratchArray<int32_t> compared_;  // How many selected boxes each candidate has met.
};

constexpr Signature kSuppression = Signature().Types({kTfLiteFloat32});

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(NON_MAX_SUPPRESSION_V4, kSuppression.Inputs(5).Outputs(2), NonMaxSuppression)
GEARBOX_KERNEL(NON_MAX_SUPPRESSION_V5, kSuppression.Inputs(6).Outputs(3), NonMaxSuppression)
