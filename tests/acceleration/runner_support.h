// Models, policies and plugins for the tests of Runner.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "acceleration/runner.h"

namespace gearbox::testing {

enum class Memory { kNone, kVariableTensor, kResource };

// Takes float32 [N, 2] to the same shape, through an ADD and then a MUL. With memory, each run adds
// its input to a total that the result depends on. It has the signature "main", from "x" to "y".
std::shared_ptr<const tflite::FlatBufferModel> SmallModel(Memory memory = Memory::kNone);
std::shared_ptr<const tflite::FlatBufferModel> ModelFrom(std::string bytes);

// Aborts if the JSON is faulty.
Settings SettingsFrom(const std::string& json);
inline Settings KernelsOnly() { return SettingsFrom("{disable_default_delegates: true}"); }
// A policy's candidate on FaultPlugin. `options` is "key:value;key:value".
std::string Faulty(const std::string& name, const std::string& options);
// The same candidate, in a child process.
std::string Isolated(const std::string& candidate);
inline constexpr char kXnnpack[] = "{name: 'xnnpack', tflite_settings: {delegate: XNNPACK}}";
// A policy's field that lets a fault reach production.
inline constexpr char kUnvalidated[] = "validation: {enabled: false}";
Settings PolicyOf(const std::vector<std::string>& candidates, const std::string& fields = "");

// Fills the input with values that depend on `seed`, and runs. Empty if the run fails.
std::vector<float> RunWith(Entry& entry, int seed);

// An empty one, among the test's temporary files.
std::string NewFolder();

// Each attempt as "candidate outcome".
std::vector<std::string> Attempts(const Runner& runner);

}  // namespace gearbox::testing
