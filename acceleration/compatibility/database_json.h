#pragma once

namespace gearbox {

// Lets ServiceOptions::compatibility_db be JSON. Linking this library calls it before main().
void RegisterJsonDatabaseReader();

}  // namespace gearbox
