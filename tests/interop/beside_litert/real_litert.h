#pragma once

#include <cstdint>
#include <vector>

// The output of a model with one int8 input and one int8 output, from the libLiteRt.so at
// `library`. Exits if a call fails.
std::vector<int8_t> RunInLiteRt(const char* library, const char* model_path,
                                const std::vector<int8_t>& input);
