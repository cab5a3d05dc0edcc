// What bound buffers, a shared service, trimming, cancelling and deciding again cost or save. Every
// runner asks for two threads. Exits with 1 if a target is missed.
//
// Usage: frame_loop MODEL...

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "acceleration/service.h"
#include "benchmarks/interleaving.h"
#include "benchmarks/measuring.h"
#include "tests/acceleration/runner_support.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {
namespace {

using Runners = std::vector<std::unique_ptr<Runner>>;

// Above this, a ratio that should be 1 or less is more than noise.
constexpr double kMostRatio = 1.03;

bool has_missed_target = false;

const char* Judge(bool is_met) {
  has_missed_target |= !is_met;
  return is_met ? "" : "  MISSED";
}

Settings Policy() {
  return PolicyOf({"{name: 'two', tflite_settings: {cpu_settings: {num_threads: 2}}}",
                   "{name: 'one', tflite_settings: {cpu_settings: {num_threads: 1}}}"},
                  "rules: [{when: [{variable: 'app.hot'}], prefer: ['one']}]");
}

Trial Timed(std::function<void()> work) {
  return [work = std::move(work)] {
    const Clock::time_point start = Clock::now();
    work();
    return SecondsSince(start) * 1e6;
  };
}

// A runner's tensors in memory of the app's, aligned no better than malloc does.
class AppBuffers {
 public:
  explicit AppBuffers(const Runner& runner) : inputs_(runner.input_names().size()) {
    for (size_t i = 0; i < inputs_ + runner.output_names().size(); ++i) {
      const TfLiteTensor& tensor = i < inputs_ ? *runner.input(i) : *runner.output(i - inputs_);
      buffers_.emplace_back(tensor.data.raw, tensor.data.raw + tensor.bytes)
          .resize(tensor.bytes + kBufferPadding);
    }
  }

  void RunBound(Runner& runner) {
    for (size_t i = 0; i < buffers_.size(); ++i) {
      std::vector<char>& buffer = buffers_[i];
      Require((i < inputs_ ? runner.BindInput(i, buffer.data(), buffer.size())
                           : runner.BindOutput(i - inputs_, buffer.data(), buffer.size()))
                  .ok());
    }
    Require(runner.Run().ok());
  }

  void RunCopied(Runner& runner) {
    for (size_t i = 0; i < inputs_; ++i) {
      std::memcpy(runner.input(i)->data.raw, buffers_[i].data(), runner.input(i)->bytes);
    }
    Require(runner.Run().ok());
    for (size_t i = inputs_; i < buffers_.size(); ++i) {
      const TfLiteTensor& output = *runner.output(i - inputs_);
      std::memcpy(buffers_[i].data(), output.data.raw, output.bytes);
    }
  }

 private:
  size_t inputs_;
  std::vector<std::vector<char>> buffers_;
};

// One runner serves all three ways, so that only the buffers differ.
void CompareBuffers(const std::string& name, Runner& runner) {
  constexpr int kRuns = 8;
  Require(runner.Run().ok());
  AppBuffers buffers[] = {AppBuffers(runner), AppBuffers(runner)};
  const auto repeat = [&runner](const std::function<void(int)>& run) -> Trial {
    return [&runner, run] {
      for (size_t i = 0; runner.input(i) != nullptr; ++i)
        Require(runner.BindInput(i, nullptr, 0).ok());
      for (size_t i = 0; runner.output(i) != nullptr; ++i)
        Require(runner.BindOutput(i, nullptr, 0).ok());
      run(0), run(1);
      return Timed([&run] {
               for (int i = 0; i < kRuns; ++i) run(i % 2);
             })() /
             kRuns;
    };
  };
  const std::vector<double> times =
      InterleavedMedians({repeat([&](int) { Require(runner.Run().ok()); }),
                          repeat([&](int turn) { buffers[turn].RunBound(runner); }),
                          repeat([&](int turn) { buffers[turn].RunCopied(runner); })},
                         41);
  std::printf("%-28s untouched %8.1f us, bound %8.1f us, copied %8.1f us%s\n", name.c_str(),
              times[0], times[1], times[2], Judge(times[1] < times[0] * kMostRatio + 2));
}

// It reads one pixel of a 1080p frame, so any copy would be all of its time.
void CompareBuffersOfALargeFrame() {
  ModelWriter writer;
  const int frame = writer.Tensor({1, 1080, 1920, 3});
  const int pixel =
      writer.Op("SLICE", {frame, writer.Ints({0, 5, 5, 0}), writer.Ints({1, 1, 1, 3})});
  const auto model = ModelFrom(writer.EndSubgraph({frame}, {pixel}).Finish());
  CompareBuffers("one pixel of 25 MB", *Runner::Open(model, Policy()).value());
}

Runners OpenAll(const std::vector<std::string>& paths, bool shares) {
  ServiceOptions options;
  options.max_threads = 2;
  const Service service(Policy(), options);
  Runners runners;
  for (const std::string& path : paths) {
    runners.push_back((shares ? service.Open(path) : Runner::Open(path, Policy())).value());
  }
  return runners;
}

void RunInTurn(const Runners& runners) {
  for (const auto& runner : runners) Require(runner->Run().ok());
}

void RunAtOnce(const Runners& runners) {
  for (const auto& runner : runners) {
    Require(runner->RunAsync([](const absl::Status& status) { Require(status.ok()); }).ok());
  }
  for (const auto& runner : runners) runner->Wait();
}

void CompareTimes(const std::vector<std::string>& paths) {
  const Runners alone = OpenAll(paths, /*shares=*/false), shared = OpenAll(paths, /*shares=*/true);
  for (const auto& [name, frame] :
       {std::pair("in turn", &RunInTurn), std::pair("at once", &RunAtOnce)}) {
    const auto frames = [frame = frame](const Runners& runners) -> Trial {
      return [&runners, frame] {
        frame(runners);
        return Timed([&] {
                 for (int i = 0; i < 5; ++i) frame(runners);
               })() /
               5;
      };
    };
    const std::vector<double> times = InterleavedMedians({frames(alone), frames(shared)}, 61);
    std::printf("all models %s: alone %.0f us, in a service %.0f us: %.2f times%s\n", name,
                times[0], times[1], times[1] / times[0], Judge(times[1] < times[0] * kMostRatio));
  }
}

struct Footprint {
  long kilobytes;
  long trimmed_kilobytes;
  long workers;
};

// In a child, so that each starts from the same heap.
Footprint MeasureFootprint(const std::vector<std::string>& paths, bool shares) {
  int ends[2];
  Require(pipe(ends) == 0);
  Footprint footprint = {};
  if (fork() == 0) {
    const long before = ProcessStatus("RssAnon:");
    const Runners runners = OpenAll(paths, shares);
    RunInTurn(runners), RunInTurn(runners);
    footprint.kilobytes = ProcessStatus("RssAnon:") - before;
    footprint.workers = ProcessStatus("Threads:") - 1;
    for (const auto& runner : runners) Require(runner->TrimMemory().ok());
    footprint.trimmed_kilobytes = ProcessStatus("RssAnon:") - before;
    _exit(write(ends[1], &footprint, sizeof footprint) > 0 ? 0 : 1);
  }
  close(ends[1]);
  Require(read(ends[0], &footprint, sizeof footprint) > 0 && wait(nullptr) > 0);
  close(ends[0]);
  return footprint;
}

void CompareFootprints(const std::vector<std::string>& paths) {
  const Footprint alone = MeasureFootprint(paths, false), shared = MeasureFootprint(paths, true);
  std::printf("private memory: alone %ld KB, in a service %ld KB%s; trimmed, %ld KB and %ld KB\n",
              alone.kilobytes, shared.kilobytes, Judge(shared.kilobytes < alone.kilobytes),
              alone.trimmed_kilobytes, shared.trimmed_kilobytes);
  std::printf("worker threads: alone %ld, in a service %ld\n", alone.workers, shared.workers);
}

void TimeInterruptions(const std::string& name, Runner& runner) {
  const Trial run = Timed([&] { Require(runner.Run().ok()); });
  const Trial warm_run = [&] { return run(), run(); };
  const Trial async = Timed([&] {
    Require(runner.RunAsync([](const absl::Status&) {}).ok());
    runner.Wait();
  });
  const Trial overrun = [&] {
    const std::chrono::microseconds third(static_cast<int>(warm_run() / 3));
    const Clock::time_point deadline = Clock::now() + third;
    runner.Run({deadline}).IgnoreError();
    return SecondsSince(deadline) * 1e6;
  };
  const auto set_hot = [&](const char* value) {
    Require(runner.UpdateAttributes({{"app.hot", value}}).ok());
  };
  const std::vector<double> times =
      InterleavedMedians({warm_run, [&] { return async(), async(); }, overrun,
                          [&] { return Require(runner.TrimMemory().ok()), run(); },
                          [&] { return Timed([&] { set_hot("1"), set_hot(""); })() / 2; }},
                         21);
  std::printf(
      "%-28s run %.0f us, async %.0f us, past a deadline %.0f us, after a trim %.0f us, deciding "
      "again %.0f us\n",
      name.c_str(), times[0], times[1], times[2], times[3], times[4]);
}

void Measure(const std::vector<std::string>& paths) {
  CompareFootprints(paths);
  CompareTimes(paths);
  CompareBuffersOfALargeFrame();
  for (const auto measure : {CompareBuffers, TimeInterruptions}) {
    for (const std::string& path : paths)
      measure(path.substr(path.size() - std::min<size_t>(path.size(), 28)),
              *Runner::Open(path, Policy()).value());
  }
}

}  // namespace
}  // namespace gearbox::testing

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fprintf(stderr, "Usage: %s MODEL...\n", argv[0]);
    return 2;
  }
  gearbox::testing::Measure({argv + 1, argv + argc});
  return gearbox::testing::has_missed_target ? 1 : 0;
}
