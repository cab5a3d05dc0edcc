// The main() of tests that validate candidates in a child process, as an app does.

#include <gtest/gtest.h>

#include "acceleration/validation/child.h"

int main(int argc, char** argv) {
  gearbox::ServeValidationIfAsked(argc, argv);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
