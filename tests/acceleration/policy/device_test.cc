#include "acceleration/device/device.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <thread>

#include "base/file.h"
#include "base/folder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "schema/device_database_generated.h"

namespace gearbox {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

struct FakeSystem : System {
  std::string Property(const char* name) const override { return Text(name); }
  std::string Text(const char* path) const override {
    const auto found = values.find(path);
    return found == values.end() ? "" : found->second;
  }

  std::map<std::string, std::string> values;
};

class DeviceTest : public ::testing::Test {
 protected:
  DeviceTest() {
    EXPECT_NE(mkdtemp(folder_.data()), nullptr);
    options_.registry = &registry_;
    options_.system = &system_;
    options_.state_dir = folder_;
    registry_.RegisterDriver("NpuPlugin",
                             {[this](const auto&, const auto&) { return stamp_; }, "npu.",
                              [this]() -> absl::StatusOr<DeviceFacts> {
                                ++probes_;
                                in_probe_();
                                if (!failure_.ok()) return failure_;
                                return DeviceFacts{{"npu.name", "Big-One"}};
                              }});
  }

  std::unique_ptr<Device> Open() { return Device::Open(options_).value(); }
  std::optional<std::string> Ask() { return Open()->Get("npu.name"); }

  pid_t StartAsking(std::function<void()> in_probe) {
    const pid_t child = fork();
    if (child != 0) return child;
    in_probe_ = std::move(in_probe);
    Ask();
    _exit(0);
  }

  void DieInTheProbe() {
    int status = 0;
    waitpid(StartAsking([] { std::abort(); }), &status, 0);
    ASSERT_TRUE(WIFSIGNALED(status));
  }

  void UseDatabase(absl::string_view bytes) {
    options_.compatibility_db = folder_ + "/db";
    // Truncating a file, or replacing it atomically, waits for the disk.
    std::remove(options_.compatibility_db.c_str());
    FILE* file = std::fopen(options_.compatibility_db.c_str(), "wb");
    std::fwrite(bytes.data(), 1, bytes.size(), file);
    std::fclose(file);
  }

  std::string folder_ = ::testing::TempDir() + "/device-XXXXXX";
  FakeSystem system_;
  PluginRegistry registry_;
  Device::Options options_;
  std::string stamp_ = "1";
  int probes_ = 0;
  absl::Status failure_;
  std::function<void()> in_probe_ = [] {};
};

TEST_F(DeviceTest, ReadsAndroidsPropertiesAndLetsTheAppOverrideThem) {
  system_.values = {{"ro.build.version.sdk", "29"},
                    {"ro.product.model", "SM-A205S"},
                    {"ro.product.manufacturer", "Samsung"},
                    {"ro.board.platform", "universal7885"},
                    {"ro.hardware", "ranchu"}};
  options_.facts = {{"tflite.manufacturer", "Some One"}};
  const auto device = Open();
  EXPECT_EQ(device->Get("gearbox.os"), "android");
  EXPECT_EQ(device->Get("gearbox.emulator"), "true");
  EXPECT_EQ(device->Get("tflite.android_sdk_version"), "29");
  EXPECT_EQ(device->Get("tflite.device_model"), "sm_a205s");
  EXPECT_EQ(device->Get("tflite.soc_model"), "universal7885");
  EXPECT_EQ(device->Get("tflite.manufacturer"), "some_one");
  EXPECT_EQ(device->Get("tflite.device_name"), std::nullopt);
  EXPECT_EQ(probes_, 0);
}

TEST_F(DeviceTest, ReadsLinuxsFiles) {
  system_.values = {{"/etc/os-release", "VERSION_ID=\"22.04\"\nID_LIKE=debian\nID=ubuntu\n"},
                    {"/proc/device-tree/model", std::string("Board 4 Model B\0", 16)}};
  const auto device = Open();
  EXPECT_EQ(device->Get("gearbox.os_name"), "ubuntu");
  EXPECT_EQ(device->Get("gearbox.os_version"), "22.04");
  EXPECT_EQ(device->Get("tflite.device_model"), "board_4_model_b");
  EXPECT_EQ(device->Get("tflite.android_sdk_version"), std::nullopt);
}

TEST_F(DeviceTest, RemembersAnAnswerUntilTheDriverOrTheSystemChanges) {
  EXPECT_EQ(Ask(), "big_one");
  EXPECT_EQ(Ask(), "big_one");
  EXPECT_EQ(probes_, 1);
  stamp_ = "2";
  Ask();
  EXPECT_EQ(probes_, 2);
  system_.values["ro.build.fingerprint"] = "upgraded";
  Ask();
  Ask();
  EXPECT_EQ(probes_, 3);
}

TEST_F(DeviceTest, RemembersAFailureWithItsReason) {
  failure_ = absl::UnavailableError("no library");
  Ask();
  const auto device = Open();
  EXPECT_EQ(device->Get("npu.name"), std::nullopt);
  EXPECT_THAT(device->notes(), ElementsAre("NpuPlugin: no library"));
  EXPECT_EQ(probes_, 1);
}

TEST_F(DeviceTest, OneDeathIsForgiven) {
  DieInTheProbe();
  EXPECT_EQ(Ask(), "big_one");
}

TEST_F(DeviceTest, TwoDeathsEndProbingUntilTheDriverChanges) {
  DieInTheProbe();
  DieInTheProbe();
  const auto device = Open();
  EXPECT_EQ(device->Get("npu.name"), std::nullopt);
  EXPECT_THAT(device->notes(), ElementsAre(HasSubstr("2 processes died")));
  EXPECT_EQ(probes_, 0);
  stamp_ = "2";
  EXPECT_EQ(Ask(), "big_one");
}

TEST_F(DeviceTest, KillsInTheProbeDoNotCount) {
  for (int kill = 0; kill < 4; ++kill) waitpid(StartAsking([] { raise(SIGKILL); }), nullptr, 0);
  EXPECT_EQ(Ask(), "big_one");
}

TEST_F(DeviceTest, ALiveProcessInTheProbeIsNoDeath) {
  DieInTheProbe();
  const pid_t child = StartAsking([] { raise(SIGSTOP); });
  waitpid(child, nullptr, WUNTRACED);
  EXPECT_EQ(Ask(), "big_one");
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

TEST_F(DeviceTest, ADamagedOrUnusableStateFolderOnlyCostsAProbe) {
  Ask();
  for (const std::string& name : ListFolder(folder_ + "/probes")) {
    ASSERT_TRUE(WriteFileAtomically(folder_ + "/probes/" + name, "PROB, but damaged").ok());
  }
  EXPECT_EQ(Ask(), "big_one");
  options_.state_dir = "/dev/null/state";
  EXPECT_EQ(Ask(), "big_one");
  EXPECT_EQ(probes_, 3);
}

TEST_F(DeviceTest, ThreadsShareOneProbe) {
  options_.state_dir = "";
  const auto device = Open();
  std::thread other([&] { EXPECT_EQ(device->Get("npu.name"), "big_one"); });
  EXPECT_EQ(device->Get("npu.name"), "big_one");
  other.join();
  EXPECT_EQ(probes_, 1);
}

TEST_F(DeviceTest, TheDatabaseProbesOnlyForTheTreesThatMatter) {
  UseDatabase(R"({root: [
      {variable: "a", items: [{value: "1", derived_properties: [{variable: "b", value: "2"}]}]},
      {variable: "npu.name", items: [{value: "big_one", children: [{variable: "b", items: [
          {value: "2", derived_properties: [{variable: "c", value: "3"}]}]}]}]}]})");
  options_.facts = {{"a", "1"}};
  const auto device = Open();
  EXPECT_EQ(device->Get("b"), "2");
  EXPECT_EQ(device->Get("tflite.gpu.status"), "UNKNOWN");
  EXPECT_EQ(probes_, 0);
  EXPECT_EQ(device->Get("c"), "3");
}

// Each level has an edge for each value, and all of them lead to the same node below.
std::string BinaryDatabase(const std::vector<const char*>& values, int levels) {
  flatbuffers::FlatBufferBuilder builder;
  const std::vector properties = {schema::CreateDerivedPropertyDirect(builder, "found", "yes")};
  std::vector<flatbuffers::Offset<schema::DeviceDecisionTreeNode>> below;
  for (int level = 0; level < levels; ++level) {
    std::vector<flatbuffers::Offset<schema::DeviceDecisionTreeEdge>> edges;
    edges.reserve(values.size());
    for (const char* value : values) {
      edges.push_back(
          schema::CreateDeviceDecisionTreeEdgeDirect(builder, value, &below, &properties));
    }
    below = {
        schema::CreateDeviceDecisionTreeNodeDirect(builder, "a", schema::Comparison_EQUAL, &edges)};
  }
  builder.Finish(schema::CreateDeviceDatabaseDirect(builder, &below));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

TEST_F(DeviceTest, RefusesABinaryDatabaseThatWouldMisleadOrHang) {
  const auto error = [&](const std::string& bytes) {
    UseDatabase(bytes);
    return std::string(Device::Open(options_).status().message());
  };
  EXPECT_EQ(error(BinaryDatabase({"1"}, 24)), "");
  EXPECT_THAT(error(BinaryDatabase({"1"}, 25)), HasSubstr("24 levels"));
  EXPECT_THAT(error(BinaryDatabase({"1", "2", "3", "4"}, 20)), HasSubstr("500000 entries"));
  EXPECT_THAT(error(BinaryDatabase({"2", "1"}, 1)),
              HasSubstr("root[0].items[1].value: is out of order"));
}

TEST_F(DeviceTest, ADamagedBinaryDatabaseIsRefusedOrWalkedSafely) {
  const std::string whole = BinaryDatabase({"1", "2", "3"}, 3);
  options_.gather = false;
  options_.facts = {{"a", "2"}};
  UseDatabase(whole);
  ASSERT_EQ(Open()->Get("found"), "yes");
  std::mt19937 random(1);
  int refused = 0;
  for (size_t i = 0; i < 4 * whole.size(); ++i) {
    std::string bytes = whole;
    bytes[i / 4] = static_cast<char>(i % 4 == 0 ? 0 : random());
    UseDatabase(bytes);
    const auto device = Device::Open(options_);
    if (device.ok()) {
      EXPECT_EQ((*device)->All().count("tflite.gpu.status"), 1U);
    } else {
      EXPECT_THAT(device.status().message(), HasSubstr(options_.compatibility_db));
      ++refused;
    }
  }
  EXPECT_GT(refused, whole.size());
}

}  // namespace
}  // namespace gearbox
