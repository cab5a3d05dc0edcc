// The pieces that the page is made of. Everything from a log passes through Escape, or through
// Name, which calls it. The other arguments here are HTML.

#pragma once

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "tools/report/charts.h"

namespace gearbox::report {

// Isolated, so that right-to-left text cannot reorder its neighbours.
inline std::string Name(std::string_view text) {
  return absl::StrCat("<bdi>", Escape(text), "</bdi>");
}

inline std::string Section(std::string_view title, std::string_view explanation,
                           std::string_view body) {
  return absl::StrCat("<section><h2>", title, "</h2><p class=\"quiet\">", explanation, "</p>\n",
                      body, "</section>\n");
}

inline std::string Captioned(std::string_view main, std::string_view caption) {
  return absl::StrCat(main, "<small>", caption, "</small>");
}

inline std::string Row(std::string_view label, std::string_view chart, std::string_view value,
                       std::string_view kind = "") {
  return absl::StrCat("<div class=\"row ", kind, "\"><div class=\"label\">", label, "</div>", chart,
                      "<div class=\"value\">", value, "</div></div>\n");
}

inline std::string ScaleRow(const Axis& axis) { return Row("", AxisLabels(axis), "", "scale"); }

}  // namespace gearbox::report
