#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/shape.h"
#include "runtime/c/types.h"

namespace gearbox::core {

// State that ops share across subgraphs and runs. A resource tensor holds the key of one entry.
// Copyable, so that a failed run can be undone.
struct Resources {
  struct Variable {
    TfLiteType type = kTfLiteNoType;  // Until first assigned.
    Shape shape;
    std::vector<char> bytes;
  };

  // Keys and values are strings, or the bytes of numbers. Imported once, and never changed.
  struct HashTable {
    using Entries = std::map<std::string, std::string, std::less<>>;

    TfLiteType key_type = kTfLiteNoType;
    TfLiteType value_type = kTfLiteNoType;
    std::shared_ptr<const Entries> entries;
  };

  std::map<std::pair<std::string, std::string>, int> variable_keys;  // By container and name.
  std::map<int, Variable> variables;
  uint64_t variable_bytes = 0;
  std::map<int, HashTable> hash_tables;
  std::set<int> initializers_run;  // Subgraph indices.
};

}  // namespace gearbox::core
