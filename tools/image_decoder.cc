#include "tools/image_decoder.h"

#include <algorithm>
#include <array>
#include <limits>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/shape.h"
#include "base/status_macros.h"
#include "runtime/c/views/int_array.h"

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_NO_LINEAR
#define STBI_NO_STDIO
#define STBI_FAILURE_USERMSG
#include <stb_image.h>

namespace gearbox::tools {
namespace {

constexpr absl::string_view kPngMagic = "\x89PNG\r\n\x1a\n";
constexpr absl::string_view kJpegMagic = "\xff\xd8\xff";
constexpr int kUpright = 1;

// The unsigned number in `size` bytes at `at`; 0 if they lie outside `data`.
size_t Number(absl::string_view data, size_t at, size_t size, bool big_endian = true) {
  if (at > data.size() || size > data.size() - at) return 0;
  size_t value = 0;
  for (size_t i = 0; i < size; ++i) {
    value = value << 8 | static_cast<uint8_t>(data[at + (big_endian ? i : size - 1 - i)]);
  }
  return value;
}

uint32_t Crc32(absl::string_view data) {
  static constexpr std::array<uint32_t, 256> kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      uint32_t crc = byte;
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320);
      table[byte] = crc;
    }
    return table;
  }();
  uint32_t crc = ~uint32_t{0};
  for (const char byte : data) crc = (crc >> 8) ^ kTable[(crc ^ static_cast<uint8_t>(byte)) & 0xFF];
  return ~crc;
}

// stb_image ignores checksums, and so would decode a damaged file to wrong pixels.
absl::Status CheckPngChunks(absl::string_view file) {
  constexpr size_t kFraming = 12;  // Length, type and checksum.
  for (size_t at = kPngMagic.size();;) {
    const size_t length = Number(file, at, 4);
    if (file.size() - at < kFraming + length) return Invalid("the PNG file is cut short");
    const absl::string_view chunk = file.substr(at + 4, 4 + length);
    const bool critical = (chunk[0] & 0x20) == 0;
    if (critical && Crc32(chunk) != Number(file, at + 8 + length, 4)) {
      return Invalid("the PNG file is damaged: the chunk at byte ", at, " fails its checksum");
    }
    if (absl::StartsWith(chunk, "IEND")) return absl::OkStatus();
    at += kFraming + length;
  }
}

int ExifOrientation(absl::string_view tiff) {
  constexpr size_t kOrientationTag = 0x112;
  constexpr size_t kEntryBytes = 12;
  const bool big_endian = absl::StartsWith(tiff, "MM");
  const size_t directory = Number(tiff, 4, 4, big_endian);
  const size_t entries = Number(tiff, directory, 2, big_endian);
  for (size_t i = 0; i < entries; ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    if (Number(tiff, entry, 2, big_endian) != kOrientationTag) continue;
    const auto orientation = static_cast<int>(Number(tiff, entry + 8, 2, big_endian));
    if (orientation >= 1 && orientation <= 8) return orientation;
  }
  return kUpright;
}

// Returns the Exif orientation. Also refuses a file that stops early, which stb_image may pad.
absl::StatusOr<int> ScanJpeg(absl::string_view file) {
  constexpr size_t kExifMarker = 0xE1;
  constexpr size_t kStartOfScan = 0xDA;
  int orientation = kUpright;
  for (size_t at = file.find('\xff', 2); at < file.size(); at = file.find('\xff', at)) {
    const size_t marker = Number(file, at + 1, 1);
    if (marker == 0xFF) {  // Padding.
      ++at;
      continue;
    }
    if (marker == kStartOfScan) {
      if (absl::StrContains(file.substr(at), "\xff\xd9")) return orientation;
      break;
    }
    const size_t length = Number(file, at + 2, 2);
    if (length < 2) break;
    absl::string_view segment = file.substr(at + 4, length - 2);
    if (marker == kExifMarker && absl::ConsumePrefix(&segment, {"Exif\0\0", 6})) {
      orientation = ExifOrientation(segment);
    }
    at += 2 + length;
  }
  return Invalid("the JPEG file is cut short or damaged");
}

Image Upright(const uint8_t* stored, int height, int width, int channels, int orientation) {
  const bool transposed = orientation >= 5;
  const bool mirror_x = orientation % 4 >= 2;
  const bool mirror_y =
      orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8;
  Image image{transposed ? width : height, transposed ? height : width, channels};
  image.pixels.resize(static_cast<size_t>(height) * width * channels);
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      size_t row = mirror_y ? image.height - 1 - y : y;
      size_t column = mirror_x ? image.width - 1 - x : x;
      if (transposed) std::swap(row, column);
      std::copy_n(stored + (row * width + column) * channels, channels,
                  &image.pixels[(static_cast<size_t>(y) * image.width + x) * channels]);
    }
  }
  return image;
}

absl::Status DecoderError() {
  const char* reason = stbi_failure_reason();
  return Invalid("cannot decode the image: ", reason == nullptr ? "it is damaged" : reason);
}

}  // namespace

bool IsImage(absl::string_view file) {
  return absl::StartsWith(file, kPngMagic) || absl::StartsWith(file, kJpegMagic);
}

absl::StatusOr<Image> DecodeImage(absl::string_view file, int channels) {
  if (file.size() > std::numeric_limits<int>::max()) {
    return OverLimit("the image file is over the limit of 2 GiB");
  }
  const auto* data = reinterpret_cast<const stbi_uc*>(file.data());
  const auto size = static_cast<int>(file.size());
  int orientation = kUpright;
  int width = 0;
  int height = 0;
  if (absl::StartsWith(file, kPngMagic)) {
    GEARBOX_RETURN_IF_ERROR(CheckPngChunks(file));
    // Read here because stb_image gives no size for an image past its own limits.
    width = static_cast<int>(std::min<size_t>(Number(file, 16, 4), kMaxElements));
    height = static_cast<int>(std::min<size_t>(Number(file, 20, 4), kMaxElements));
  } else {
    GEARBOX_ASSIGN_OR_RETURN(orientation, ScanJpeg(file));
    if (stbi_info_from_memory(data, size, &width, &height, nullptr) == 0) return DecoderError();
  }
  if (std::max(width, height) > kMaxImageSide || int64_t{width} * height > kMaxImagePixels) {
    return OverLimit("an image of ", width, " by ", height, " is over the limit of ",
                     kMaxImagePixels, " pixels, and ", kMaxImageSide, " a side");
  }
  const MallocPtr<uint8_t> pixels(
      stbi_load_from_memory(data, size, &width, &height, nullptr, channels));
  if (pixels == nullptr) return DecoderError();
  return Upright(pixels.get(), height, width, channels, orientation);
}

}  // namespace gearbox::tools
