// The tool information interface, MPI_T. Belay has no enumerations, events or sources, as the standard
// allows.
module;
#include <mpi.h>
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>
export module belay.abi.tool;
export import belay.abi.tool_variables;

namespace belay::abi {

int initialisations = 0;

void require_tools() {
  if (initialisations == 0) refuse_tool(MPI_T_ERR_NOT_INITIALIZED);
}

[[noreturn]] void refuse(int code) {
  require_tools();
  refuse_tool(code);
}

int number_of(const auto& items) {
  require_tools();
  return static_cast<int>(items.size());
}

const auto& item_at(const auto& items, int index) {
  if (index >= number_of(items) || index < 0) refuse(MPI_T_ERR_INVALID_INDEX);
  return items[index];
}

int index_named(const auto& items, std::string_view name, auto name_of) {
  const auto index = std::ranges::find(items, name, name_of) - items.begin();
  if (index == number_of(items)) refuse(MPI_T_ERR_INVALID_NAME);
  return static_cast<int>(index);
}

template <class T>
T& tool_object(Handle handle, int code) {
  require_tools();
  auto* object = dynamic_cast<T*>(registry().find<ToolObject>(handle));
  if (object == nullptr) refuse(code);
  return *object;
}

struct Category {
  std::string_view name;
  std::string_view purpose;
  int controls;
  int quantities;
};

std::array<Category, 2> categories() {
  return {{{"settings", "What the BELAY_* variables set.", number_of(all_settings()), 0},
           {"messages", "This rank's traffic and queues.", 0, number_of(quantities)}}};
}
Category category_at(int index) { return item_at(categories(), index); }

void count_up(std::span<int> indices, int size) {
  std::iota(indices.begin(), indices.begin() + std::min<std::ptrdiff_t>(size, std::ssize(indices)), 0);
}

Meter& meter_in(const Experiment& experiment, Handle handle) {
  auto& meter = tool_object<Meter>(handle, MPI_T_ERR_INVALID_HANDLE);
  if (std::ranges::count(experiment.meters, &meter, &Ref<Meter>::get) == 0) refuse(MPI_T_ERR_INVALID_HANDLE);
  return meter;
}

// MPI_T_PVAR_ALL_HANDLES passes over those that cannot be changed.
void change_meters(const Experiment& experiment, Handle handle, auto change) {
  if (handle != handle_of(MPI_T_PVAR_ALL_HANDLES)) return change(meter_in(experiment, handle));
  for (const Ref<Meter>& meter : experiment.meters) {
    if (!meter->quantity.level()) change(*meter);
  }
}

}  // namespace belay::abi

export namespace belay::abi {

// Where a name or description goes. Either pointer may be null.
struct ToolText {
  char* target;
  int* room;

  void set(std::string_view text) const {
    if (room == nullptr) return;
    if (target != nullptr && *room > 0) copy_text(text, target, *room);
    *room = static_cast<int>(text.size()) + 1;
  }
};

namespace kind {

template <class Base>
struct Wanted {
  static void out(const char* /*name*/, const void* /*target*/) {}
  static void store(auto value, auto* target) {
    if (target != nullptr) Base::store(value, target);
  }
};
using wanted_int = Wanted<integer>;
using wanted_datatype = Wanted<datatype>;
using cb_safety = integer;

struct source_order : Result {
  static void store(MPI_T_source_order order, MPI_T_source_order* target) { *target = order; }
};

struct tool_text {
  static ToolText in(const char* /*name*/, char* target, int* room) { return {target, room}; }
};

// The function checks it, since the code for a bad one depends on its sort.
struct pvar : HandleOf<ToolObject> {
  static Handle in(const char* /*name*/, const void* handle) { return handle_of(handle); }
};
using event_instance = pvar;
using event_registration = pvar;

struct tool_enum : Wanted<pvar> {
  static Handle in(const char* /*name*/, const void* handle) { return handle_of(handle); }
};
struct cvar : pvar {
  static Control& in(const char* /*name*/, const void* handle);
};
struct pvar_session : pvar {
  static Experiment& in(const char* /*name*/, const void* handle);
};

Control& cvar::in(const char* /*name*/, const void* handle) {
  return tool_object<Control>(handle_of(handle), MPI_T_ERR_INVALID_HANDLE);
}
Experiment& pvar_session::in(const char* /*name*/, const void* handle) {
  return tool_object<Experiment>(handle_of(handle), MPI_T_ERR_INVALID_SESSION);
}

}  // namespace kind

// Every level of thread support is there.
int t_init_thread(int required) {
  ++initialisations;
  return std::clamp<int>(required, MPI_THREAD_SINGLE, MPI_THREAD_MULTIPLE);
}
void t_finalize() {
  require_tools();
  if (--initialisations == 0) registry().remove_all(Kind::tool);
}

// Control variables

int t_cvar_get_num() { return number_of(all_settings()); }
int t_cvar_get_index(std::string_view name) { return index_named(all_settings(), name, &Setting::variable); }

std::tuple<int, Handle, Handle, int, int> t_cvar_get_info(int index, ToolText name, ToolText description) {
  const Setting& setting = item_at(all_settings(), index);
  name.set(setting.variable);
  description.set(std::string(setting.purpose) + " It is " + std::string(setting.valid_values) + ".");
  return {MPI_T_VERBOSITY_USER_BASIC, handle_of(MPI_CHAR), Handle::none, MPI_T_BIND_NO_OBJECT,
          MPI_T_SCOPE_ALL_EQ};
}

std::tuple<Ref<Control>, int> t_cvar_handle_alloc(int index, void* /*object*/) {
  return {make<Control>(item_at(all_settings(), index)), Control::room};
}
void t_cvar_handle_free(Held<ToolObject> held) {
  tool_object<Control>(held.handle, MPI_T_ERR_INVALID_HANDLE);
  held.release();
}
void t_cvar_read(const Control& control, void* buffer) {
  require("buf", buffer);
  copy_text(control.read(), static_cast<char*>(buffer), Control::room);
}
void t_cvar_write(const Control& control, const void* buffer) {
  require("buf", buffer);
  control.write(static_cast<const char*>(buffer));
}

// Performance variables

int t_pvar_get_num() { return number_of(quantities); }
int t_pvar_get_index(std::string_view name, int variable_class) {
  const int index = index_named(quantities, name, &Quantity::name);
  if (quantities[index].variable_class != variable_class) refuse(MPI_T_ERR_INVALID_NAME);
  return index;
}

using QuantityFacts = std::tuple<int, int, Handle, Handle, int, bool, bool, bool>;
QuantityFacts t_pvar_get_info(int index, ToolText name, ToolText description) {
  const Quantity& quantity = item_at(quantities, index);
  name.set(quantity.name);
  description.set(quantity.purpose);
  const bool level = quantity.level();
  return {MPI_T_VERBOSITY_TUNER_BASIC,
          quantity.variable_class,
          handle_of(MPI_UNSIGNED_LONG_LONG),
          Handle::none,
          MPI_T_BIND_NO_OBJECT,
          level,
          level,
          !level};
}

Ref<Experiment> t_pvar_session_create() {
  require_tools();
  return make<Experiment>();
}
void t_pvar_session_free(Held<ToolObject> held) {
  for (const Ref<Meter>& meter : tool_object<Experiment>(held.handle, MPI_T_ERR_INVALID_SESSION).meters)
    registry().remove(meter->handle());
  held.release();
}

std::tuple<Ref<Meter>, int> t_pvar_handle_alloc(Experiment& experiment, int index, void* /*object*/) {
  return {experiment.meters.emplace_back(make<Meter>(item_at(quantities, index))), 1};
}
void t_pvar_handle_free(Experiment& experiment, Held<ToolObject> held) {
  const Meter* meter = &meter_in(experiment, held.handle);
  std::erase_if(experiment.meters, [&](const Ref<Meter>& each) { return each.get() == meter; });
  held.release();
}

void t_pvar_start(const Experiment& experiment, Handle handle) {
  change_meters(experiment, handle, [](Meter& meter) { meter.run(true); });
}
void t_pvar_stop(const Experiment& experiment, Handle handle) {
  change_meters(experiment, handle, [](Meter& meter) { meter.run(false); });
}
void t_pvar_reset(const Experiment& experiment, Handle handle) {
  change_meters(experiment, handle, [](Meter& meter) { meter.write(0); });
}
void t_pvar_read(const Experiment& experiment, Handle handle, void* buffer) {
  const std::uint64_t value = meter_in(experiment, handle).read();
  require("buf", buffer);
  std::memcpy(buffer, &value, sizeof value);
}
void t_pvar_readreset(const Experiment& experiment, Handle handle, void* buffer) {
  t_pvar_read(experiment, handle, buffer);
  meter_in(experiment, handle).write(0);
}
void t_pvar_write(const Experiment& experiment, Handle handle, const void* buffer) {
  std::uint64_t value = 0;
  require("buf", buffer);
  std::memcpy(&value, buffer, sizeof value);
  meter_in(experiment, handle).write(value);
}

// Categories

int t_category_get_num() { return number_of(categories()); }
int t_category_get_index(std::string_view name) { return index_named(categories(), name, &Category::name); }
// They never change.
int t_category_changed() {
  require_tools();
  return 0;
}
std::tuple<int, int, int> t_category_get_info(int index, ToolText name, ToolText description) {
  const Category category = category_at(index);
  name.set(category.name);
  description.set(category.purpose);
  return {category.controls, category.quantities, 0};
}
void t_category_get_cvars(int index, std::span<int> indices) {
  count_up(indices, category_at(index).controls);
}
void t_category_get_pvars(int index, std::span<int> indices) {
  count_up(indices, category_at(index).quantities);
}
void t_category_get_categories(int index, std::span<int> /*indices*/) { category_at(index); }
void t_category_get_events(int index, std::span<int> /*indices*/) { category_at(index); }
int t_category_get_num_events(int index) {
  category_at(index);
  return 0;
}

// With no enumerations, events or sources, no name, index or handle of one is valid.

int t_event_get_num() { return number_of(std::span<int>()); }
int t_source_get_num() { return number_of(std::span<int>()); }
int t_event_get_index(std::string_view /*name*/) { refuse(MPI_T_ERR_INVALID_NAME); }
std::tuple<int, int, Handle, Handle, int> t_event_get_info(const auto&... /*all*/) {
  refuse(MPI_T_ERR_INVALID_INDEX);
}
std::tuple<MPI_T_source_order, Count, Count, Handle> t_source_get_info(const auto&... /*all*/) {
  refuse(MPI_T_ERR_INVALID_INDEX);
}
int t_source_get_timestamp(int /*index*/) { refuse(MPI_T_ERR_INVALID_INDEX); }
Handle t_event_handle_alloc(const auto&... /*all*/) { refuse(MPI_T_ERR_INVALID_INDEX); }
int invalid_handle(const auto&... /*all*/) { refuse(MPI_T_ERR_INVALID_HANDLE); }
Handle invalid_handle_for_info(const auto&... /*all*/) { refuse(MPI_T_ERR_INVALID_HANDLE); }

}  // namespace belay::abi
