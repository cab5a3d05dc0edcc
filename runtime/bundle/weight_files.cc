#include "runtime/bundle/weight_files.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "base/file_handle.h"
#include "base/path.h"
#include "base/status_macros.h"
#include "base/unaligned.h"
#include "runtime/loader/external_weights.h"
#include "schema/model_generated.h"

namespace gearbox::bundle {
namespace {

using loader::SizeOf;
using loader::TextOf;
using BundledWeights = decltype(ModelSource::bundled_weights);

constexpr std::string_view kMark = loader::kExternalWeightsMark;
constexpr size_t kMaxFiles = 256;
// Data keeps its alignment within its file, up to this.
constexpr uint64_t kAlignment = 64;

// Either an open file, or a part of a bundle.
struct WeightFile {
  uint64_t size() const { return file ? facts.size : bundled.bytes.size(); }
  bool IsSame(const WeightFile& other) const {
    return file ? facts.IsSameFile(other.facts) : std::string_view(name) == other.name;
  }

  absl::Status CopyStretch(char* to) const {
    const auto length = static_cast<size_t>(end - begin);
    if (!file) {
      bundled.bytes.copy(to, length, static_cast<size_t>(begin));
      return CheckHeldBytes(bundled);
    }
    const int64_t read = file.ReadAt(begin, to, length);
    const std::optional<FileFacts> after = file.Facts();
    if (static_cast<uint64_t>(read) == length && after && after->written_at == facts.written_at) {
      return absl::OkStatus();
    }
    return absl::DataLossError("it changed or failed while it was being read");
  }

  const char* name;
  File file;
  FileFacts facts;
  HeldBytes bundled;
  // The stretch that is used, and where it goes.
  uint64_t begin = UINT64_MAX;
  uint64_t end = 0;
  uint64_t place = 0;
};

// Whether `real`, a path without links, leads into the folder that has the file at `neighbour`.
bool IsBeside(const std::string& real, const std::string& neighbour) {
  std::string folder = RealPath(FolderOf(neighbour) + ".");
  if (folder.empty() || real.size() <= folder.size()) return false;
  if (!NameOf(folder).empty()) folder += real[folder.size()];
  return NameOf(folder).empty() && absl::StartsWith(real, folder);
}

// A download cache may make both the model and its weights links into one other folder.
absl::StatusOr<WeightFile> OpenBeside(const std::string& model_path, const char* name) {
  const std::string_view text = name;
  // Refused before any lookup, so that a model cannot ask what exists elsewhere.
  bool leaves = text.empty() || text.find_first_of("/\\") == 0 || text.find(':') != text.npos;
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(text.find_first_of("/\\", at), text.size());
    leaves = leaves || text.substr(at, end - at) == "..";
    at = end + 1;
  }
  if (leaves) return Invalid("its name must be a path within the model's folder");
  const std::string real = RealPath(FolderOf(model_path) + name);
  if (real.empty()) return Invalid("there is no such file in the model's folder");
  if (!IsBeside(real, model_path) && !IsBeside(real, RealPath(model_path))) {
    return Invalid("a link leads from it out of the model's folder");
  }
  File file = File::Open(real, File::Mode::kRead);
  const std::optional<FileFacts> facts = file.Facts();
  if (!facts || !facts->is_regular) return Invalid("it is not a regular file that can be read");
  return WeightFile{name, std::move(file), *facts};
}

class WeightFiles {
 public:
  WeightFiles(const std::string& model_path, const BundledWeights& bundled)
      : model_path_(model_path), bundled_(bundled) {}

  // Notes that a buffer is needed. Returns the index of its file.
  absl::StatusOr<size_t> Use(const char* name, const tflite::ExternalBuffer& buffer) {
    if (indices_.count(buffer.group()) == 0) {
      if (indices_.size() == kMaxFiles)
        return OverLimit("it is over the limit of ", kMaxFiles, " files");
      GEARBOX_ASSIGN_OR_RETURN(WeightFile opened, Open(name));
      size_t index = 0;
      while (index < files.size() && !files[index].IsSame(opened)) ++index;
      if (index == files.size()) files.push_back(std::move(opened));
      indices_[buffer.group()] = index;
    }
    const size_t index = indices_[buffer.group()];
    WeightFile& used = files[index];
    if (buffer.offset() > used.size() || buffer.length() > used.size() - buffer.offset()) {
      return Invalid(buffer.length(), " bytes at offset ", buffer.offset(), " lie outside its ",
                     used.size(), " bytes; it may be cut short");
    }
    used.begin = std::min(used.begin, buffer.offset() / kAlignment * kAlignment);
    used.end = std::max(used.end, buffer.offset() + buffer.length());
    return index;
  }

  std::vector<WeightFile> files;

 private:
  absl::StatusOr<WeightFile> Open(const char* name) const {
    if (!bundled_) return OpenBeside(model_path_, name);
    GEARBOX_ASSIGN_OR_RETURN(HeldBytes bytes, bundled_(name));
    return WeightFile{name, File(), {}, std::move(bytes)};
  }

  const std::string& model_path_;
  const BundledWeights& bundled_;
  std::map<uint32_t, size_t> indices_;  // By group.
};

absl::Status AtFile(const char* name, const absl::Status& status) {
  return At(absl::StrCat("its file of weights '", name, "'"), status);
}

}  // namespace

absl::Status AppendExternalWeights(ModelSource& source) {
  HeldBytes& file = source.file;
  const tflite::Model& model = *tflite::GetModel(file.bytes.data());
  const size_t count = SizeOf(model.external_buffers());
  WeightFiles weights(source.name, source.bundled_weights);
  std::vector<size_t> file_of(count);
  for (size_t index = 0; index < count; ++index) {
    const tflite::ExternalBuffer& buffer = *model.external_buffers()->Get(index);
    if (buffer.group() >= SizeOf(model.external_buffer_groups())) {
      return Invalid("external buffer ", buffer.id(), " is in group ", buffer.group(),
                     ", which does not exist");
    }
    const char* name = TextOf(model.external_buffer_groups()->Get(buffer.group())->name());
    const absl::StatusOr<size_t> used = weights.Use(name, buffer);
    if (!used.ok()) return AtFile(name, used.status());
    file_of[index] = *used;
  }
  uint64_t size = file.bytes.size();
  for (WeightFile& each : weights.files) {
    each.place = (size / kAlignment + 1) * kAlignment;
    size = each.place + (each.end - each.begin);
    if (size > SIZE_MAX / 4) return OverLimit("its weights do not fit the address space");
  }
  const uint64_t table_bytes = count * sizeof(uint64_t);
  GEARBOX_ASSIGN_OR_RETURN(HeldBytes whole, AllocateHeldBytes(size + table_bytes + kMark.size()));
  char* bytes = const_cast<char*>(whole.bytes.data());
  std::copy(file.bytes.begin(), file.bytes.end(), bytes);
  for (const WeightFile& each : weights.files) {
    GEARBOX_RETURN_IF_ERROR(AtFile(each.name, each.CopyStretch(bytes + each.place)));
  }
  for (size_t index = 0; index < count; ++index) {
    const WeightFile& holder = weights.files[file_of[index]];
    StoreElement<uint64_t>(
        bytes + size, static_cast<int64_t>(index),
        holder.place + model.external_buffers()->Get(index)->offset() - holder.begin);
  }
  std::copy(kMark.begin(), kMark.end(), bytes + size + table_bytes);
  return CheckHeldBytes(std::exchange(file, std::move(whole)));
}

}  // namespace gearbox::bundle
