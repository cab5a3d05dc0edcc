// A stand-in for the NDK's header, as it is at API level 24.

#pragma once

#define PROP_VALUE_MAX 92

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

struct prop_info;

int __system_property_get(const char* name, char* value);
const prop_info* __system_property_find(const char* name);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
