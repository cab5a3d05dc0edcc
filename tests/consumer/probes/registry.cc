#include <cstdio>
#include <string>

#include "configuration/delegate_registry.h"

int main() {
  for (const std::string& name : gearbox::PluginRegistry::Global().Names()) {
    std::printf("%s ", name.c_str());
  }
}
