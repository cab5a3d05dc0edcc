// For messages about a name that someone wrote.

#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace gearbox::encoding {

// In double quotes and shortened if it is long.
std::string Quoted(absl::string_view text);

// In lower case and without underscores.
std::string Folded(absl::string_view name);

size_t EditDistance(absl::string_view a, absl::string_view b);

// The few names that `written` is a slip or a part of, if any.
std::vector<absl::string_view> NearestNames(absl::string_view written,
                                            const std::vector<absl::string_view>& names);

// Offers the nearest names, or else the whole list.
std::string Suggest(absl::string_view written, const std::vector<absl::string_view>& names);

}  // namespace gearbox::encoding
