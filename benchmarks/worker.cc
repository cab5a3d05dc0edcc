// Gearbox's side of compare_litert.py, through any of its own interfaces:
//
//   worker [--interface=NAME] [--first=DIMS]... [--marked]
//          SETTINGS STATE_DIR MODEL THREADS PRIMER [DIMS FILE]...
//
// Each FILE holds an input's bytes. STATE_DIR may be empty, and so may PRIMER, a model that is run
// beforehand. With a --first for each input, the model runs at those shapes and is then resized.
// With --marked it only runs twice, and marks the second run for estimate/count_blocks.c.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "acceleration/runner.h"
#include "acceleration/validation/child.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "benchmarks/measuring.h"
#include "bindings/c/gearbox.h"
#include "configuration/settings_file.h"
#include "runtime/interpreter_builder.h"
#include "runtime/kernels/register.h"

namespace gearbox {
namespace {

using Shapes = std::vector<std::vector<int>>;

struct Job {
  std::string interface_name = "runner";
  std::string settings, state_dir, model, primer;
  int threads = 1;
  bool is_marked = false;
  Shapes first_shapes, shapes;
  std::vector<std::string> inputs;
};

// One model behind one interface.
class Session {
 public:
  virtual ~Session() = default;

  // Reads the settings, which is no part of the start-up.
  virtual absl::Status Configure(const Job& job) = 0;
  virtual absl::Status Open(const std::string& model, const Shapes& shapes) = 0;
  virtual absl::Status Resize(const Shapes& shapes) = 0;
  // Empty if there is no such input.
  virtual absl::Span<char> Input(size_t position) = 0;
  virtual absl::Status Run() = 0;
  virtual void Settle() {}
};

absl::Span<char> BytesOf(TfLiteTensor* tensor) {
  return tensor == nullptr ? absl::Span<char>() : absl::Span<char>(tensor->data.raw, tensor->bytes);
}

class RunnerSession final : public Session {
 public:
  absl::Status Configure(const Job& job) override {
    GEARBOX_ASSIGN_OR_RETURN(settings_, LoadSettings(job.settings));
    options_.state_dir = job.state_dir;
    options_.num_threads = job.threads;
    return absl::OkStatus();
  }

  absl::Status Open(const std::string& model, const Shapes& shapes) override {
    for (size_t at = 0; at < shapes.size(); ++at) options_.input_shapes[at] = shapes[at];
    GEARBOX_ASSIGN_OR_RETURN(runner_, Runner::Open(model, settings_, std::move(options_)));
    return absl::OkStatus();
  }

  absl::Status Resize(const Shapes& shapes) override {
    for (size_t at = 0; at < shapes.size(); ++at) {
      GEARBOX_RETURN_IF_ERROR(runner_->ResizeInput(at, shapes[at]));
    }
    return absl::OkStatus();
  }

  absl::Span<char> Input(size_t position) override { return BytesOf(runner_->input(position)); }
  absl::Status Run() override { return runner_->Run(); }
  void Settle() override { runner_->Settle(); }

 private:
  Settings settings_;
  RunnerOptions options_;
  std::unique_ptr<Runner> runner_;
};

class CApiSession final : public Session {
 public:
  ~CApiSession() override {
    GearboxRunnerDelete(runner_);
    GearboxModelDelete(model_);
    GearboxOptionsDelete(options_);
    GearboxSettingsDelete(settings_);
  }

  absl::Status Configure(const Job& job) override {
    if (!job.state_dir.empty()) GEARBOX_RETURN_IF_ERROR(Set("state_dir", job.state_dir));
    GEARBOX_RETURN_IF_ERROR(Set("threads", std::to_string(job.threads)));
    return Check(GearboxSettingsFromFile(job.settings.c_str(), nullptr, &settings_));
  }

  absl::Status Open(const std::string& model, const Shapes& shapes) override {
    for (size_t at = 0; at < shapes.size(); ++at) {
      GEARBOX_RETURN_IF_ERROR(
          Check(GearboxOptionsSetInputShape(options_, at, shapes[at].data(), shapes[at].size())));
    }
    GEARBOX_RETURN_IF_ERROR(Check(GearboxModelFromFile(model.c_str(), &model_)));
    return Check(GearboxRunnerOpen(model_, settings_, options_, &runner_));
  }

  absl::Status Resize(const Shapes& shapes) override {
    for (size_t at = 0; at < shapes.size(); ++at) {
      GEARBOX_RETURN_IF_ERROR(Check(GearboxTensorResize(GearboxRunnerInput(runner_, at),
                                                        shapes[at].data(), shapes[at].size())));
    }
    return absl::OkStatus();
  }

  absl::Span<char> Input(size_t position) override {
    GearboxTensor* tensor = GearboxRunnerInput(runner_, position);
    return {static_cast<char*>(GearboxTensorData(tensor)), GearboxTensorByteSize(tensor)};
  }

  absl::Status Run() override { return Check(GearboxRunnerRun(runner_)); }
  void Settle() override { GearboxErrorDelete(GearboxRunnerSettle(runner_)); }

 private:
  static absl::Status Check(GearboxError* error) {
    if (error == nullptr) return absl::OkStatus();
    absl::Status status = Invalid(GearboxErrorMessage(error));
    GearboxErrorDelete(error);
    return status;
  }

  absl::Status Set(const char* key, const std::string& value) {
    return Check(GearboxOptionsSet(options_, key, value.c_str()));
  }

  GearboxSettings* settings_ = nullptr;
  GearboxOptions* options_ = GearboxOptionsCreate();
  GearboxModel* model_ = nullptr;
  GearboxRunner* runner_ = nullptr;
};

// With its default delegate. It has neither settings nor a state folder.
class InterpreterSession final : public Session {
 public:
  absl::Status Configure(const Job& job) override {
    threads_ = job.threads;
    return absl::OkStatus();
  }

  absl::Status Open(const std::string& model, const Shapes& shapes) override {
    model_ = tflite::FlatBufferModel::BuildFromFile(model.c_str());
    if (model_ == nullptr) return Invalid("the interpreter cannot read ", model);
    const tflite::ops::builtin::BuiltinOpResolver resolver;
    GEARBOX_RETURN_IF_ERROR(
        Check(tflite::InterpreterBuilder(*model_, resolver)(&interpreter_, threads_), "be built"));
    return Resize(shapes);
  }

  absl::Status Resize(const Shapes& shapes) override {
    const std::vector<int>& inputs = interpreter_->inputs();
    for (size_t at = 0; at < std::min(shapes.size(), inputs.size()); ++at) {
      GEARBOX_RETURN_IF_ERROR(
          Check(interpreter_->ResizeInputTensor(inputs[at], shapes[at]), "resize"));
    }
    return Check(interpreter_->AllocateTensors(), "allocate");
  }

  absl::Span<char> Input(size_t position) override {
    return BytesOf(interpreter_->input_tensor(position));
  }

  absl::Status Run() override { return Check(interpreter_->Invoke(), "run"); }

 private:
  static absl::Status Check(TfLiteStatus status, const char* step) {
    return status == kTfLiteOk ? absl::OkStatus() : Invalid("the interpreter cannot ", step);
  }

  int threads_ = 1;
  std::unique_ptr<tflite::FlatBufferModel> model_;
  std::unique_ptr<tflite::Interpreter> interpreter_;
};

absl::StatusOr<std::unique_ptr<Session>> NewSession(const Job& job) {
  std::unique_ptr<Session> session;
  if (job.interface_name == "runner") session = std::make_unique<RunnerSession>();
  if (job.interface_name == "c-api") session = std::make_unique<CApiSession>();
  if (job.interface_name == "interpreter") session = std::make_unique<InterpreterSession>();
  if (session == nullptr) return Invalid("there is no interface ", job.interface_name);
  GEARBOX_RETURN_IF_ERROR(session->Configure(job));
  return session;
}

absl::StatusOr<std::vector<int>> ParseShape(absl::string_view text) {
  std::vector<int> dims;
  for (const absl::string_view dim : absl::StrSplit(text, ',', absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(dim, &dims.emplace_back())) return Invalid("bad shape ", text);
  }
  return dims;
}

absl::StatusOr<Job> ReadJob(absl::Span<char* const> words) {
  Job job;
  for (; !words.empty(); words.remove_prefix(1)) {
    absl::string_view word = words.front();
    if (absl::ConsumePrefix(&word, "--interface=")) {
      job.interface_name = std::string(word);
    } else if (absl::ConsumePrefix(&word, "--first=")) {
      GEARBOX_ASSIGN_OR_RETURN(job.first_shapes.emplace_back(), ParseShape(word));
    } else if (word == "--marked") {
      job.is_marked = true;
    } else {
      break;
    }
  }
  if (words.size() < 5 || words.size() % 2 == 0 || !absl::SimpleAtoi(words[3], &job.threads)) {
    return Invalid("run compare_litert.py instead");
  }
  job.settings = words[0];
  job.state_dir = words[1];
  job.model = words[2];
  job.primer = words[4];
  for (size_t at = 5; at < words.size(); at += 2) {
    GEARBOX_ASSIGN_OR_RETURN(job.shapes.emplace_back(), ParseShape(words[at]));
    GEARBOX_ASSIGN_OR_RETURN(job.inputs.emplace_back(), ReadFile(words[at + 1], size_t{1} << 30));
  }
  return job;
}

absl::Status OpenAndRunOnZeros(Session& session, const std::string& model, const Shapes& shapes) {
  GEARBOX_RETURN_IF_ERROR(session.Open(model, shapes));
  for (size_t position = 0; position < shapes.size(); ++position) {
    const absl::Span<char> bytes = session.Input(position);
    std::fill(bytes.begin(), bytes.end(), 0);
  }
  return session.Run();
}

// Returns the time of the invocation alone.
absl::StatusOr<double> Run(Session& session, const std::vector<std::string>& inputs,
                           bool is_marked = false) {
  for (size_t position = 0; position < inputs.size(); ++position) {
    const absl::Span<char> bytes = session.Input(position);
    if (bytes.size() != inputs[position].size()) {
      return Invalid("input ", position, " does not fit the model");
    }
    std::copy(inputs[position].begin(), inputs[position].end(), bytes.begin());
  }
  const auto start = Clock::now();
  if (is_marked) getppid();
  GEARBOX_RETURN_IF_ERROR(session.Run());
  if (is_marked) getppid();
  return SecondsSince(start);
}

absl::Status Work(absl::Span<char* const> words) {
  GEARBOX_ASSIGN_OR_RETURN(const Job job, ReadJob(words));
  if (!job.primer.empty()) {
    GEARBOX_ASSIGN_OR_RETURN(const auto primer, NewSession(job));
    GEARBOX_RETURN_IF_ERROR(OpenAndRunOnZeros(*primer, job.primer, {}));
  }
  GEARBOX_ASSIGN_OR_RETURN(const auto session, NewSession(job));
  const Launch launch;
  if (job.first_shapes.empty()) {
    GEARBOX_RETURN_IF_ERROR(session->Open(job.model, job.shapes));
  } else {
    GEARBOX_RETURN_IF_ERROR(OpenAndRunOnZeros(*session, job.model, job.first_shapes));
    GEARBOX_RETURN_IF_ERROR(session->Resize(job.shapes));
  }
  if (job.is_marked) {
    GEARBOX_RETURN_IF_ERROR(Run(*session, job.inputs).status());
    return Run(*session, job.inputs, /*is_marked=*/true).status();
  }
  return launch.Serve([&] { return Run(*session, job.inputs); }, [&] { session->Settle(); });
}

}  // namespace
}  // namespace gearbox

int main(int argc, char** argv) {
  gearbox::ServeValidationIfAsked(argc, argv);
  const absl::Status status = gearbox::Work({argv + 1, static_cast<size_t>(argc - 1)});
  if (!status.ok()) std::fprintf(stderr, "%s\n", std::string(status.message()).c_str());
  return status.ok() ? 0 : 1;
}
