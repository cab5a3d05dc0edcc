// What the manual's C++ snippets may use without declaring it.

#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "acceleration/experiments/events.h"
#include "acceleration/runner.h"
#include "acceleration/updates.h"
#include "acceleration/validation/child.h"
#include "configuration/settings_file.h"
#include "configuration/settings_json.h"
#include "runtime/bundle/bundle.h"
#include "runtime/interpreter_builder.h"
#include "runtime/kernels/register.h"
#include "schema/configuration_generated.h"

extern int argc;
extern char** argv;
extern std::string app_data_folder;
extern std::string bytes_of_input_0;
extern std::string downloaded;
extern std::vector<float> pixels;
extern gearbox::Settings settings;
extern gearbox::RunnerOptions options;
extern std::unique_ptr<gearbox::Runner> runner;
extern std::unique_ptr<tflite::Interpreter> interpreter;

void AddMyOps(tflite::MutableOpResolver& resolver);
double Cosine(std::string_view a, std::string_view b);
bool Upload(std::string_view lines);
