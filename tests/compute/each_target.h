#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "hwy/targets.h"

namespace gearbox::testing {

// Runs a test as if the parameter were the best instruction set of the processor.
class EachTarget : public ::testing::TestWithParam<int64_t> {
 public:
  // Those that this machine has, among `wanted`.
  static auto Among(int64_t wanted) {
    std::vector<int64_t> targets;
    for (int64_t left = hwy::SupportedTargets() & wanted; left != 0; left &= left - 1) {
      targets.push_back(left & -left);
    }
    return ::testing::ValuesIn(targets);
  }

  static std::string Name(const ::testing::TestParamInfo<int64_t>& info) {
    return hwy::TargetName(info.param);
  }

 protected:
  EachTarget() { hwy::SetSupportedTargetsForTest(GetParam()); }
  ~EachTarget() override { hwy::SetSupportedTargetsForTest(0); }
};

}  // namespace gearbox::testing
