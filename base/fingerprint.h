// Hashes that stay the same across processes, devices and releases (XXH3). They detect change and
// damage, and are no defence against forgery.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace gearbox {

uint64_t Checksum(std::string_view bytes, uint64_t seed = 0);

// 32 hexadecimal digits.
std::string Fingerprint(std::string_view bytes);
// The same value. A large input is read in pieces, and `on_read` is given each once it is done.
std::string Fingerprint(std::string_view bytes, void (*on_read)(std::string_view piece));
// Of a sequence: moving bytes from one piece to the next changes it.
std::string FingerprintOfAll(std::initializer_list<std::string_view> pieces);

}  // namespace gearbox
