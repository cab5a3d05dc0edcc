#include "tools/report/exceptions.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "tools/report/gpu_families.h"
#include "tools/report/wording.h"

namespace gearbox::report {
namespace {

// One group, or GPUs of one brand.
struct Found {
  std::vector<size_t> groups;
  int model;
  Harm harm;
  double alpha;
};

class Search {
 public:
  Search(Breakdown& breakdown, const HarmTests& tests) : breakdown_(breakdown), tests_(tests) {}

  std::vector<Exception> Run(double alpha) {
    while (std::optional<Found> found = Clearest(alpha)) {
      const size_t start = found->groups.front();
      if (KindOf(start) == GroupKind::kFamily || KindOf(start) == GroupKind::kBrand) {
        found->groups = GpusThatShare(start, *found, /*is_proven=*/true);
      }
      for (const size_t group : found->groups) breakdown_.SetAside(group);
      Widen(start, *found);
      Keep(*std::move(found));
    }
    breakdown_.RestoreAll();
    std::vector<Exception> exceptions;
    for (const Found& found : kept_) exceptions.push_back(Describe(found));
    for (const Found& found : kept_) {
      for (const size_t group : found.groups) breakdown_.SetAside(group);
    }
    return exceptions;
  }

 private:
  GroupKind KindOf(size_t group) const { return breakdown_.group(group).kind; }

  std::optional<Found> Clearest(double alpha) const {
    std::optional<Found> clearest;
    // Of groups with the same devices, the first is named.
    constexpr double kTie = 1e-6;
    double strongest = 0;
    for (const Segment& segment : breakdown_.segments()) {
      if (segment.is_repeat) continue;
      const double level = LevelOf(segment, tests_, alpha);
      const Finding finding = tests_.Clearest(breakdown_.Of(segment), Levels::All(level));
      const double evidence = finding.surplus - std::log(level);
      if (!finding.harm || evidence <= strongest + kTie) continue;
      strongest = evidence;
      clearest = {{segment.group}, segment.model, *finding.harm, level};
    }
    return clearest;
  }

  // A rate must be nearer to the whole group's than to no harm, and a mean must lean that way by
  // itself. If the group `is_proven` harmed but no GPU stands out, the bar is lowered until one
  // does.
  std::vector<size_t> GpusThatShare(size_t group, const Found& found, bool is_proven) const {
    const Harm& harm = found.harm;
    const double of_all = tests_.Excess(harm, breakdown_.Of({group}, found.model));
    std::vector<size_t> clear, worse, seen;
    for (size_t gpu = 0; gpu < breakdown_.groups(); ++gpu) {
      if (KindOf(gpu) != GroupKind::kGpu || !breakdown_.Contains(group, gpu)) continue;
      const Contrast contrast = breakdown_.Of({gpu}, found.model);
      if (contrast.arm.devices == 0) continue;
      const double excess = tests_.Excess(harm, contrast);
      seen.push_back(gpu);
      if (excess > 0) worse.push_back(gpu);
      if (harm.is_rate() ? 2 * excess >= of_all : tests_.LeansWorse(harm.figure, contrast)) {
        clear.push_back(gpu);
      }
    }
    return !clear.empty() || !is_proven ? clear : !worse.empty() ? worse : seen;
  }

  // Whether some SoC or device model of a GPU is clearly fine.
  bool HasPartThatGains(size_t gpu, int model) const {
    const auto gains = [&](const Segment& part) {
      if (part.model != model || !breakdown_.Contains(gpu, part.group)) return false;
      const Contrast contrast = breakdown_.Of(part);
      return Ratio(contrast.effects[kMedian], kAlpha).high < 1 &&
             contrast.arm.incidents[kCrashed] + contrast.arm.incidents[kLeftArm] == 0;
    };
    return std::any_of(breakdown_.segments().begin(), breakdown_.segments().end(), gains);
  }

  void Widen(size_t start, Found& found) {
    for (size_t wider = breakdown_.Wider(start); wider < breakdown_.groups();
         wider = breakdown_.Wider(wider)) {
      const Contrast rest = breakdown_.Of({wider}, found.model);
      const bool is_gpu = KindOf(wider) == GroupKind::kGpu;
      if (rest.arm.devices == 0 && !is_gpu) continue;
      if (tests_.Clearest(rest, Levels::All(kAlpha)).harm != found.harm) return;
      if (is_gpu && HasPartThatGains(wider, found.model)) return;
      if (is_gpu) found.groups.clear();
      for (const size_t gpu : GpusThatShare(wider, found, /*is_proven=*/is_gpu)) {
        found.groups.push_back(gpu);
        breakdown_.SetAside(gpu);
      }
    }
  }

  // Drops what it covers, and joins the GPUs of one brand that have one harm.
  void Keep(Found found) {
    const auto brand = [&](const Found& of) {
      const Group& group = breakdown_.group(of.groups.front());
      return group.kind == GroupKind::kGpu ? LineageOf(group.name).brand : "";
    };
    std::vector<Found> others;
    for (Found& old : kept_) {
      const auto covers = [&](size_t group) { return breakdown_.Contains(group, old.groups[0]); };
      if (std::any_of(found.groups.begin(), found.groups.end(), covers)) continue;
      if (old.harm == found.harm && old.model == found.model && !brand(old).empty() &&
          brand(old) == brand(found)) {
        found.groups.insert(found.groups.end(), old.groups.begin(), old.groups.end());
      } else {
        others.push_back(std::move(old));
      }
    }
    std::sort(found.groups.begin(), found.groups.end());
    kept_ = std::move(others);
    kept_.push_back(std::move(found));
  }

  Exception Describe(const Found& found) const {
    Group group = breakdown_.group(found.groups.front());
    if (found.groups.size() > 1) {
      std::vector<std::string>& names = group.when.front().values;
      names.clear();
      for (const size_t gpu : found.groups) names.push_back(breakdown_.group(gpu).name);
      group.heading = "GPUs";
      group.name = FormatList(names);
    }
    return {std::move(group), found.model, found.harm, breakdown_.Of(found.groups, found.model),
            found.alpha};
  }

  Breakdown& breakdown_;
  const HarmTests& tests_;
  std::vector<Found> kept_;
};

}  // namespace

double LevelOf(const Segment& segment, const HarmTests& tests, double alpha) {
  return alpha * segment.share / static_cast<double>(tests.count());
}

std::vector<Exception> SetAsideHarmed(Breakdown& breakdown, const HarmTests& tests, double alpha) {
  return Search(breakdown, tests).Run(alpha);
}

}  // namespace gearbox::report
