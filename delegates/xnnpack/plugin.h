#pragma once

namespace gearbox {

// Registers "XNNPackPlugin" and makes XNNPACK the default delegate. Linking
// @gearbox//:xnnpack_plugin does this before main(); call it where a linker drops static
// initialisers. Later calls do nothing.
void RegisterXnnpackPlugin();

}  // namespace gearbox
