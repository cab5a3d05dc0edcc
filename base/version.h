#pragma once

namespace gearbox {

// Part of the key of every cache and verdict, so raise it in each release.
inline constexpr char kVersion[] = "0.2.0";

}  // namespace gearbox
