// The release of LiteRT whose interfaces these headers follow. GearboxVersion() is Gearbox's own.

#pragma once

#define TF_MAJOR_VERSION 2
#define TF_MINOR_VERSION 19
#define TF_PATCH_VERSION 0
#define TF_VERSION_STRING "2.19.0"
#define TFLITE_VERSION_STRING TF_VERSION_STRING
#define TFLITE_EXTENSION_APIS_VERSION_STRING TF_VERSION_STRING
#define TFLITE_SCHEMA_VERSION 3
