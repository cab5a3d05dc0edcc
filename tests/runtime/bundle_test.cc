// How the models of a bundle are held. tests/tools/test_bundles.py has the formats.

#include "runtime/bundle/bundle.h"

#include <fstream>
#include <string>

#include "gtest/gtest.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {
namespace {

// Large enough to be mapped.
std::string LargeModel() {
  ModelWriter writer;
  const int x = writer.Tensor({40000});
  const int y = writer.Op("ADD", {x, writer.Constant({40000}, std::vector<float>(40000, 1))});
  return writer.EndSubgraph({x}, {y}).Finish();
}

std::string Word(size_t value) {
  const auto word = static_cast<uint32_t>(value);
  return {reinterpret_cast<const char*>(&word), sizeof word};
}

// One stored file named "ab", which begins 32 bytes after the padding.
std::string Zip(const std::string& contents, size_t padding) {
  const std::string sizes = Word(contents.size()) + Word(contents.size()) + Word(2);
  const std::string local = "PK\x03\x04" + std::string(14, '\0') + sizes + "ab" + contents;
  const std::string record =
      "PK\x01\x02" + std::string(16, '\0') + sizes + std::string(14, '\0') + "ab";
  const std::string end = "PK\x05\x06" + Word(0) + Word(0x10001) + Word(record.size()) +
                          Word(local.size()) + std::string(2, '\0');
  return std::string(padding, '\0') + local + record + end;
}

TEST(Bundle, AnAlignedModelIsUsedInPlaceAndAnyOtherIsCopied) {
  const std::string model = LargeModel();
  for (size_t padding = 0; padding < 8; ++padding) {
    const std::string zip = Zip(model, padding);
    const auto opened = tflite::FlatBufferModel::BuildFromBuffer(zip.data(), zip.size());
    ASSERT_NE(opened, nullptr);
    EXPECT_TRUE(opened->bytes() == model);
    EXPECT_EQ(opened->bytes().data() == zip.data() + padding + 32, padding % 4 == 0);
  }
}

TEST(Bundle, AModelOutlastsItsBundleAndTheFilesContents) {
  const std::string model = LargeModel();
  const std::string path = ::testing::TempDir() + "/bundle.task";
  std::ofstream(path, std::ios::binary) << Zip(model, 0);
  const auto opened = Bundle::FromFile(path).value().OpenModel("ab").value();
  std::ofstream(path, std::ios::binary) << "overwritten";
  EXPECT_TRUE(opened->bytes() == model);
}

}  // namespace
}  // namespace gearbox::testing
