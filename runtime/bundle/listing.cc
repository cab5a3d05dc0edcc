#include "runtime/bundle/listing.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "base/printable.h"
#include "base/status_macros.h"
#include "runtime/bundle/litertlm.h"
#include "runtime/bundle/zip.h"
#include "runtime/loader/model_file.h"

namespace gearbox::bundle {
namespace {

constexpr int kMaxDepth = 4;
constexpr size_t kHeadBytes = 4096;
// An inner bundle that is compressed must be inflated before it can be listed.
constexpr uint64_t kMaxInflatedBundleBytes = uint64_t{1} << 30;
constexpr size_t kMaxNamesShown = 20;

bool StartsLikeBundle(std::string_view head) {
  return StartsLikeLitertlm(head) || StartsLikeZip(head.substr(0, kHeadBytes));
}

class Lister {
 public:
  absl::Status AddFilesOf(const HeldBytes& bundle, const std::string& prefix, int depth) {
    if (depth > kMaxDepth) {
      return OverLimit("bundles are nested over the limit of ", kMaxDepth, " deep");
    }
    const bool is_zip = !StartsLikeLitertlm(bundle.bytes);
    GEARBOX_ASSIGN_OR_RETURN(auto files, is_zip ? ListZip(bundle) : ListLitertlm(bundle));
    count_ += files.size();
    if (count_ > kMaxFiles) return OverLimit("it is over the limit of ", kMaxFiles, " files");
    for (PackedFile& file : files) {
      if (prefix.size() + file.name.size() > kMaxNameBytes) {
        return OverLimit("a file's name is over the limit of ", kMaxNameBytes, " bytes");
      }
      // A .litertlm file states the kind of each section.
      const std::string head = is_zip ? Head(file, kHeadBytes) : "";
      file.is_model |= loader::HasModelIdentifier(head);
      if (!file.is_model && StartsLikeBundle(head)) {
        GEARBOX_RETURN_IF_ERROR(At(file.name, AddInner(file, prefix, depth)));
      } else {
        file.name = Unique(prefix + file.name);
        files_.push_back(std::move(file));
      }
    }
    return absl::OkStatus();
  }

  std::vector<PackedFile> Take() { return std::move(files_); }

 private:
  absl::Status AddInner(const PackedFile& inner, const std::string& prefix, int depth) {
    if (inner.compression != PackedFile::Compression::kNone) {
      if (inner.size > kMaxInflatedBundleBytes - inflated_) {
        return OverLimit("compressed bundles in a bundle are over the limit of 1 GiB; unzip it");
      }
      inflated_ += inner.size;
    }
    GEARBOX_ASSIGN_OR_RETURN(const HeldBytes contents, Contents(inner));
    return AddFilesOf(contents, absl::StrCat(prefix, inner.name, "/"), depth + 1);
  }

  std::string Unique(std::string name) {
    // C's strings could not name it otherwise.
    std::replace(name.begin(), name.end(), '\0', '?');
    for (int uses; (uses = ++uses_[name]) > 1;) absl::StrAppend(&name, "#", uses);
    return name;
  }

  std::vector<PackedFile> files_;
  std::map<std::string, int> uses_;
  size_t count_ = 0;
  uint64_t inflated_ = 0;
};

using Choices = std::vector<const PackedFile*>;

Choices ChoicesAmong(const std::vector<PackedFile>& files, bool only_models) {
  Choices choices;
  for (const PackedFile& file : files) {
    if (file.is_model || !only_models) choices.push_back(&file);
  }
  return choices;
}

std::string Names(const Choices& choices) {
  if (choices.empty()) return "none";
  std::string text;
  for (size_t i = 0; i < std::min(choices.size(), kMaxNamesShown); ++i) {
    absl::StrAppend(&text, i == 0 ? "'" : ", '", Printable(choices[i]->name), "'");
  }
  if (choices.size() > kMaxNamesShown) {
    absl::StrAppend(&text, " and ", choices.size() - kMaxNamesShown, " more");
  }
  return text;
}

absl::StatusOr<const PackedFile*> Find(const Choices& choices, std::string_view name,
                                       const char* noun) {
  for (const PackedFile* file : choices) {
    if (file->name == name) return file;
  }
  return Invalid("it has no ", noun, " named '", Printable(name), "'; it has ", Names(choices));
}

}  // namespace

bool IsBundle(std::string_view file) {
  return !loader::HasModelIdentifier(file) && (StartsLikeBundle(file) || EndsLikeZip(file));
}

absl::StatusOr<std::vector<PackedFile>> List(const HeldBytes& file) {
  const bool is_model = loader::HasModelIdentifier(file.bytes);
  if (!is_model && !IsBundle(file.bytes)) {
    return Invalid("it is not a zip archive, a .litertlm file or a .tflite model",
                   loader::GuessFormat(file.bytes));
  }
  Lister lister;
  if (!is_model || EndsLikeZip(file.bytes)) GEARBOX_RETURN_IF_ERROR(lister.AddFilesOf(file, "", 1));
  return lister.Take();
}

absl::StatusOr<const PackedFile*> FindFile(const std::vector<PackedFile>& files,
                                           std::string_view name) {
  return Find(ChoicesAmong(files, /*only_models=*/false), name, "file");
}

absl::StatusOr<const PackedFile*> FindModel(const std::vector<PackedFile>& files,
                                            std::string_view name) {
  const Choices models = ChoicesAmong(files, /*only_models=*/true);
  if (!name.empty()) return Find(models, name, "model");
  if (models.size() == 1) return models.front();
  if (models.empty()) {
    return Invalid("the bundle holds no .tflite model; it has ",
                   Names(ChoicesAmong(files, /*only_models=*/false)));
  }
  return Invalid("the bundle holds ", models.size(), " models, so name one: ", Names(models));
}

}  // namespace gearbox::bundle
