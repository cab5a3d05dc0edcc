#include "base/library_file.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace gearbox {
namespace {

constexpr unsigned char kElfClass = sizeof(void*) == 8 ? ELFCLASS64 : ELFCLASS32;

class OpenFile {
 public:
  explicit OpenFile(const std::string& path)
      : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  bool Stat(struct stat& facts) const { return fstat(descriptor_, &facts) == 0; }
  bool Read(void* into, size_t bytes, uint64_t offset) const {
    return pread(descriptor_, into, bytes, static_cast<off_t>(offset)) ==
           static_cast<ssize_t>(bytes);
  }

 private:
  int descriptor_;
};

#ifdef __GLIBC__

// The folders that the loader searches on behalf of this code, in order.
std::vector<std::string> SearchFolders() {
  Dl_info self;
  void* module = nullptr;  // A link map, which serves as a handle.
  Dl_serinfo size;
  if (dladdr1(&kElfClass, &self, &module, RTLD_DL_LINKMAP) == 0 ||
      dlinfo(module, RTLD_DI_SERINFOSIZE, &size) != 0) {
    return {};
  }
  std::vector<Dl_serinfo> block(size.dls_size / sizeof(Dl_serinfo) + 1, size);
  if (dlinfo(module, RTLD_DI_SERINFO, block.data()) != 0) return {};
  const Dl_serpath* entries = block[0].dls_serpath;
  std::vector<std::string> folders(size.dls_cnt);
  for (size_t index = 0; index < folders.size(); ++index) folders[index] = entries[index].dls_name;
  return folders;
}

#else

std::vector<std::string> SearchFolders() {
  const char* variable = std::getenv("LD_LIBRARY_PATH");
  const std::string list = variable == nullptr ? "" : variable;
  std::vector<std::string> folders;
  for (size_t start = 0, end = 0; start < list.size(); start = end + 1) {
    end = std::min(list.find(':', start), list.size());
    folders.push_back(list.substr(start, end - start));
  }
  if (Dl_info self; dladdr(&kElfClass, &self) != 0 && self.dli_fname != nullptr) {
    const std::string own = self.dli_fname;
    folders.push_back(own.substr(0, own.rfind('/')));
  }
  for (const std::string root : {"/system", "/odm", "/vendor", "", "/usr/local", "/usr"}) {
    if (sizeof(void*) == 8) folders.push_back(root + "/lib64");
    folders.push_back(root + "/lib");
  }
  return folders;
}

#endif

bool IsBareName(const std::string& path) { return path.find('/') == std::string::npos; }

// Where the loader may find `path`, in order, leaving out its cache.
std::vector<std::string> Places(const std::string& path) {
  if (!IsBareName(path)) return {path};
  std::vector<std::string> places = SearchFolders();
  for (std::string& place : places) place.append("/").append(path);
  return places;
}

bool IsCutShort(const OpenFile& file, uint64_t size) {
  ElfW(Ehdr) header;
  if (!file.Read(&header, sizeof(header), 0) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_ident[EI_CLASS] != kElfClass) {
    return false;
  }
  std::vector<ElfW(Phdr)> segments(header.e_phnum);
  if (!file.Read(segments.data(), segments.size() * sizeof(ElfW(Phdr)), header.e_phoff))
    return true;
  return std::any_of(segments.begin(), segments.end(), [size](const auto& segment) {
    return segment.p_type == PT_LOAD &&
           (segment.p_offset > size || segment.p_filesz > size - segment.p_offset);
  });
}

}  // namespace

std::string LibraryStamp(const std::string& path) {
  std::vector<std::string> places = Places(path);
  // The loader does not tell what its cache holds, so the cache's own file stands for that:
  // installing a library renews it. People also copy over those in /usr/local/lib by hand.
  if (IsBareName(path)) places.insert(places.end(), {"/etc/ld.so.cache", "/usr/local/lib/" + path});
  std::string stamp;
  for (const std::string& place : places) {
    // Android loads "app.apk!/lib/x.so" from inside the archive.
    const std::string file = place.substr(0, place.find("!/"));
    struct stat facts{};
    if (stat(place.c_str(), &facts) != 0 && stat(file.c_str(), &facts) != 0) continue;
    // The time of the last change of status catches a new file that was given the old one's date.
    for (const int64_t number : {int64_t{facts.st_size}, int64_t{facts.st_mtim.tv_sec},
                                 int64_t{facts.st_ctim.tv_sec}, int64_t{facts.st_ctim.tv_nsec}}) {
      stamp.append(std::to_string(number)).append(" ");
    }
  }
  return stamp.empty() ? "missing" : stamp;
}

std::string WhyUnsafeToLoad(const std::string& path) {
  if (path.empty() || path.find('\0') != std::string::npos) {
    return "the name of a library can neither be empty nor hold a null character";
  }
  for (const std::string& place : Places(path)) {
    const OpenFile file(place);
    struct stat facts{};
    if (!file.Stat(facts)) continue;
    if (!S_ISREG(facts.st_mode)) return place + ": not a regular file";
    return IsCutShort(file, facts.st_size) ? place + ": the library is cut short" : "";
  }
  return "";
}

}  // namespace gearbox
