#pragma once

#include "runtime/c/opaque/stable_delegate.h"

namespace gearbox {

// Registers "StableDelegatePlugin" and "GpuModulePlugin", which both load the library that
// stable_delegate_loader_settings name. Linking @gearbox//:stable_plugin does this before main();
// call it where a linker drops static initialisers. Later calls do nothing.
void RegisterStableDelegatePlugin();

// Lets settings choose a delegate that is linked into the program, by its `delegate_name`. It must
// last as long as the process. The newest of a name wins. Thread-safe.
void RegisterStableDelegate(const TfLiteStableDelegate& delegate);

}  // namespace gearbox
