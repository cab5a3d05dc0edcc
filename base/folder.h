// Folders that several processes share. Errors begin with the path.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace gearbox {

// With its parents. The empty path is the current folder.
absl::Status MakeFolder(const std::string& path);

// The names in a folder, sorted; none if it cannot be read.
std::vector<std::string> ListFolder(const std::string& path);

// Among the files whose names end in `suffix`, deletes those changed longest ago until both caps
// hold. Also deletes what killed writers left of their atomic writes. Up to `max_files` more are
// spared, if `is_precious` says so of their names.
void TrimFolder(const std::string& path, std::string_view suffix, size_t max_files,
                uint64_t max_bytes, const std::function<bool(std::string_view)>& is_precious = {});

// Text that changes when the file is replaced or edited, without reading it. Follows links.
std::string FileStamp(const std::string& path);

}  // namespace gearbox
