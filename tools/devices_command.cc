// gearbox devices

#include <memory>
#include <string>

#include "acceleration/device/device.h"
#include "base/status_macros.h"
#include "tools/explanation.h"
#include "tools/subcommands.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

struct Options {
  Device::Options device;
  bool json = false;
};

absl::Status Show(const Options& options) {
  GEARBOX_ASSIGN_OR_RETURN(const std::unique_ptr<Device> device, Device::Open(options.device));
  const DeviceFacts facts = device->All();
  for (const std::string& note : device->notes()) PrintMessage("note", note);
  Print(options.json ? FactsReport(facts).ToString() : "This device\n" + FactsTable(facts));
  return absl::OkStatus();
}

}  // namespace

void AddDevicesCommand(Command& gearbox) {
  const auto options = std::make_shared<Options>();
  Command& command = gearbox.AddSubcommand("devices", "List the facts that a policy can test here");
  command.Add("--compatibility-db", "FILE", &options->device.compatibility_db,
              "Add what LiteRT's compatibility database derives");
  command.Add("--state-dir", "DIR", &options->device.state_dir,
              "Remember drivers' answers and crashes here");
  command.Add("--json", "", &options->json, "Print a device file, for 'explain --device'");
  command.action = [options] { return Show(*options); };
}

}  // namespace gearbox::tools
