// Each function adds one subcommand, and is defined in <name>_command.cc.

#pragma once

#include "tools/command.h"

namespace gearbox::tools {

void AddRunCommand(Command& gearbox);
void AddBenchCommand(Command& gearbox);
void AddExperimentCommand(Command& gearbox);
void AddInspectCommand(Command& gearbox);
void AddExplainCommand(Command& gearbox);
void AddDevicesCommand(Command& gearbox);
void AddTuneCommand(Command& gearbox);
void AddDiagnoseCommand(Command& gearbox);
void AddQuarantineCommand(Command& gearbox);
void AddSettingsCommand(Command& gearbox);

// These add several subcommands to `gearbox settings`.
void AddSigningCommands(Command& settings);
void AddUpdateCommands(Command& settings);

}  // namespace gearbox::tools
