// A stand-in for the part of the NDK's header that the manual's example uses.

#pragma once

#include <sys/types.h>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

struct AAsset;
struct AAssetManager;

enum { AASSET_MODE_RANDOM = 1 };

AAsset* AAssetManager_open(AAssetManager* manager, const char* name, int mode);
int AAsset_openFileDescriptor64(AAsset* asset, off64_t* start, off64_t* length);
void AAsset_close(AAsset* asset);
}
// NOLINTEND(readability-identifier-naming)
