#include "runtime/bundle/packed_file.h"

#include <zlib.h>

#include <algorithm>
#include <climits>

#include "base/status_macros.h"

namespace gearbox::bundle {
namespace {

using Compression = PackedFile::Compression;

// The format cannot do better than this.
constexpr uint64_t kMaxDeflateRatio = 1032;

struct Inflation {
  size_t written = 0;
  int result = Z_OK;
};

// Stops at the end of the stream, of its input or of `out`.
Inflation Inflate(const PackedFile& file, char* out, size_t capacity) {
  z_stream stream = {};
  Inflation done;
  done.result =
      inflateInit2(&stream, file.compression == Compression::kZlib ? MAX_WBITS : -MAX_WBITS);
  std::string_view rest = file.data.bytes;
  while (done.result == Z_OK) {
    // zlib counts in 32 bits.
    const auto given = static_cast<uInt>(std::min<size_t>(rest.size(), UINT_MAX));
    const auto room = static_cast<uInt>(std::min<size_t>(capacity - done.written, UINT_MAX));
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(rest.data()));
    stream.avail_in = given;
    stream.next_out = reinterpret_cast<Bytef*>(out + done.written);
    stream.avail_out = room;
    done.result = inflate(&stream, Z_NO_FLUSH);
    rest.remove_prefix(given - stream.avail_in);
    done.written += room - stream.avail_out;
  }
  inflateEnd(&stream);
  return done;
}

absl::Status CheckCrc(const PackedFile& file, std::string_view contents) {
  const auto* bytes = reinterpret_cast<const Bytef*>(contents.data());
  if (!file.crc || crc32_z(0, bytes, contents.size()) == *file.crc) return absl::OkStatus();
  return Invalid("it is damaged: its checksum is wrong");
}

}  // namespace

std::string Head(const PackedFile& file, size_t count) {
  if (file.compression == Compression::kNone) return std::string(file.data.bytes.substr(0, count));
  std::string head(count, '\0');
  head.resize(Inflate(file, head.data(), count).written);
  return head;
}

absl::StatusOr<HeldBytes> Contents(const PackedFile& file) {
  if (file.compression == Compression::kNone) return file.data;
  if (file.size / kMaxDeflateRatio > file.data.bytes.size()) {
    return Invalid("it is damaged: ", file.data.bytes.size(), " bytes cannot inflate to ",
                   file.size);
  }
  if (file.size > uint64_t{kMaxInflatedGiB} << 30) {
    return OverLimit("its ", file.size, " bytes are over the limit of ", kMaxInflatedGiB,
                     " GiB for a compressed file; store it uncompressed");
  }
  const auto size = static_cast<size_t>(file.size);
  GEARBOX_ASSIGN_OR_RETURN(HeldBytes contents, AllocateHeldBytes(size));
  const Inflation done = Inflate(file, const_cast<char*>(contents.bytes.data()), size);
  if (done.result == Z_MEM_ERROR) return OverLimit("there is no memory to inflate it");
  if (done.result != Z_STREAM_END || done.written != size) {
    return Invalid("it is damaged: it does not inflate to the stated ", size, " bytes");
  }
  GEARBOX_RETURN_IF_ERROR(CheckCrc(file, contents.bytes));
  return contents;
}

absl::StatusOr<std::string> ReadContents(const PackedFile& file) {
  GEARBOX_ASSIGN_OR_RETURN(const HeldBytes contents, Contents(file));
  if (file.compression == Compression::kNone) {
    GEARBOX_RETURN_IF_ERROR(CheckCrc(file, contents.bytes));
  }
  return std::string(contents.bytes);
}

}  // namespace gearbox::bundle
