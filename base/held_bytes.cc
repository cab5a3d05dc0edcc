#include "base/held_bytes.h"

#include <utility>

#include "base/pages.h"
#include "base/status_macros.h"

namespace gearbox {

absl::StatusOr<HeldBytes> Hold(absl::StatusOr<std::unique_ptr<MappedFile>> file) {
  if (!file.ok()) return file.status();
  const std::string_view bytes = (*file)->bytes();
  return HeldBytes{bytes, *std::move(file)};
}

absl::StatusOr<HeldBytes> AllocateHeldBytes(size_t size) {
  // Vector loads may overrun a constant at the very end.
  constexpr size_t kSlack = 64;
  const auto pages = std::make_shared<Pages>(size + kSlack, size);
  if (pages->data() == nullptr) return OverLimit("there is no memory for its ", size, " bytes");
  return HeldBytes{{pages->data(), size}, pages};
}

absl::Status CheckHeldBytes(const HeldBytes& held) {
  const MappedFile* file = MappedFile::Holding(held.bytes.data());
  return file == nullptr ? absl::OkStatus() : file->Check();
}

}  // namespace gearbox
