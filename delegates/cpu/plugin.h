#pragma once

namespace gearbox {

// Registers "CpuPlugin", which is Gearbox's own CPU engine without XNNPACK. Linking
// @gearbox//:cpu_plugin does this before main(); call it where a linker drops static initialisers.
// Later calls do nothing.
void RegisterCpuPlugin();

}  // namespace gearbox
