// The variables of the tool interface, and the objects through which tools use them.
module;
#include <mpi.h>
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>
export module belay.abi.tool_variables;
export import belay.abi;

export namespace belay::abi {
using namespace core;

// The tool interface returns bare codes, so nobody would read a message.
[[noreturn]] void refuse_tool(int code) { throw Error(static_cast<ErrorClass>(code), ""); }

struct ToolObject : Object {
  static constexpr Kind kind = Kind::tool;
};

// A setting, as the text of its environment variable.
class Control final : public ToolObject {
 public:
  static constexpr int room = MPI_MAX_INFO_VAL;

  explicit Control(const Setting& setting) : setting_(setting) {}

  [[nodiscard]] std::string read() const {
    const Engine* running = runtime().engine();
    return setting_.show(running != nullptr ? running->settings() : Settings::from_environment());
  }

  // An engine takes its settings from the environment when it starts.
  void write(const std::string& value) const {
    if (runtime().started()) refuse_tool(MPI_T_ERR_CVAR_SET_NEVER);
    Settings trial;
    if (value.size() >= room || !setting_.assign(trial, value)) refuse_tool(MPI_T_ERR_INVALID);
    checked(::setenv(std::string(setting_.variable).c_str(), value.c_str(), 1), "set a variable");
  }

 private:
  const Setting& setting_;
};

struct Quantity {
  std::string_view name;
  int variable_class;
  std::uint64_t Counters::* field;
  std::string_view purpose;

  // It always runs, and cannot be changed.
  [[nodiscard]] bool level() const { return variable_class == MPI_T_PVAR_CLASS_LEVEL; }
};

inline constexpr auto quantities = std::to_array<Quantity>({
    {"bytes_sent_shared_memory", MPI_T_PVAR_CLASS_AGGREGATE, &Counters::bytes_sent_near,
     "The data of messages sent through shared memory, including those of collectives."},
    {"bytes_sent_fabric", MPI_T_PVAR_CLASS_AGGREGATE, &Counters::bytes_sent_far,
     "The data of messages sent through libfabric, including those of collectives."},
    {"packets_sent", MPI_T_PVAR_CLASS_COUNTER, &Counters::packets_sent,
     "The packets given to either transport."},
    {"packets_received", MPI_T_PVAR_CLASS_COUNTER, &Counters::packets_received,
     "The packets taken from either transport."},
    {"posted_receives", MPI_T_PVAR_CLASS_LEVEL, &Counters::posted_receives,
     "The receives that wait for a message, including Belay's own."},
    {"unexpected_messages", MPI_T_PVAR_CLASS_LEVEL, &Counters::unexpected_messages,
     "The messages that wait for a receive."},
});

// One tool's reading of a quantity. Unless that is a level, it counts only while started.
class Meter final : public ToolObject {
 public:
  explicit Meter(const Quantity& quantity) : quantity(quantity) {}

  [[nodiscard]] std::uint64_t read() const {
    if (running_ && runtime().engine() == nullptr && runtime().started())
      refuse_tool(MPI_T_ERR_NOT_ACCESSIBLE);
    return quantity.level() ? now() : value();
  }
  void write(std::uint64_t value) {
    if (quantity.level()) refuse_tool(MPI_T_ERR_PVAR_NO_WRITE);
    base_ = value;
    mark_ = now();
  }
  void run(bool running) {
    if (quantity.level()) refuse_tool(MPI_T_ERR_PVAR_NO_STARTSTOP);
    write(value());
    running_ = running;
  }

  const Quantity& quantity;

 private:
  [[nodiscard]] std::uint64_t now() const {
    const Engine* running = runtime().engine();
    return running != nullptr ? running->counters().*quantity.field : 0;
  }
  [[nodiscard]] std::uint64_t value() const {
    return base_ + (running_ ? std::max(now(), mark_) - mark_ : 0);
  }

  std::uint64_t base_ = 0;
  std::uint64_t mark_ = 0;
  bool running_ = false;
};

struct Experiment final : ToolObject {
  std::vector<Ref<Meter>> meters;
};

}  // namespace belay::abi
