#pragma once

namespace gearbox {

// Lets CompatibilityDatabase read JSON. Linking this library calls it before main().
void RegisterJsonDatabaseReader();

}  // namespace gearbox
