// FlexBuffers, in which custom ops keep their options.

#pragma once

// No text is parsed here. To do that in the C locale, FlatBuffers would need its compiled part, and
// strtoll_l, which musl lacks.
#include "flatbuffers/base.h"
#undef FLATBUFFERS_LOCALE_INDEPENDENT
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include "flatbuffers/flexbuffers.h"
