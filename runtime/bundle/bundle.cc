#include "runtime/bundle/bundle.h"

#include <utility>

#include "base/file.h"
#include "base/mapped_file.h"
#include "base/status_macros.h"
#include "runtime/bundle/listing.h"
#include "runtime/bundle/weight_files.h"
#include "runtime/loader/model_file.h"
#include "runtime/model_source.h"

namespace gearbox {
namespace {

using bundle::PackedFile;

// LiteRT-LM has one name for the group that is the model's own section of weights. Any other is a
// path from the model's folder.
absl::StatusOr<HeldBytes> WeightsOf(const std::vector<PackedFile>& files, const std::string& model,
                                    std::string_view group) {
  auto file = bundle::FindFile(files, absl::StrCat(model.substr(0, model.rfind('/') + 1), group));
  if (!file.ok() && group == "tflite_weights") file = bundle::FindFile(files, model + ".weights");
  if (!file.ok()) return At("the bundle", file.status());
  return bundle::Contents(**file);
}

absl::StatusOr<ModelSource> SourceOf(const std::vector<PackedFile>& files, std::string_view name,
                                     const std::string& bundle_name) {
  const absl::StatusOr<const PackedFile*> file = bundle::FindModel(files, name);
  if (!file.ok()) return At(bundle_name, file.status());
  std::string place = absl::StrCat(bundle_name, ": ", (*file)->name);
  absl::StatusOr<HeldBytes> contents = bundle::Contents(**file);
  if (!contents.ok()) return At(place, contents.status());
  const auto weights = [files, model = (*file)->name](const char* group) {
    return WeightsOf(files, model, group);
  };
  return ModelSource{*std::move(contents), std::move(place), /*is_path=*/false, weights};
}

absl::StatusOr<ModelSource> OnlyModelOf(ModelSource source) {
  if (!bundle::IsBundle(source.file.bytes)) return source;
  const absl::StatusOr<std::vector<PackedFile>> files = bundle::List(source.file);
  if (!files.ok()) return At(source.name, files.status());
  return SourceOf(*files, "", source.name);
}

[[maybe_unused]] const bool kRegistered = (RegisterBundleReader(), true);

}  // namespace

struct Bundle::State {
  static absl::StatusOr<Bundle> Make(absl::StatusOr<HeldBytes> whole, std::string name,
                                     bool is_path = false) {
    if (!whole.ok()) return At(name, whole.status());
    absl::StatusOr<std::vector<PackedFile>> packed = bundle::List(*whole);
    if (!packed.ok()) return At(name, packed.status());
    auto state = std::make_shared<State>(
        State{{*std::move(whole), std::move(name), is_path}, *std::move(packed)});
    for (const PackedFile& file : state->packed) {
      state->files.push_back({file.name, file.size, file.is_model});
    }
    return Bundle(std::move(state));
  }

  // Needed before reading from the file, and after.
  absl::Status Check() const { return At(whole.name, CheckHeldBytes(whole.file)); }

  ModelSource whole;
  std::vector<PackedFile> packed;
  std::vector<File> files;
};

absl::StatusOr<Bundle> Bundle::FromFile(const std::string& path) {
  const absl::StatusOr<HeldBytes> file = Hold(MappedFile::Open(path.c_str()));
  if (!file.ok() && !IsReadable(path)) return Unavailable(path, ": ", file.status().message());
  return State::Make(file, path, /*is_path=*/true);
}

absl::StatusOr<Bundle> Bundle::FromDescriptor(int descriptor, uint64_t offset, uint64_t length) {
  return State::Make(Hold(MappedFile::Map(descriptor, offset, length)),
                     absl::StrCat("file descriptor ", descriptor));
}

absl::StatusOr<Bundle> Bundle::FromBuffer(std::string_view buffer,
                                          std::shared_ptr<const void> owner, std::string name) {
  return State::Make(HeldBytes{buffer, std::move(owner)}, std::move(name));
}

const std::vector<Bundle::File>& Bundle::files() const { return state_->files; }

absl::StatusOr<std::string> Bundle::Read(std::string_view name) const {
  GEARBOX_RETURN_IF_ERROR(state_->Check());
  const absl::StatusOr<const PackedFile*> file = bundle::FindFile(state_->packed, name);
  if (!file.ok()) return At(state_->whole.name, file.status());
  absl::StatusOr<std::string> contents = bundle::ReadContents(**file);
  GEARBOX_RETURN_IF_ERROR(state_->Check());
  if (!contents.ok()) return At(state_->whole.name, At((*file)->name, contents.status()));
  return contents;
}

absl::StatusOr<std::shared_ptr<const tflite::FlatBufferModel>> Bundle::OpenModel(
    std::string_view name) const {
  GEARBOX_RETURN_IF_ERROR(state_->Check());
  const ModelSource& whole = state_->whole;
  ModelSource source = whole;
  if (!name.empty() || !loader::HasModelIdentifier(whole.file.bytes)) {
    GEARBOX_ASSIGN_OR_RETURN(source, SourceOf(state_->packed, name, whole.name));
  }
  return std::move(source).Build(tflite::DefaultErrorReporter());
}

void RegisterBundleReader() {
  static constexpr BundleReader kReader = {OnlyModelOf, bundle::AppendExternalWeights};
  SetBundleReader(kReader);
}

}  // namespace gearbox
