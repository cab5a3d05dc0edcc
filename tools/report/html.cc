// The report as one page.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/version.h"
#include "tools/report/markup.h"
#include "tools/report/model_sections.h"
#include "tools/report/render.h"
#include "tools/report/rules.h"
#include "tools/report/style.h"
#include "tools/report/wording.h"

namespace gearbox::report {
namespace {

using absl::StrAppend;
using absl::StrCat;

constexpr size_t kMostModels = 8;

std::string List(const std::vector<std::string>& sentences, const char* kind) {
  std::string html = StrCat("<ul class=\"", kind, "\">");
  for (const std::string& sentence : sentences) StrAppend(&html, "<li>", Escape(sentence), "</li>");
  return html + "</ul>";
}

std::string Verdict(const ArmResult& arm, const ArmResult& control) {
  constexpr const char* kKinds[] = {"ship", "except", "stop", "wait"};
  std::string html =
      StrCat("<section class=\"verdict ", kKinds[static_cast<int>(arm.judgement.advice)],
             "\"><p class=\"eyebrow\">", Name(arm.plan.name), " against ", Name(control.plan.name),
             "</p><h2>", AdviceLabel(arm.judgement.advice), "</h2>");
  html += List(arm.judgement.reasons, "reasons");
  if (arm.more_devices) StrAppend(&html, "<p class=\"need\">", DescribeNeed(arm), "</p>");
  if (const std::string rules = RulesText(RulesFor(arm, control.plan)); !rules.empty()) {
    html += "<p class=\"quiet\">Add to the policy, to keep it off those devices:</p><pre>";
    for (const std::string_view line : absl::StrSplit(rules, '\n')) {
      StrAppend(&html, Escape(line), "\n");
    }
    html += "</pre>";
  }
  if (!arm.judgement.caveats.empty()) html += List(arm.judgement.caveats, "caveats");
  return html + "</section>\n";
}

std::string Counts(const std::map<std::string, int64_t>& counts) {
  std::vector<std::pair<int64_t, std::string_view>> largest_first;
  for (const auto& [name, count] : counts) largest_first.emplace_back(-count, name);
  std::sort(largest_first.begin(), largest_first.end());
  std::string html;
  for (const auto& [negated, name] : largest_first) {
    StrAppend(&html, "<div>", Name(name), " <span class=\"quiet\">", FormatCount(-negated),
              "</span></div>");
  }
  return html.empty() ? "–" : html;
}

std::string Arms(const Analysis& analysis) {
  std::string html = "<div class=\"scroll\"><table><thead><tr><td></td>";
  for (const ArmResult& arm : analysis.arms) {
    StrAppend(&html, "<th scope=\"col\">", Name(arm.plan.name), "</th>");
  }
  html += "</tr></thead><tbody>\n";
  const auto add = [&](const char* label, const auto& cell) {
    StrAppend(&html, "<tr><th scope=\"row\">", label, "</th>");
    for (const ArmResult& arm : analysis.arms) StrAppend(&html, "<td>", cell(arm), "</td>");
    html += "</tr>\n";
  };
  const double total = static_cast<double>(analysis.trial->devices.size());
  add("Devices", [&](const ArmResult& arm) {
    return Captioned(FormatCount(arm.devices),
                     StrCat(FormatShare(static_cast<double>(arm.devices) / total), ", planned ",
                            FormatShare(arm.plan.share)));
  });
  add("Runs", [](const ArmResult& arm) {
    return Captioned(FormatCount(arm.runs), StrCat("in ", FormatCount(arm.launches), " launches"));
  });
  add("Events missing", [](const ArmResult& arm) {
    return Captioned(FormatCount(arm.missing_events),
                     StrCat("from ", FormatCount(arm.with_gaps), " devices"));
  });
  add("Last ran on", [](const ArmResult& arm) { return Counts(arm.candidates); });
  for (const Incident incident : {kCrashed, kFellBack, kLeftArm, kWithheld}) {
    add(kIncidentNames[incident].label, [&](const ArmResult& arm) {
      const Interval rate = Rate(arm.Of(incident), kAlpha);
      return Captioned(FormatShare(rate.estimate), FormatShareRange(rate));
    });
  }
  add("Why they fell back", [](const ArmResult& arm) { return Counts(arm.fallback_causes); });
  add("Why it was withheld", [](const ArmResult& arm) { return Counts(arm.withheld_causes); });
  add("Why they left", [](const ArmResult& arm) { return Counts(arm.guardrails); });
  return Section(
      "What really ran",
      StrCat("A device counts in the arm that it was assigned, whatever it ended up on.",
             analysis.trial->models.size() > 1 ? " These figures are over all models." : ""),
      html + "</tbody></table></div>");
}

std::string Checks(const Analysis& analysis) {
  const SampleRatio& ratio = analysis.sample_ratio;
  std::string html = StrCat(IsMismatch(ratio) ? "<ul><li class=\"flag\">" : "<ul><li>",
                            "The arms' sizes ", DescribeFit(ratio), ".</li>");
  for (const std::string& warning : analysis.warnings) {
    StrAppend(&html, "<li>", Escape(warning), "</li>");
  }
  if (analysis.trial->models.size() > kMostModels) {
    StrAppend(&html, "<li>This page shows ", kMostModels,
              " of the models, and the JSON has all.</li>");
  }
  return StrCat("<section><h2>Checks on the data</h2>", html, "</ul></section>\n");
}

std::string Experiment(const Analysis& analysis, size_t index, const std::string& period) {
  const std::vector<ArmResult>& arms = analysis.arms;
  std::string html = StrCat(
      "<article id=\"experiment-", index, "\"><p class=\"eyebrow\">Gearbox experiment</p><h1>",
      Name(analysis.trial->key), "</h1><p class=\"quiet\">",
      FormatCount(static_cast<int64_t>(analysis.trial->devices.size())), " devices in ",
      arms.size(), " arms", period.empty() ? "" : ", ", period, "</p>\n");
  for (size_t arm = 1; arm < arms.size(); ++arm) html += Verdict(arms[arm], arms[0]);
  for (size_t arm = 1; arm < arms.size(); ++arm) {
    for (const int model : ModelsToShow(arms[arm], kMostModels)) {
      html += ModelSections(analysis, arms[arm], model);
    }
  }
  for (const int model : ModelsToShow(arms[0], kMostModels)) html += Distributions(analysis, model);
  return StrCat(html, Arms(analysis), Checks(analysis), "</article>\n");
}

std::string Footer(const InputSummary& input) {
  std::string html = StrCat("<footer><p>", DescribeInput(input), "</p>");
  if (input.skipped > 0) {
    html += "<details><summary>The first bad lines</summary><ul>";
    for (const BadLine& bad : input.bad_lines) {
      StrAppend(&html, "<li>", Name(bad.file), ":", bad.line, ": ", Escape(bad.reason), "</li>");
    }
    html += "</ul></details>";
  }
  return StrCat(html,
                "<p>A verdict rests on several tests that share one 5% chance of a false alarm, so "
                "it asks for more than any single 95% interval. Made by Gearbox ",
                kVersion, ".</p></footer>\n");
}

}  // namespace

std::string RenderHtml(const Report& report) {
  const std::vector<Analysis>& all = report.experiments;
  std::string html = StrCat(
      "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" "
      "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<title>",
      all.size() == 1 ? Escape(all[0].trial->key) : "Experiments", " · Gearbox</title>\n<style>\n",
      std::string_view(reinterpret_cast<const char*>(kReportStyle), sizeof kReportStyle),
      "</style></head><body><main>\n");
  if (all.empty()) html += "<h1>No experiment has any events yet</h1>\n";
  if (all.size() > 1) {
    html += "<nav>";
    for (size_t i = 0; i < all.size(); ++i) {
      StrAppend(&html, "<a href=\"#experiment-", i, "\">", Name(all[i].trial->key), "</a>");
    }
    html += "</nav>\n";
  }
  for (size_t i = 0; i < all.size(); ++i)
    html += Experiment(all[i], i, DescribePeriod(report.period));
  return StrCat(html, Footer(report.input), "</main></body></html>\n");
}

}  // namespace gearbox::report
