// Classifies one input with the C API:  classify MODEL SETTINGS INPUT STATE_FOLDER
// INPUT holds the bytes of the model's input tensor, and the model gives int8 scores.

#include <stdio.h>
#include <stdlib.h>

#include "bindings/c/gearbox.h"

static void Check(GearboxError* error) {
  if (error == NULL) return;
  fprintf(stderr, "error: %s\n", GearboxErrorMessage(error));
  GearboxErrorDelete(error);
  exit(1);
}

static void LogEvent(void* stream, GearboxText* event) {
  fprintf(stream, "%s\n", GearboxTextData(event));
  GearboxTextDelete(event);
}

static GearboxRunner* Open(const char* model_path, const char* settings_path, const char* state) {
  GearboxModel* model;
  GearboxSettings* settings;
  GearboxRunner* runner;
  GearboxOptions* options = GearboxOptionsCreate();
  Check(GearboxModelFromFile(model_path, &model));
  Check(GearboxSettingsFromFile(settings_path, NULL, &settings));
  Check(GearboxOptionsSet(options, "state_dir", state));
  Check(GearboxOptionsSetListener(options, LogEvent, stderr));
  Check(GearboxRunnerOpen(model, settings, options, &runner));
  GearboxOptionsDelete(options);  // The runner keeps what it needs of these three.
  GearboxSettingsDelete(settings);
  GearboxModelDelete(model);
  return runner;
}

static void Fill(GearboxTensor* input, const char* path) {
  const size_t size = GearboxTensorByteSize(input);
  FILE* file = fopen(path, "rb");
  if (file == NULL || fread(GearboxTensorData(input), 1, size, file) != size || getc(file) != EOF) {
    fprintf(stderr, "error: %s must hold %zu bytes\n", path, size);
    exit(1);
  }
  fclose(file);
}

static void PrintBest(GearboxTensor* output) {
  if (GearboxTensorType(output) != kGearboxInt8 || GearboxTensorByteSize(output) == 0) {
    fputs("error: the model's first output must hold int8 scores\n", stderr);
    exit(1);
  }
  const int8_t* scores = GearboxTensorData(output);
  size_t best = 0;
  for (size_t i = 1; i < GearboxTensorByteSize(output); ++i) {
    if (scores[i] > scores[best]) best = i;
  }
  const int steps = scores[best] - GearboxTensorZeroPoint(output);
  printf("class %zu, score %.2f\n", best, GearboxTensorScale(output) * (float)steps);
}

int main(int argc, char** argv) {
  if (argc != 5) {
    fputs("Usage: classify MODEL SETTINGS INPUT STATE_FOLDER\n", stderr);
    return 2;
  }
  GearboxRunner* runner = Open(argv[1], argv[2], argv[4]);
  Fill(GearboxRunnerInput(runner, 0), argv[3]);
  Check(GearboxRunnerRun(runner));
  PrintBest(GearboxRunnerOutput(runner, 0));

  GearboxText* record;
  Check(GearboxRunnerRecord(runner, &record));
  puts(GearboxTextData(record));
  GearboxTextDelete(record);
  GearboxRunnerDelete(runner);
  return 0;
}
