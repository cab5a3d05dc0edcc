// The libraries and folders that an update may name.

#include <unistd.h>

#include "absl/strings/str_replace.h"
#include "base/fingerprint.h"
#include "base/folder.h"
#include "base/stored_file.h"
#include "tests/acceleration/updates/fixture.h"

namespace gearbox::testing {
namespace {

// Each is the rest of a candidate, with "@" for a path.
const char* const kLibraryRoutes[] = {
    "external: {path: '@'}",
    "plugin: 'ExternalDelegatePlugin', options: [{key: 'path', value: '@'}]",
    "tflite_settings: {stable_delegate_loader_settings: {delegate_path: '@'}}",
    "tflite_settings: {delegate: GPU, stable_delegate_loader_settings: {delegate_path: '@'}}",
};
const char* const kFolderRoutes[] = {
    "cache_directory: '@'",
    "tflite_settings: {gpu_settings: {cache_directory: '@'}}",
    "tflite_settings: {nnapi_settings: {cache_directory: '@'}}",
    "tflite_settings: {compilation_caching_settings: {cache_dir: '@'}}",
    "tflite_settings: {xnnpack_settings: {weight_cache_file_path: '@'}}",
};
const char* const kVendorRoutes[] = {
    "external: {path: 'libvendor.so', options: 'a:1;anything:@'}",
    "plugin: 'ExternalDelegatePlugin', options: [{key: 'options', value: 'anything:@'}]",
    "plugin: 'Own', options: [{key: 'anything', value: '@'}]",
    "tflite_settings: {compilation_caching_settings: {model_token: '@'}}",
    "tflite_settings: {mtk_neuron_settings: {neuron_config_path: '@'}}",
    "tflite_settings: {mtk_neuron_settings: {compile_options: ['-O3', '@']}}",
    "tflite_settings: {armnn_settings: {additional_parameters: '@'}}",
    "tflite_settings: {edgetpu_settings: {edgetpu_device_spec: {device_paths: ['@']}}}",
};

std::string Naming(const char* route, const std::string& path) {
  return "{name: 'named', " + absl::StrReplaceAll(route, {{"@", path}}) + "}";
}

class Confinement : public App {
 protected:
  Confinement() {
    shipped_ = PolicyOf({Plain("shipped"), Naming(kLibraryRoutes[0], "libvendor.so"),
                         "{name: 'cached', cache_directory: '" + cache_ + "'}"});
  }

  // A runner without a state folder takes one after the other.
  absl::Status Offer(const char* route, const std::string& path) {
    options_.state_dir = "off";
    return Replace(PolicyOf({Plain("first"), Naming(route, path)}));
  }

  const std::string cache_ = NewFolder();
  const std::string other_ = NewFolder();
};

TEST_F(Confinement, NoRouteLoadsALibraryThatTheAppHasNotChosen) {
  for (const char* route : kLibraryRoutes) {
    SCOPED_TRACE(route);
    options_.updates = {};
    EXPECT_EQ(Offer(route, "libvendor.so"), absl::OkStatus());
    for (const std::string& path : {std::string("libother.so"), std::string("./libvendor.so"),
                                    std::string("other"), cache_ + "/libvendor.so"}) {
      EXPECT_THAT(Offer(route, path), IsRefused("not among the libraries")) << path;
    }
    options_.updates.folders = {other_};
    EXPECT_THAT(Offer(route, other_ + "/lib.so"), IsRefused("not among the libraries"));
    options_.updates.libraries = {"libother.so", other_};
    EXPECT_EQ(Offer(route, "libother.so"), absl::OkStatus());
    EXPECT_EQ(Offer(route, other_ + "/lib.so"), absl::OkStatus());
    EXPECT_THAT(Offer(route, "libother.so.1"), IsRefused("not among the libraries"));
  }
}

TEST_F(Confinement, NoRouteWritesOutsideTheAppsFolders) {
  for (const char* route : kFolderRoutes) {
    SCOPED_TRACE(route);
    options_.updates = {};
    EXPECT_EQ(Offer(route, cache_ + "/new/deeper"), absl::OkStatus());
    for (const std::string& path : {other_, std::string("relative"), std::string("libvendor.so")}) {
      EXPECT_THAT(Offer(route, path), IsRefused("not among the folders")) << path;
    }
    options_.updates.libraries = {other_};
    EXPECT_THAT(Offer(route, other_ + "/file"), IsRefused("not among the folders"));
    options_.updates.folders = {"", other_ + "/"};
    EXPECT_EQ(Offer(route, other_ + "/file"), absl::OkStatus());
    EXPECT_THAT(Offer(route, "/elsewhere"), IsRefused("not among the folders"));
  }
  EXPECT_EQ(Offer(kFolderRoutes[4], ":memory"), absl::OkStatus());
}

TEST_F(Confinement, APathCannotLeaveItsFolder) {
  ASSERT_EQ(symlink(other_.c_str(), (cache_ + "/link").c_str()), 0);
  ASSERT_EQ(symlink((other_ + "/absent").c_str(), (cache_ + "/dangling").c_str()), 0);
  options_.updates.libraries = {cache_};
  for (const char* route : {kLibraryRoutes[0], kFolderRoutes[0]}) {
    for (const char* rest :
         {"/..", "/../x", "/a/../../x", "-sibling", "/link", "/link/x", "//link/x", "/dangling",
          "/..\\u0000x", "/$ORIGIN/x", "/x:/etc", "/x /etc"}) {
      EXPECT_THAT(Offer(route, cache_ + rest), IsRefused("not among")) << rest;
    }
  }
  // The app's own choice may be a link, as /data/data is on Android.
  options_.updates.folders = {cache_ + "/link"};
  EXPECT_EQ(Offer(kFolderRoutes[0], cache_ + "/link/x"), absl::OkStatus());
}

TEST_F(Confinement, TextForAVendorMayNotLookLikeAPath) {
  for (const char* route : kVendorRoutes) {
    SCOPED_TRACE(route);
    options_.updates = {};
    for (const std::string& path : {other_ + "/x", cache_ + "/x", std::string("libbackend.so"),
                                    std::string(".."), std::string("a=1,log-path=x")}) {
      EXPECT_THAT(Offer(route, path), IsRefused("not among")) << path;
    }
    options_.updates = {{"libbackend.so"}, {other_}};
    EXPECT_EQ(Offer(route, other_ + "/x"), absl::OkStatus());
    EXPECT_EQ(Offer(route, "libbackend.so"), absl::OkStatus());
    EXPECT_THAT(Offer(route, other_ + "/libx.so"), IsRefused("not among the libraries"));
  }
}

TEST_F(Confinement, AVendorsOptionsAreKnownByTheirKeysToo) {
  const char* const route = "external: {path: 'libvendor.so', options: '@'}";
  shipped_ = PolicyOf({Plain("shipped"), Naming(route, "library_path:libhtp.so;skel_dir:/vendor")});
  EXPECT_EQ(Offer(route, "skel_dir:/vendor;library_path:libhtp.so;mode:2"), absl::OkStatus());
  EXPECT_EQ(Offer(route, "power_profile:low;ratio:0.5;backends:GpuAcc,CpuAcc"), absl::OkStatus());
  for (const char* options : {"library_path:other", "cacheDir:here", " log_file :x",
                              "cache_dir:/vendor", "skel_dir:/vendor/other"}) {
    EXPECT_THAT(Offer(route, options), IsRefused("not among")) << options;
  }
}

TEST_F(Confinement, BareSettingsAreCoveredToo) {
  for (const char* text : {
           "{stable_delegate_loader_settings: {delegate_path: 'libother.so'}}",
           "{preference: ANY, tflite_settings: {gpu_settings: {cache_directory: '/x'}}}",
           ("{settings_to_test_locally: {settings_to_test: [{xnnpack_settings: "
            "{weight_cache_file_path: '/x'}}]}}"),
           "{settings_to_test_locally: {storage_paths: {storage_file_path: '/x'}}}",
           "{settings_to_test_locally: {storage_paths: {data_directory_path: '/x'}}}",
       }) {
    EXPECT_THAT(Replace(SettingsFrom(text)), IsRefused("not among")) << text;
  }
}

TEST_F(Confinement, WhatTheFirstReleaseStoredIsCheckedAtEachLaunchAndKept) {
  const Settings stored = PolicyOf({Plain("stored"), Naming(kLibraryRoutes[0], "libother.so")});
  const std::string path = absl::StrCat(options_.state_dir, "/settings/",
                                        Fingerprint(shipped_.flatbuffer()), ".settings");
  ASSERT_TRUE(
      WriteStoredFile(path, {"GBRS", 1, 4096}, absl::StrCat("Policy\n", stored.flatbuffer())).ok());
  EXPECT_EQ(InUse(), "shipped");
  EXPECT_THAT(Open()->record().warnings, ElementsAre(HasSubstr("\"libother.so\", which is not")));
  options_.updates.libraries = {"libother.so"};
  EXPECT_EQ(InUse(), "stored");
  ASSERT_EQ(Store(RevisionWith(1, {Faulty("wrong", "fault:lie")})), absl::OkStatus());
  EXPECT_EQ(InUse(), "stored");
}

TEST_F(Confinement, ALinkThatAppearsLaterIsFoundAtTheNextLaunch) {
  ASSERT_TRUE(
      Store(RevisionWith(1, {Plain("r1"), Naming(kFolderRoutes[0], cache_ + "/new")})).ok());
  EXPECT_EQ(InUse(), "r1");
  ASSERT_EQ(symlink(other_.c_str(), (cache_ + "/new").c_str()), 0);
  EXPECT_EQ(InUse(), "shipped");
}

}  // namespace
}  // namespace gearbox::testing
