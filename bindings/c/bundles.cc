// Bundles of models and other files.

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "bindings/c/handles.h"
#include "runtime/bundle/bundle.h"

struct GearboxBundle {
  gearbox::Bundle bundle;
};

namespace gearbox::c_api {
namespace {

absl::StatusOr<GearboxBundle> HandleFor(absl::StatusOr<Bundle> bundle) {
  if (!bundle.ok()) return bundle.status();
  return GearboxBundle{*std::move(bundle)};
}

const Bundle::File* FileAt(const GearboxBundle* bundle, size_t position) {
  return position < GearboxBundleFileCount(bundle) ? &bundle->bundle.files()[position] : nullptr;
}

}  // namespace

extern "C" {

GearboxError* GearboxBundleFromFile(const char* path, GearboxBundle** bundle) {
  return Make(__func__, {{"path", path}}, bundle,
              [&] { return HandleFor(Bundle::FromFile(path)); });
}

GearboxError* GearboxBundleFromDescriptor(int descriptor, uint64_t offset, uint64_t length,
                                          GearboxBundle** bundle) {
  return Make(__func__, {}, bundle,
              [&] { return HandleFor(Bundle::FromDescriptor(descriptor, offset, length)); });
}

GearboxError* GearboxBundleFromBuffer(const void* data, size_t size,
                                      void (*release)(void* user_data), void* user_data,
                                      GearboxBundle** bundle) {
  const absl::StatusOr<HeldBytes> held = HoldBuffer(data, size, release, user_data);
  return Make(__func__, {{"data", data}}, bundle, [&]() -> absl::StatusOr<GearboxBundle> {
    GEARBOX_RETURN_IF_ERROR(held.status());
    return HandleFor(Bundle::FromBuffer(held->bytes, held->owner));
  });
}

void GearboxBundleDelete(GearboxBundle* bundle) { delete bundle; }

size_t GearboxBundleFileCount(const GearboxBundle* bundle) {
  return bundle == nullptr ? 0 : bundle->bundle.files().size();
}

const char* GearboxBundleFileName(const GearboxBundle* bundle, size_t position) {
  const Bundle::File* file = FileAt(bundle, position);
  return file == nullptr ? nullptr : file->name.c_str();
}

uint64_t GearboxBundleFileSize(const GearboxBundle* bundle, size_t position) {
  const Bundle::File* file = FileAt(bundle, position);
  return file == nullptr ? 0 : file->size;
}

int32_t GearboxBundleFileIsModel(const GearboxBundle* bundle, size_t position) {
  const Bundle::File* file = FileAt(bundle, position);
  return file != nullptr && file->is_model ? 1 : 0;
}

GearboxError* GearboxBundleRead(const GearboxBundle* bundle, const char* name, void* data,
                                size_t size) {
  const Required required = {{"bundle", bundle}, {"name", name}, {"data", UnlessEmpty(data, size)}};
  return Call(__func__, required, [&]() -> absl::Status {
    GEARBOX_ASSIGN_OR_RETURN(const std::string contents, bundle->bundle.Read(name));
    if (contents.size() != size)
      return Invalid(name, " has ", contents.size(), " bytes, not ", size);
    std::copy(contents.begin(), contents.end(), static_cast<char*>(data));
    return absl::OkStatus();
  });
}

GearboxError* GearboxModelFromBundle(const GearboxBundle* bundle, const char* name,
                                     GearboxModel** model) {
  return Make(__func__, {{"bundle", bundle}}, model, [&]() -> absl::StatusOr<GearboxModel> {
    GEARBOX_ASSIGN_OR_RETURN(auto opened, bundle->bundle.OpenModel(name == nullptr ? "" : name));
    return GearboxModel{std::move(opened)};
  });
}

}  // extern "C"

}  // namespace gearbox::c_api
