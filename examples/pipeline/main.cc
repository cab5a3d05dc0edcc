// A camera app's frame loop. A detector finds a face, and a second model finds its landmarks in a
// crop, while the camera fills the next frame. On the way a driver crashes in its child process,
// the screen changes, the app goes to the background, and the device gets hot.
//
// Usage: pipeline DETECTOR LANDMARKS POLICY [TRACE]

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>

#include "acceleration/isolation/isolation.h"
#include "acceleration/service.h"
#include "acceleration/validation/child.h"
#include "configuration/settings_json.h"
#include "examples/pipeline/camera.h"

namespace pipeline {
namespace {

constexpr int kFrames = 90;
constexpr int kDetectorStride = 8;
// A frame that takes longer is dropped. It is generous, for the sake of sanitisers.
constexpr std::chrono::seconds kPatience(5);

void Check(const absl::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "error: %s\n", std::string(status.message()).c_str());
  std::_Exit(1);
}

template <typename T>
T Checked(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

template <typename Map>
Point Peak(const Map& map, int channel) {
  Point best = {0, 0};
  for (int y = 0; y < Map::kSide; ++y) {
    for (int x = 0; x < Map::kSide; ++x) {
      if (map.values[y][x][channel] > map.values[best.y][best.x][channel]) best = {x, y};
    }
  }
  return best;
}

class Pipeline {
 public:
  Pipeline(const gearbox::Service& service, const char* detector, const char* landmarks)
      : landmarks_(Open(service, landmarks, "landmarks")),
        detector_(Open(service, detector, "detector")) {
    Check(detector_->BindOutput("scores", &scores_, sizeof scores_));
    Check(landmarks_->BindInput("crop", &crop_, sizeof crop_));
    Check(landmarks_->BindOutput("heat_maps", &heat_maps_, sizeof heat_maps_));
  }

  // Returns while the models are still at work on the frame.
  void Submit(int time) {
    // The last frame is in the other buffer, and the one before it is done with.
    const gearbox::SharedBuffer& buffer = frames_[time % 2];
    Frame& frame = *static_cast<Frame*>(buffer.data());
    Capture(time, frame);
    // This waits for the last frame's callback.
    Check(detector_->BindInput("frame", &frame, buffer.capacity()));
    const gearbox::RunOptions options = {std::chrono::steady_clock::now() + kPatience};
    const auto done = [this, &frame, time, options](absl::Status status) {
      if (status.ok()) status = FindLandmarks(frame, time, options);
      const bool is_dropped = absl::IsCancelled(status) || absl::IsDeadlineExceeded(status);
      if (!is_dropped) Check(status);
      ++(is_dropped ? dropped_ : finished_);
    };
    Check(detector_->RunAsync(done, options));
  }

  void Pause() {
    detector_->Cancel();
    landmarks_->Cancel();
    detector_->Wait();
  }

  // Stands for the device's sensors.
  void set_thermal_status(int status) { thermal_status_ = status; }

  // False if a landmark was missed.
  bool Finish() {
    detector_->Settle();
    landmarks_->Settle();
    std::printf("%d frames, %d dropped, %d landmarks missed\n", finished_ + dropped_, dropped_,
                missed_);
    return missed_ == 0 && finished_ > 0;
  }

 private:
  std::unique_ptr<gearbox::Runner> Open(const gearbox::Service& service, const char* path,
                                        const char* name) {
    gearbox::RunnerOptions options;
    options.model_name = name;
    options.target_run_time = std::chrono::milliseconds(10);
    options.power_state_period = std::chrono::milliseconds(5);
    options.read_power_state = [this] {
      return gearbox::DeviceFacts{{"gearbox.thermal_status", std::to_string(thermal_status_)}};
    };
    options.on_event = [name](const gearbox::Event& event) {
      if (event.kind == gearbox::Event::Kind::kSelected) {
        std::printf("%s: on %s\n", name, event.candidate.c_str());
      } else if (event.kind == gearbox::Event::Kind::kFailed) {
        std::printf("%s: %s failed: %s\n", name, event.candidate.c_str(), event.reason.c_str());
      }
    };
    return Checked(service.Open(path, options));
  }

  absl::Status FindLandmarks(const Frame& frame, int time, const gearbox::RunOptions& options) {
    const auto start = [](int window) {
      return std::clamp(window * kDetectorStride + (kFaceSide - Crop::kSide) / 2, 0,
                        Frame::kSide - Crop::kSide);
    };
    const Point window = Peak(scores_, 0);
    const Point corner = {start(window.x), start(window.y)};
    for (int y = 0; y < Crop::kSide; ++y) {
      std::memcpy(crop_.values[y], frame.values[corner.y + y][corner.x], sizeof crop_.values[y]);
    }
    if (absl::Status status = landmarks_->Run(options); !status.ok()) return status;
    for (int channel = 0; channel < 3; ++channel) {
      const Point found = Peak(heat_maps_, channel);
      const Point truth = TrueLandmarks(time)[channel];
      if (corner.x + found.x != truth.x || corner.y + found.y != truth.y) ++missed_;
    }
    return absl::OkStatus();
  }

  using Crop = Image<64, 3>;

  // An isolated back end reads these with no copy.
  const gearbox::SharedBuffer frames_[2] = {Checked(gearbox::SharedBuffer::Create(sizeof(Frame))),
                                            Checked(gearbox::SharedBuffer::Create(sizeof(Frame)))};
  Image<27, 1> scores_ = {};
  Crop crop_ = {};
  Crop heat_maps_ = {};
  std::atomic<int> thermal_status_{0};
  int finished_ = 0;
  int dropped_ = 0;
  int missed_ = 0;
  // The detector is closed first, since its callback uses all the rest.
  const std::unique_ptr<gearbox::Runner> landmarks_;
  const std::unique_ptr<gearbox::Runner> detector_;
};

bool Film(const char* detector, const char* landmarks, const char* policy, const char* trace) {
  gearbox::ServiceOptions options;
  options.max_threads = 2;
  if (trace != nullptr) options.trace = Checked(gearbox::Trace::ToFile(trace));
  const gearbox::Service service(Checked(gearbox::LoadJsonSettings(policy)), options);
  const auto pipeline = std::make_unique<Pipeline>(service, detector, landmarks);
  for (int time = 0; time < kFrames; ++time) {
    pipeline->Submit(time);
    if (time == 40) {
      std::puts("-- the preview is shown");
      Check(service.UpdateAttributes({{"app.screen", "preview"}}));
    } else if (time == 55) {
      std::puts("-- the app goes to the background");
      pipeline->Pause();
      Check(service.TrimMemory());
    } else if (time == 70) {
      std::puts("-- the device gets hot");
      pipeline->set_thermal_status(3);
    }
  }
  return pipeline->Finish();
}

}  // namespace
}  // namespace pipeline

int main(int argc, char** argv) {
  gearbox::ServeValidationIfAsked(argc, argv);
  if (argc != 4 && argc != 5) {
    std::fprintf(stderr, "Usage: %s DETECTOR LANDMARKS POLICY [TRACE]\n", argv[0]);
    return 2;
  }
  return pipeline::Film(argv[1], argv[2], argv[3], argv[4]) ? 0 : 1;
}
