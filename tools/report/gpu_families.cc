#include "tools/report/gpu_families.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace gearbox::report {
namespace {

// The number that begins at most `distance` bytes after `word`, or 0.
int NumberAfter(std::string_view name, std::string_view word, size_t distance = 0) {
  const size_t at = name.find(word);
  if (at == std::string_view::npos) return 0;
  name.remove_prefix(at + word.size());
  const size_t digit = name.find_first_of("0123456789");
  int number = 0;
  if (digit <= distance) std::from_chars(name.data() + digit, name.data() + name.size(), number);
  return number;
}

bool IsOneOf(int number, std::initializer_list<int> numbers) {
  return std::find(numbers.begin(), numbers.end(), number) != numbers.end();
}

std::string MaliFamily(std::string_view name) {
  if (IsOneOf(NumberAfter(name, "mali_"), {200, 300, 400, 450, 470})) return "Utgard";
  if (const int t = NumberAfter(name, "mali_t"); t >= 600 && t < 900) return "Midgard";
  const int g = std::max(NumberAfter(name, "mali_g"), NumberAfter(name, "immortalis_g"));
  if (IsOneOf(g, {31, 51, 52, 71, 72, 76})) return "Bifrost";
  if (IsOneOf(g, {57, 68, 77, 78, 310, 510, 610, 615, 710, 715})) return "Valhall";
  if (IsOneOf(g, {1, 620, 625, 720, 725, 925})) return "5th Gen";
  return "";
}

std::string AdrenoFamily(std::string_view name) {
  const int number = NumberAfter(name, "adreno", std::string_view("_(tm)_").size());
  if (number == 702) return "6xx";  // A core of the sixth generation, under a later name.
  return number >= 200 && number < 1000 ? absl::StrCat(number / 100, "xx") : "";
}

std::string PowerVrFamily(std::string_view name) {
  constexpr std::pair<const char*, const char*> kMarks[] = {
      {"_sgx", "SGX"},     {"_rogue", "Rogue"}, {"_ax", "A-Series"},
      {"_bx", "B-Series"}, {"_cx", "C-Series"}, {"_dx", "D-Series"}};
  for (const auto& [mark, family] : kMarks) {
    if (absl::StrContains(name, mark)) return family;
  }
  return "";
}

std::string XclipseFamily(std::string_view name) {
  const int number = NumberAfter(name, "xclipse_");
  if (IsOneOf(number, {530, 920})) return "RDNA 2";
  return IsOneOf(number, {540, 940, 950}) ? "RDNA 3" : "";
}

struct Brand {
  const char* word;
  const char* name;
  std::string (*family)(std::string_view);
};

constexpr Brand kBrands[] = {{"mali_", "Mali", MaliFamily},
                             {"immortalis", "Mali", MaliFamily},
                             {"adreno", "Adreno", AdrenoFamily},
                             {"powervr", "PowerVR", PowerVrFamily},
                             {"xclipse", "Xclipse", XclipseFamily}};

}  // namespace

GpuLineage LineageOf(std::string_view name) {
  for (const Brand& brand : kBrands) {
    if (!absl::StrContains(name, brand.word)) continue;
    const std::string family = brand.family(name);
    return {brand.name, family.empty() ? "" : absl::StrCat(brand.name, " ", family)};
  }
  return {std::string(name.substr(0, name.find('_'))), ""};
}

}  // namespace gearbox::report
