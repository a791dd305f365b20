// What every message of a collective says about its call, so that a rank in another call is noticed.
module;
#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
export module belay.collective.identity;
export import belay.base.error;
export import belay.collective.description;
import belay.base.fail;
import belay.base.report;

export namespace belay::core {

// The root of the allreduce with which a rank leaves the world, which sets it apart from the user's own.
inline constexpr Rank leaving_world = 0xfff;

class Identity {
 public:
  explicit Identity(std::uint32_t bits) : bits_(bits) {}
  Identity(const Collective& call, Rank own_rank) {
    using enum Collective::Pattern;
    // A rank with no neighbours need give no arrays, so it cannot tell which form it is in.
    const bool varying = call.pattern < neighbour_allgather && call.has_arrays();
    const int operation = call.reduction != nullptr ? static_cast<int>(call.reduction->id()) - user : 0;
    bits_ = pattern_field.holding(static_cast<int>(call.pattern)) | varying_field.holding(varying ? 1 : 0) |
            operation_field.holding(operation) |
            root_field.holding(call.root == root_here ? own_rank : call.root);
  }

  // What a rank sends instead of data once its call has failed.
  static Identity failure(ErrorClass cause) {
    return Identity(pattern_field.holding(failed) | root_field.holding(static_cast<int>(cause)));
  }

  // For data that is sent in pieces, whose sizes may agree although the totals do not.
  void add_total(Bytes total) { bits_ |= total_field.holding(1 + static_cast<int>(total % total_modulus)); }

  [[nodiscard]] std::uint32_t bits() const { return bits_; }

  // Why a message of `other`, which `sender` sent, does not belong to this call.
  [[nodiscard]] Error clash_with(Identity other, const std::string& sender, const Context& context) const;

 private:
  struct Field {
    std::uint32_t mask;

    [[nodiscard]] std::uint32_t holding(int value) const {
      return static_cast<std::uint32_t>(value) << std::countr_zero(mask) & mask;
    }
    [[nodiscard]] int of(std::uint32_t bits) const {
      return static_cast<int>((bits & mask) >> std::countr_zero(mask));
    }
  };
  static constexpr Field pattern_field{0xf};
  static constexpr Field varying_field{0x10};
  static constexpr Field operation_field{0x3e0};
  static constexpr Field root_field{0x3ffc00};
  static constexpr Field total_field{0xffc00000};
  static constexpr int total_modulus = 1021;  // the largest prime that fits
  static constexpr int failed = 15;
  static constexpr int user = static_cast<int>(Operator::user);

  [[nodiscard]] std::string describe(const Context& context) const;

  std::uint32_t bits_;
};

}  // namespace belay::core

namespace belay::core {

std::string Identity::describe(const Context& context) const {
  struct Traits {
    std::string_view name;
    bool rooted;
    bool reducing;
  };
  static constexpr std::array<Traits, 16> all{{{},
                                               {"barrier"},
                                               {"broadcast", true},
                                               {"gather", true},
                                               {"scatter", true},
                                               {"allgather"},
                                               {"all-to-all"},
                                               {"reduce", true, true},
                                               {"allreduce", false, true},
                                               {"reduce-scatter", false, true},
                                               {"scan", false, true},
                                               {"exclusive scan", false, true},
                                               {"neighbour allgather"},
                                               {"neighbour all-to-all"}}};
  const Traits& traits = all[pattern_field.of(bits_)];
  if (!traits.rooted && root_field.of(bits_) == leaving_world) return "MPI_Finalize";
  std::string words(traits.name);
  if (varying_field.of(bits_) != 0) words += " with varying counts";
  if (traits.reducing) {
    const Reduction operation(static_cast<Operator>(user + operation_field.of(bits_)), true);
    words += text(" by {}", operation.name());
  }
  if (traits.rooted) {
    const int roots = root_field.of(~0U) + 1;
    words += text(" with root {}", root_field.of(bits_));
    if (context.size() > roots || context.peers().size() > roots) words += text(" (modulo {})", roots);
  }
  return words;
}

Error Identity::clash_with(Identity other, const std::string& sender, const Context& context) const {
  if (pattern_field.of(other.bits_) == failed) {
    const auto cause = static_cast<ErrorClass>(root_field.of(other.bits_));
    return {cause, text("{} sent no data, because this collective call on {} failed there with {}.\n{}",
                        sender, context.describe(), name_of(cause), follows_another)};
  }
  if (((bits_ ^ other.bits_) & ~total_field.mask) == 0) {
    return {ErrorClass::count, text("{} gave another amount of data than this rank to the {} on {}.\n"
                                    "Count and datatype must describe the same amount on every rank.",
                                    sender, describe(context), context.describe())};
  }
  return {ErrorClass::not_same, text("{} called {} on {}, but this rank called {}.\n"
                                     "All ranks must make the same collective calls in the same order.",
                                     sender, other.describe(context), context.describe(), describe(context))};
}

}  // namespace belay::core
