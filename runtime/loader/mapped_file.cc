#include "runtime/loader/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/status_macros.h"

namespace gearbox::loader {
namespace {

absl::Status SystemError(const char* action) {
  return Invalid("cannot ", action, " it: ", std::generic_category().message(errno));
}

}  // namespace

absl::StatusOr<std::unique_ptr<MappedFile>> MappedFile::Open(const char* path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return SystemError("open");
  auto file = Map(descriptor, 0, std::nullopt);
  close(descriptor);
  return file;
}

absl::StatusOr<std::unique_ptr<MappedFile>> MappedFile::Map(int descriptor, uint64_t offset,
                                                            std::optional<uint64_t> length) {
  if (descriptor < 0) {
    return Invalid("it is not open. An Android asset has one only if it is stored uncompressed");
  }
  struct stat facts{};
  if (fstat(descriptor, &facts) != 0) return SystemError("examine");
  if (!S_ISREG(facts.st_mode)) return Invalid("it is not a regular file");
  const auto file_size = static_cast<uint64_t>(facts.st_size);
  if (offset > file_size || length.value_or(0) > file_size - offset) {
    return Invalid(length.value_or(0), " bytes at offset ", offset, " do not fit in a file of ",
                   file_size, " bytes");
  }
  const uint64_t size = length.value_or(file_size - offset);
  const uint64_t lead = offset % static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  if (size > SIZE_MAX - lead) return OverLimit("it does not fit the address space");

  std::unique_ptr<MappedFile> file(new MappedFile);
  if (size == 0) return file;
  void* mapping = mmap(nullptr, lead + size, PROT_READ, MAP_PRIVATE, descriptor,
                       static_cast<off_t>(offset - lead));
  if (mapping == MAP_FAILED) return SystemError("map");
  file->mapping_ = mapping;
  file->mapping_size_ = lead + size;
  file->bytes_ = {static_cast<const char*>(mapping) + lead, static_cast<size_t>(size)};
  file->pages_.emplace(file->bytes_);
  return file;
}

MappedFile::~MappedFile() {
  pages_.reset();
  if (mapping_ != nullptr) munmap(mapping_, mapping_size_);
}

}  // namespace gearbox::loader
