// What users can set. Each setting is defined once, here, and read from its BELAY_* variable.
module;
#include <span>
#include <string>
#include <string_view>
export module belay.base.settings;
export import belay.base.quantities;

export namespace belay::core {

struct Settings {
  bool fabric_only = false;
  bool check = false;
  bool type_check = true;
  bool profile = false;
  std::string trace;
  Bytes unexpected_budget = 64 * mib;
  std::string provider;
  std::string interface;
  bool show_network = false;
  Count peer_timeout = 60;  // in seconds
  bool strict_registration = false;
  Bytes largest_transfer = 1024 * mib;

  // Raises an error that names a misspelt variable or a bad value.
  static Settings from_environment();
};

struct Setting {
  std::string_view variable;
  std::string_view valid_values;
  std::string_view purpose;
  std::string (*show)(const Settings&);               // as the variable would spell it
  bool (*assign)(Settings&, std::string_view value);  // false for a bad value
};

std::span<const Setting> all_settings();

}  // namespace belay::core
