// Answers questions on standard input, one to a line, for functions that no command shows bare.
// Text is given as "x" and its bytes in hexadecimal. Each answer is a line of numbers.

#include <cmath>
#include <cstdio>
#include <iostream>
#include <sstream>

#include "absl/strings/escaping.h"
#include "acceleration/experiments/bucketing.h"
#include "tools/report/statistics.h"

namespace gearbox::experiments {
namespace {

std::string Text(std::istream& words) {
  std::string word, bytes;
  words >> word;
  return absl::HexStringToBytes(word.substr(1), &bytes) ? bytes : "";
}

std::vector<double> Numbers(std::istream& words) {
  std::vector<double> numbers;
  for (double number = 0; words >> number;) numbers.push_back(number);
  return numbers;
}

std::vector<double> Answer(const std::string& question, std::istream& words) {
  if (question == "hash" || question == "namespace") {
    const std::string first = Text(words), second = Text(words);
    const std::vector<double> n = Numbers(words);
    if (question == "hash") return {Hash(first, second, static_cast<int>(n[0])).value_or(-1)};
    return {InNamespace(first, second, {n[0], n[1]}) ? 1.0 : 0.0};
  }
  const std::vector<double> n = Numbers(words);
  std::vector<double> answer;
  if (question == "ranges") {
    for (const Range range : ArmRanges(static_cast<int>(n[0]), n[1], {n.begin() + 2, n.end()})) {
      answer.insert(answer.end(), {range.start, range.end});
    }
  } else if (question == "choose") {
    std::vector<Range> ranges;
    for (size_t i = 1; i < n.size(); i += 2) ranges.push_back({n[i], n[i + 1]});
    answer.push_back(ChooseArm(n[0], ranges).value_or(-1));
  } else if (question == "geometric_mean") {
    report::Sample sample;
    for (const double logarithm : n) sample.Add(logarithm);
    const report::Interval mean = report::GeometricMean(sample, report::kAlpha);
    answer = {std::log(mean.low), std::log(mean.high)};
  }
  return answer;
}

}  // namespace
}  // namespace gearbox::experiments

int main() {
  for (std::string line, question; std::getline(std::cin, line);) {
    std::istringstream words(line);
    words >> question;
    for (const double number : gearbox::experiments::Answer(question, words)) {
      std::printf("%.17g ", number);
    }
    std::puts("");
  }
}
