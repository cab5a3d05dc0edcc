// An app on a pretended phone. None of this shows how a real one behaves.

#include <android/asset_manager.h>
#include <android/log.h>
#include <sys/wait.h>
#include <unistd.h>

#include "acceleration/device/system.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/process.h"
#include "base/shared_library.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/acceleration/runner_support.h"
#include "tests/mobile/fake_android.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using tflite::FlatBufferModel;

constexpr char kChild[] = "libvalidation_child.so";

// As docs/mobile.md shows it.
std::shared_ptr<const tflite::FlatBufferModel> LoadAsset(AAssetManager* assets, const char* name) {
  AAsset* asset = AAssetManager_open(assets, name, AASSET_MODE_RANDOM);
  if (asset == nullptr) return nullptr;
  off64_t offset = 0;
  off64_t length = 0;
  const int descriptor = AAsset_openFileDescriptor64(asset, &offset, &length);
  AAsset_close(asset);
  auto model = tflite::FlatBufferModel::BuildFromFileDescriptor(descriptor, offset, length);
  close(descriptor);
  return model;  // For Runner::Open.
}

class AndroidTest : public ::testing::Test {
 protected:
  AndroidTest() {
    Phone() = {};
    mkdtemp(folder_.data());
    unsetenv("LD_LIBRARY_PATH");
    options_.validation.child_program = kChild;
  }

  // Puts the child and a vendor's libraries in `folder`, and tells the app that they are in
  // `seen_as`.
  void Install(const std::string& folder, const std::string& seen_as) {
    ASSERT_TRUE(MakeFolder(folder_ + folder).ok());
    const auto link = [&](const std::string& name, const std::string& installed) {
      char built[PATH_MAX];
      ASSERT_NE(realpath(("tests/mobile/" + name).c_str(), built), nullptr);
      ASSERT_EQ(symlink(built, (folder_ + folder + installed).c_str()), 0);
    };
    link(kChild, kChild);
    // Under other names than they have beside the child's real file.
    link("libvendor_delegate.so", "libdelegate.so");
    link("libvendor_driver.so", "libdriver.so");
    Phone().app_library = folder_ + seen_as + "libapp.so";
  }

  std::shared_ptr<const FlatBufferModel> Asset(const std::string& apk, size_t offset, size_t size) {
    const std::string path = folder_ + "/assets.apk";
    if (ReadFile(path, apk.size()).value_or("") != apk) {
      EXPECT_TRUE(WriteFileAtomically(path, apk).ok());
    }
    Phone().assets["model.tflite"] = {path, offset, size};
    return LoadAsset(nullptr, "model.tflite");
  }

  std::unique_ptr<Runner> Open(const std::string& fault,
                               std::shared_ptr<const FlatBufferModel> model = SmallModel()) {
    const Settings policy = PolicyOf({Faulty("driver", fault), kXnnpack}, "validation: {}");
    return Runner::Open(std::move(model), policy, options_).value();
  }

  void ExpectSurvivesACrash() {
    const auto runner = Open("fault:crash");
    const Verdict verdict = runner->record().verdicts.at(0);
    EXPECT_EQ(verdict.outcome, Outcome::kCrashed);
    EXPECT_TRUE(verdict.isolated);
    EXPECT_EQ(Attempts(*runner).back(), "xnnpack ok");
    EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
  }

  void ExpectReachesTheVendorsDriver() {
    const Settings policy =
        PolicyOf({"{name: 'vendor', external: {path: 'libdelegate.so'}}", kXnnpack});
    const Verdict verdict =
        Runner::Open(SmallModel(), policy, options_).value()->record().verdicts.at(0);
    EXPECT_EQ(verdict.outcome, Outcome::kCrashed);
    EXPECT_THAT(verdict.reason, HasSubstr("the driver was called"));
  }

  void ExpectValidatesInProcess(const std::string& why) {
    const auto runner = Open("fault:lie");
    EXPECT_EQ(runner->record().verdicts.at(0).outcome, Outcome::kWrong);
    EXPECT_FALSE(runner->record().verdicts.at(0).isolated);
    EXPECT_THAT(runner->record().warnings, Contains(HasSubstr(why)));
  }

  std::string folder_ = ::testing::TempDir() + "/XXXXXX";
  RunnerOptions options_;
};

std::string ModelOf(const char* op) {
  ModelWriter writer;
  const int x = writer.Tensor({1, 2});
  return writer.EndSubgraph({x}, {writer.Op(op, {x, x})}).Finish();
}

bool IsMappedFromAnApk(const void* address) {
  const std::string maps = "\n" + ReadFile("/proc/self/maps", 1 << 24).value();
  for (size_t at = maps.find(".apk"); at != std::string::npos; at = maps.find(".apk", at + 1)) {
    char* dash = nullptr;
    const uintptr_t start = std::strtoull(&maps[maps.rfind('\n', at) + 1], &dash, 16);
    const auto wanted = reinterpret_cast<uintptr_t>(address);
    if (start <= wanted && wanted < std::strtoull(dash + 1, nullptr, 16)) return true;
  }
  return false;
}

TEST_F(AndroidTest, ErrorsReachLogcat) {
  Phone().assets["model.tflite"].is_compressed = true;
  EXPECT_EQ(LoadAsset(nullptr, "model.tflite"), nullptr);
  ASSERT_EQ(Phone().logcat.size(), 1);
  EXPECT_EQ(Phone().logcat[0].priority, ANDROID_LOG_ERROR);
  EXPECT_EQ(Phone().logcat[0].tag, "gearbox");
  EXPECT_THAT(Phone().logcat[0].text, HasSubstr("stored uncompressed"));
}

TEST_F(AndroidTest, ALongMessageIsSplitBetweenLinesOrCharactersAndLosesNothing) {
  std::string message = "build log:\n!";
  for (int i = 0; i < 3000; ++i) message += "€";
  tflite::DefaultErrorReporter()->Report("%s", message.c_str());
  std::string joined;
  for (const FakeAndroid::LogEntry& entry : Phone().logcat) {
    EXPECT_THAT(entry.text, EndsWith(joined.empty() ? "log:\n" : "€"));
    joined += entry.text;
  }
  EXPECT_EQ(joined, message);
}

TEST_F(AndroidTest, RulesSeeSystemPropertiesOnOldAndNewReleases) {
  Phone().properties["ro.product.model"] = "Pixel 8";
  const Settings policy =
      PolicyOf({kXnnpack},
               "rules: [{when: [{variable: 'tflite.device_model', matches: 'pixel*'},"
               "{variable: 'tflite.android_sdk_version', at_least: '28'}], deny: ['xnnpack']}]");
  for (const auto& [level, attempt] : {std::pair("24", "xnnpack ok"), {"34", "cpu ok"}}) {
    Phone().properties["ro.build.version.sdk"] = level;
    EXPECT_EQ(SystemFacts(System::Real()).at("gearbox.os"), "android");
    EXPECT_THAT(Attempts(*Runner::Open(SmallModel(), policy).value()), ElementsAre(attempt));
  }
}

TEST_F(AndroidTest, AnUpgradeIsNoticedAtTheEndOfALongFingerprint) {
  Phone().properties["ro.build.fingerprint"] = std::string(120, 'a') + "1";
  const std::string before = StampOf(System::Real());
  Phone().properties["ro.build.fingerprint"].back() = '2';
  EXPECT_NE(StampOf(System::Real()), before);
}

TEST_F(AndroidTest, AnAssetRunsFromAnyOffsetAndStaysMappedIfAlignedToFour) {
  Install("/lib/", "/lib/");
  // A small file would be copied.
  const std::string bytes = std::string(SmallModel()->bytes()).append(256 << 10, '\0');
  for (const size_t offset : {1, 4, 4096, 4100, 16383, 16384 + 4096 + 8}) {
    const auto model = Asset(std::string(offset, 'x') + bytes + "more", offset, bytes.size());
    ASSERT_NE(model, nullptr);
    EXPECT_EQ(IsMappedFromAnApk(model->bytes().data()), offset % 4 == 0) << offset;
    const auto runner = Open("fault:lie", model);
    EXPECT_TRUE(runner->record().verdicts.at(0).isolated);
    EXPECT_EQ(Attempts(*runner).back(), "xnnpack ok");
    EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
  }
}

TEST_F(AndroidTest, AVerdictFollowsAnAssetsContentsAndNotItsFileOrOffset) {
  Install("/lib/", "/lib/");
  options_.state_dir = folder_ + "/state";
  const std::string first = ModelOf("SUB");
  const std::string second = ModelOf("MUL");
  ASSERT_EQ(first.size(), second.size());
  const auto is_known = [&](const std::string& apk, size_t offset) {
    const auto runner = Open("fault:crash", Asset(apk, offset, first.size()));
    return !runner->record().excluded.empty();
  };
  EXPECT_FALSE(is_known(first + second, 0));
  EXPECT_FALSE(is_known(first + second, first.size()));
  EXPECT_TRUE(is_known("an update" + first, 9));
}

TEST_F(AndroidTest, TheChildIsFoundAmongExtractedLibraries) {
  Phone().properties["ro.build.version.sdk"] = "24";
  Install("/lib/arm64/", "/lib/arm64/");
  ExpectSurvivesACrash();
}

TEST_F(AndroidTest, TheChildIsStartedFromInsideTheApkSinceAndroid10) {
  Install("/base.apk.contents/lib/arm64-v8a/", "/base.apk!/lib/arm64-v8a/");
  Phone().properties["ro.build.version.sdk"] = "29";
  ExpectSurvivesACrash();
  Phone().properties["ro.build.version.sdk"] = "28";
  ExpectValidatesInProcess("cannot start libvalidation_child.so");
  EXPECT_THAT(Phone().logcat.at(0).text, HasSubstr("extractNativeLibs"));
}

TEST_F(AndroidTest, TheChildLoadsAnExtractedDelegateAndItsDependency) {
  Install("/lib/arm64/", "/lib/arm64/");
  ExpectReachesTheVendorsDriver();
}

TEST_F(AndroidTest, TheChildLoadsADelegateAndItsDependencyFromInsideTheApk) {
  Install("/base.apk.contents/lib/arm64-v8a/", "/base.apk!/lib/arm64-v8a/");
  ExpectReachesTheVendorsDriver();
}

TEST_F(AndroidTest, ManyCandidatesAreAllTimedWithFewChildrenAndNoneIsLeft) {
  Install("/lib/", "/lib/");
  std::vector<std::string> candidates;
  for (const char name : std::string("abcdefghijk")) candidates.push_back(Faulty({name}, ""));
  const auto runner =
      Runner::Open(SmallModel(), PolicyOf(candidates, "selection: FASTEST"), options_).value();
  EXPECT_EQ(runner->record().measurements.size(), candidates.size() + 1);
  EXPECT_EQ(Phone().most_children, 8);
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
}

// Android 12 does not freeze an app in the background while it has a line in that file.
TEST_F(AndroidTest, AClosedRunnerHoldsNoFileLock) {
  Install("/lib/", "/lib/");
  options_.state_dir = folder_ + "/state";
  const auto locks = [] { return ReadFile("/proc/locks", 1 << 24).value(); };
  const auto is_ours = HasSubstr(" " + std::to_string(getpid()) + " ");
  auto runner = Open("");
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
  EXPECT_THAT(locks(), is_ours);
  runner.reset();
  EXPECT_THAT(locks(), ::testing::Not(is_ours));
}

TEST_F(AndroidTest, AChildThatWasNotPackagedLeavesTheWorkToTheApp) {
  Phone().app_library = folder_ + "/libapp.so";
  ExpectValidatesInProcess("No such file");
  Phone().app_library = folder_ + "/base.apk!/lib/arm64-v8a/libapp.so";
  ExpectValidatesInProcess("did not answer");
}

TEST_F(AndroidTest, OpenClIsSoughtWhereVendorsPutItAndTheManifestNamesEachLibrary) {
  const Settings policy = PolicyOf({"{name: 'gpu', tflite_settings: {delegate: GPU}}"});
  const auto runner = Runner::Open(SmallModel(), policy).value();
  const std::string tried = runner->record().attempts.at(0).reason;
  EXPECT_THAT(tried, HasSubstr("/vendor/lib64/libOpenCL.so"));
  const std::string manifest = ReadFile("bindings/java/AndroidManifest.xml", 4096).value();
  for (size_t at = 0; (at = tried.find(" /vendor/lib64/lib", at)) != std::string::npos;) {
    at = tried.find("lib", at + sizeof(" /vendor/lib"));
    EXPECT_THAT(manifest, HasSubstr('"' + tried.substr(at, tried.find(':', at) - at) + '"'));
  }
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
}

TEST_F(AndroidTest, OnlyAChildLoadsDriversFromTheVendorsNamespace) {
  Phone().vendor_libraries["libdriver.so"] = "libm.so.6";
  std::string error;
  EXPECT_EQ(SharedLibrary::Open("libdriver.so", error), nullptr);
  Phone().is_app = false;
  const auto library = SharedLibrary::Open("libdriver.so", error);
  ASSERT_NE(library, nullptr) << error;
  EXPECT_NE(library->Find<void>("cos"), nullptr);
  EXPECT_EQ(SharedLibrary::Open("libother.so", error), nullptr);
  EXPECT_THAT(error, HasSubstr("libother.so: cannot open"));
}

TEST_F(AndroidTest, AChildPrefersTheAppsLibraryAndThenTheVendorsNamespaceToItsSearchPath) {
  Install("/lib/", "/lib/");
  // As a child finds it.
  auto shell = ChildProcess::Spawn("/bin/sh", {"sh", "-c", "echo $LD_LIBRARY_PATH"}).value();
  while (!shell->Poll()) usleep(1000);
  setenv("LD_LIBRARY_PATH", shell->LastWords().c_str(), 1);
  Phone().is_app = false;
  Phone().vendor_libraries = {{"libdriver.so", "libm.so.6"}, {"libc.so.6", "libm.so.6"}};
  std::string error;
  EXPECT_NE(SharedLibrary::Open("libdriver.so", error)->Find<void>("StartDriver"), nullptr);
  EXPECT_NE(SharedLibrary::Open("libc.so.6", error)->Find<void>("cos"), nullptr);
}

}  // namespace
}  // namespace gearbox::testing
