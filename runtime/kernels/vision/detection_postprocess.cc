// TFLite_Detection_PostProcess: turns an SSD's box offsets and class scores into detections.
//
// Suppression is greedy: it takes anchors by falling score, and keeps each whose box does not
// overlap a kept one too much. The fast form does that once, on each anchor's best score. The
// regular form does it for each class, and merges the results by score. A model has thousands of
// anchors and wants few detections, so the anchors go into a heap and are not sorted.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/framework/option_map.h"
#include "runtime/kernels/linear/scratch.h"
#include "runtime/kernels/linear/simd.h"
#include "runtime/kernels/vision/boxes.h"
#include "runtime/kernels/vision/reals.h"

namespace gearbox::kernels {
namespace {

enum Input : uint8_t { kOffsets, kScores, kAnchors };
enum Output : uint8_t { kOutBoxes, kOutClasses, kOutScores, kOutCount };

constexpr TypeSet kInputTypes = {kTfLiteFloat32, kTfLiteUInt8, kTfLiteInt8};

struct Options {
  int max_detections;
  int max_classes_per_detection;
  int detections_per_class;
  int num_classes;
  bool use_regular_nms;
  float nms_score_threshold;
  float nms_iou_threshold;
  std::array<float, 4> scales;  // Of y, x, height and width.
};

absl::StatusOr<Options> ParseOptions(absl::Span<const uint8_t> bytes) {
  OptionMap reader(bytes);
  const auto real = [&](const char* key) { return static_cast<float>(reader.Number(key)); };
  const bool regular = reader.Number("use_regular_nms") != 0;
  const Options options = {reader.Count("max_detections", 0),
                           reader.Count("max_classes_per_detection", 1),
                           regular ? reader.Count("detections_per_class", 1, 100) : 0,
                           reader.Count("num_classes", 1),
                           regular,
                           real("nms_score_threshold"),
                           real("nms_iou_threshold"),
                           {real("y_scale"), real("x_scale"), real("h_scale"), real("w_scale")}};
  GEARBOX_RETURN_IF_ERROR(reader.status());
  if (options.nms_iou_threshold > 0 && options.nms_iou_threshold <= 1) return options;
  return Invalid("option nms_iou_threshold is ", options.nms_iou_threshold,
                 ", but must be above 0 and at most 1");
}

// The largest of the last `classes` stored values in each row; a NaN is passed over.
template <typename T>
GEARBOX_INLINE void FindBestScores(TensorView scores, int64_t classes, float* best) {
  const int64_t stride = scores.dim(2);
  const bool quantized = std::is_integral_v<T>;
  const float scale = quantized ? scores.scale() : 1;
  const int32_t zero_point = quantized ? scores.zero_point() : 0;
  for (int64_t anchor = 0; anchor < scores.dim(1); ++anchor) {
    const T* row = scores.data<T>() + (anchor + 1) * stride - classes;
    Lanes<T> lanes = Lanes<T>{} + std::numeric_limits<T>::lowest();
    int64_t i = 0;
    for (; i + kLanes <= classes; i += kLanes)
      lanes = Load(row + i) > lanes ? Load(row + i) : lanes;
    T largest = lanes[0];
    for (int lane = 1; lane < kLanes; ++lane) largest = std::max(largest, T{lanes[lane]});
    for (; i < classes; ++i) largest = std::max(largest, row[i]);
    best[anchor] = static_cast<float>(largest - zero_point) * scale;
  }
}

struct Detection {
  Box box;
  float score;
  int32_t anchor;
  int32_t label;
};

// Scores are [1, anchors, classes], perhaps with a background class first. Boxes are decoded only
// when suppression reaches them. Unused places in the outputs hold zeros.
class DetectionPostProcess final : public Kernel {
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_ASSIGN_OR_RETURN(options_, ParseOptions(op.custom_options()));
    for (int index = 0; index < op.input_count(); ++index) {
      GEARBOX_RETURN_IF_ERROR(
          CheckReals(absl::StrCat("input ", index), op.input(index), kInputTypes));
    }
    for (int index = 0; index < op.output_count(); ++index) {
      GEARBOX_RETURN_IF_ERROR(
          CheckType(absl::StrCat("output ", index), op.output(index), {kTfLiteFloat32}));
    }
    return absl::OkStatus();
  }

  absl::Status Prepare(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckInputShapes(op));
    const int64_t places = int64_t{options_.max_detections} * options_.max_classes_per_detection;
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(kOutBoxes, {1, places, 4}));
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(kOutClasses, {1, places}));
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(kOutScores, {1, places}));
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(kOutCount, {1}));
    const TensorView scores = op.input(kScores);
    ScratchPlan scratch;
    reals_ = scratch.Add<float>(options_.use_regular_nms ? scores.elements()
                                                         : std::max(scores.dim(1), scores.dim(2)));
    queue_ = scratch.Add<Candidate>(std::max(scores.dim(1), scores.dim(2)));
    detections_ = scratch.Add<Detection>(4, options_.max_detections);
    return scratch.Request(op);
  }

  absl::Status CheckInputShapes(const Op& op) const {
    const TensorView offsets = op.input(kOffsets);
    const TensorView scores = op.input(kScores);
    GEARBOX_RETURN_IF_ERROR(CheckRank("the tensor of box offsets", offsets, 3));
    GEARBOX_RETURN_IF_ERROR(CheckRank("the tensor of scores", scores, 3));
    const int anchors = offsets.dim(1);
    const int64_t classes = options_.num_classes;
    GEARBOX_RETURN_IF_ERROR(CheckShape("the tensor of box offsets", offsets,
                                       {1, anchors, std::max(offsets.dim(2), 4)}));
    GEARBOX_RETURN_IF_ERROR(
        CheckShape("the tensor of scores", scores,
                   {1, anchors, std::clamp<int64_t>(scores.dim(2), classes, classes + 1)}));
    return CheckShape("the tensor of anchors", op.input(kAnchors), {anchors, 4});
  }

  absl::Status Invoke(Op& op) override {
    for (int index = 0; index < op.output_count(); ++index) {
      std::fill_n(op.output(index).data<float>(), op.output(index).elements(), 0.0F);
    }
    if (op.input(kScores).elements() == 0) return absl::OkStatus();
    const int64_t count = options_.use_regular_nms ? SuppressByClass(op) : SuppressByBestScore(op);
    *op.output(kOutCount).data<float>() = static_cast<float>(count);
    return absl::OkStatus();
  }

  int64_t SuppressByBestScore(const Op& op) const {
    const TensorView scores = op.input(kScores);
    const int classes = options_.num_classes;
    float* reals = reals_.In(op);
    if (scores.type() == kTfLiteFloat32) {
      FindBestScores<float>(scores, classes, reals);
    } else if (scores.type() == kTfLiteUInt8) {
      FindBestScores<uint8_t>(scores, classes, reals);
    } else {
      FindBestScores<int8_t>(scores, classes, reals);
    }
    Detection* detections = detections_.In(op);
    const int64_t count = Suppress(op, reals, 1, options_.max_detections, detections);
    for (int64_t i = 0; i < count; ++i) {
      ReadReals(scores, (detections[i].anchor + int64_t{1}) * scores.dim(2) - classes, classes,
                reals);
      CandidateQueue labels(queue_.In(op));
      for (int32_t label = 0; label < classes; ++label) {
        if (!std::isnan(reals[label])) labels.Push({reals[label], label});
      }
      for (int rank = 0; rank < options_.max_classes_per_detection && !labels.empty(); ++rank) {
        const Candidate label = labels.Pop();
        Write(op, i * options_.max_classes_per_detection + rank,
              {detections[i].box, label.score, detections[i].anchor, label.index});
      }
    }
    return count;
  }

  int64_t SuppressByClass(const Op& op) const {
    const TensorView scores = op.input(kScores);
    ReadReals(scores, 0, scores.elements(), reals_.In(op));
    const float* first_class = reals_.In(op) + (scores.dim(2) - options_.num_classes);
    const int64_t most = options_.max_detections;
    Detection* best = detections_.In(op);
    Detection* found = best + most;
    Detection* merged = found + most;
    int64_t count = 0;
    for (int32_t label = 0; label < options_.num_classes; ++label) {
      const int64_t more = Suppress(op, first_class + label, scores.dim(2),
                                    std::min<int64_t>(options_.detections_per_class, most), found);
      for (int64_t i = 0; i < more; ++i) found[i].label = label;
      std::merge(best, best + count, found, found + more, merged,
                 [](const Detection& a, const Detection& b) { return a.score > b.score; });
      count = std::min(count + more, most);
      std::copy_n(merged, count, best);
    }
    for (int64_t i = 0; i < count; ++i) Write(op, i, best[i]);
    return count;
  }

  // Selects up to `most` anchors, whose scores are `stride` apart, and returns how many.
  int64_t Suppress(const Op& op, const float* scores, int64_t stride, int64_t most,
                   Detection* selected) const {
    CandidateQueue queue(queue_.In(op));
    const int anchors = op.input(kAnchors).dim(0);
    for (int32_t anchor = 0; anchor < anchors; ++anchor) {
      const float score = scores[anchor * stride];
      if (score >= options_.nms_score_threshold) queue.Push({score, anchor});
    }
    int64_t count = 0;
    while (count < most && !queue.empty()) {
      const Candidate best = queue.Pop();
      const Box box = Decode(op, best.index);
      const bool hidden = std::any_of(selected, selected + count, [&](const Detection& other) {
        return Overlap(other.box, box) > options_.nms_iou_threshold;
      });
      if (!hidden) selected[count++] = {box, best.score, best.index, 0};
    }
    return count;
  }

  // Offsets and anchors are both the y and x of a centre, then a height and a width.
  Box Decode(const Op& op, int64_t index) const {
    std::array<float, 4> offset = {};
    std::array<float, 4> anchor = {};
    ReadReals(op.input(kOffsets), index * op.input(kOffsets).dim(2), 4, offset.data());
    ReadReals(op.input(kAnchors), index * 4, 4, anchor.data());
    const auto scaled = [&](int i) { return double{offset[i]} / options_.scales[i]; };
    const auto y = static_cast<float>(scaled(0) * anchor[2] + anchor[0]);
    const auto x = static_cast<float>(scaled(1) * anchor[3] + anchor[1]);
    const auto half_height = static_cast<float>(std::exp(scaled(2)) * anchor[2] / 2);
    const auto half_width = static_cast<float>(std::exp(scaled(3)) * anchor[3] / 2);
    return {y - half_height, x - half_width, y + half_height, x + half_width};
  }

  static void Write(const Op& op, int64_t place, const Detection& detection) {
    op.output(kOutBoxes).data<Box>()[place] = detection.box;
    op.output(kOutClasses).data<float>()[place] = static_cast<float>(detection.label);
    op.output(kOutScores).data<float>()[place] = detection.score;
  }

  Options options_ = {};
  ScratchArray<float> reals_;
  ScratchArray<Candidate> queue_;
  ScratchArray<Detection> detections_;
};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_CUSTOM_KERNEL(DETECTION_POSTPROCESS, Signature().Inputs(3).Outputs(4).Types(kInputTypes),
                      DetectionPostProcess)
