// The settings' names and values.
module;
#include <unistd.h>
#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>
module belay.base.settings;
import belay.base.fail;
import belay.base.number;

namespace belay::core {
namespace {

bool choose(bool& flag, std::string_view value, std::string_view off = "0", std::string_view on = "1") {
  flag = value == on;
  return flag || value == off;
}

bool amount(Bytes& size, std::string_view value, Bytes least, Bytes most, Bytes unit) {
  const auto number = whole_number<Bytes>(value);
  if (!number || *number < least || *number > most) return false;
  size = *number * unit;
  return true;
}

bool any_text(std::string& setting, std::string_view value) {
  setting = value;
  return true;
}

using Value = std::string_view;

constexpr auto table = std::to_array<Setting>({
    {"BELAY_TRANSPORT", "auto or fabric", "Whether ranks on one host use shared memory or libfabric.",
     [](const Settings& settings) { return std::string(settings.fabric_only ? "fabric" : "auto"); },
     [](Settings& settings, Value value) { return choose(settings.fabric_only, value, "auto", "fabric"); }},
    {"BELAY_CHECK", "0 or 1", "Whether to make the checks that cost time.",
     [](const Settings& settings) { return text("{:d}", settings.check); },
     [](Settings& settings, Value value) { return choose(settings.check, value); }},
    {"BELAY_TYPE_CHECK", "0 or 1", "Whether receiving data as an incompatible type is an error.",
     [](const Settings& settings) { return text("{:d}", settings.type_check); },
     [](Settings& settings, Value value) { return choose(settings.type_check, value); }},
    {"BELAY_PROFILE", "0 or 1", "Whether to print time and bytes by call and rank when the job ends.",
     [](const Settings& settings) { return text("{:d}", settings.profile); },
     [](Settings& settings, Value value) { return choose(settings.profile, value); }},
    {"BELAY_TRACE", "the name of a file", "Where to write a timeline of calls and messages.",
     [](const Settings& settings) { return settings.trace; },
     [](Settings& settings, Value value) { return any_text(settings.trace, value); }},
    {"BELAY_UNEXPECTED_MIB", "a whole number from 0 to 1048576",
     "How many MiB a rank buffers for messages that it has not yet asked for.",
     [](const Settings& settings) { return text("{}", settings.unexpected_budget / mib); },
     [](Settings& settings, Value value) { return amount(settings.unexpected_budget, value, 0, mib, mib); }},
    {"BELAY_PROVIDER", "the name of a libfabric provider",
     "The provider to use, in place of the best one found.",
     [](const Settings& settings) { return settings.provider; },
     [](Settings& settings, Value value) { return any_text(settings.provider, value); }},
    {"BELAY_INTERFACE", "the name of a network interface or device", "The libfabric domain to use.",
     [](const Settings& settings) { return settings.interface; },
     [](Settings& settings, Value value) { return any_text(settings.interface, value); }},
    {"BELAY_SHOW_NETWORK", "0 or 1", "Whether each host says which provider and interface it chose, and why.",
     [](const Settings& settings) { return text("{:d}", settings.show_network); },
     [](Settings& settings, Value value) { return choose(settings.show_network, value); }},
    {"BELAY_PEER_TIMEOUT", "a whole number from 0 to 86400",
     "How many seconds a peer's host may be out of reach before the job ends. 0 means for ever.",
     [](const Settings& settings) { return text("{}", settings.peer_timeout); },
     [](Settings& settings, Value value) { return amount(settings.peer_timeout, value, 0, 86400, 1); }},
    {"BELAY_STRICT_REGISTRATION", "0 or 1",
     "Whether to register memory as network cards demand, even where the provider does not.",
     [](const Settings& settings) { return text("{:d}", settings.strict_registration); },
     [](Settings& settings, Value value) { return choose(settings.strict_registration, value); }},
    {"BELAY_LARGEST_TRANSFER", "a whole number from 512 to 1073741824",
     "The most bytes to give libfabric in one operation.",
     [](const Settings& settings) { return text("{}", settings.largest_transfer); },
     [](Settings& settings, Value value) {
       return amount(settings.largest_transfer, value, 512, 1024 * mib, 1);
     }},
});

// The compiler wrappers read these, and a build environment may well still be there at run time.
constexpr auto wrapper_variables = std::to_array<std::string_view>({"BELAY_CC", "BELAY_CXX", "BELAY_FC"});

[[noreturn]] void reject_unknown(std::string_view variable) {
  std::string known;
  for (const Setting& setting : table) known += text("{}{}", known.empty() ? "" : ", ", setting.variable);
  fail(ErrorClass::arg, "{} is not a setting of Belay. The settings are {}.", variable, known);
}

}  // namespace

std::span<const Setting> all_settings() { return table; }

Settings Settings::from_environment() {
  Settings settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    const std::string_view variable = assignment.substr(0, assignment.find('='));
    const std::string_view value = assignment.substr(std::min(variable.size() + 1, assignment.size()));
    if (!variable.starts_with("BELAY_") || value.empty() ||
        std::ranges::count(wrapper_variables, variable) > 0) {
      continue;
    }
    const auto* setting = std::ranges::find(table, variable, &Setting::variable);
    if (setting == table.end()) reject_unknown(variable);
    if (!setting->assign(settings, value)) {
      fail(ErrorClass::arg, "{} is \"{}\", but it must be {}.", variable, value, setting->valid_values);
    }
  }
  return settings;
}

}  // namespace belay::core
