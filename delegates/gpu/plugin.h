#pragma once

namespace gearbox {

// Registers "GpuPlugin" and its driver. Linking @gearbox//:gpu_plugin does this before main(); call
// it where a linker drops static initialisers. Later calls do nothing.
void RegisterGpuPlugin();

}  // namespace gearbox
