#pragma once

#include <memory>

#include "runtime/model.h"

struct TfLiteModel {
  std::shared_ptr<const tflite::FlatBufferModel> model;
};
