// Making communicators and groups.
module;
#include <optional>
#include <source_location>
#include <span>
#include <utility>
module belay.api.comm;
import belay.api.boundary;
import belay.comm.placement;

namespace belay {
namespace {

using detail::Owner;
using detail::Where;

const core::Group& group_at(const Owner& group) { return core::object_at<core::Group>(group.get()); }

template <class Make>
Group new_group(Where where, Make make) {
  return core::api_call("belay::Group", where, [&](core::Engine&) { return Group(core::publish(make())); });
}

// Empty for a rank that is left out.
template <class Make>
std::optional<Comm> child_of(const Owner& parent, const char* name, Where where, Make make) {
  return core::api_call(name, where, [&](core::Engine&) -> std::optional<Comm> {
    core::Ref<core::Communicator> child = make(core::object_at<core::Communicator>(parent.get()));
    if (!child) return std::nullopt;
    return Comm(Owner(core::publish(std::move(child))), where);
  });
}

}  // namespace

int Group::size(Where where) const {
  return core::api_call("Group::size", where, [&](core::Engine&) { return group_at(group_).size(); });
}

std::optional<int> Group::translate(int rank, const Group& other, Where where) const {
  return core::api_call("Group::translate", where, [&](core::Engine&) {
    const core::Rank there = core::translate(group_at(group_), rank, group_at(other.group_));
    return there != core::undefined ? std::optional(there) : std::nullopt;
  });
}

Group Group::include(std::span<const int> ranks, Where where) const {
  return new_group(where, [&] { return core::include(group_at(group_), ranks); });
}
Group Group::exclude(std::span<const int> ranks, Where where) const {
  return new_group(where, [&] { return core::exclude(group_at(group_), ranks); });
}
Group Group::unite(const Group& other, Where where) const {
  return new_group(where, [&] { return core::unite(group_at(group_), group_at(other.group_)); });
}
Group Group::intersect(const Group& other, Where where) const {
  return new_group(where, [&] { return core::intersect(group_at(group_), group_at(other.group_)); });
}
Group Group::subtract(const Group& other, Where where) const {
  return new_group(where, [&] { return core::subtract(group_at(group_), group_at(other.group_)); });
}

Comm::Comm(Owner comm, Where where) : Collectives(std::move(comm), 0) {
  core::api_call("belay::Comm", where, [&](core::Engine&) {
    const auto& communicator = core::object_at<core::Communicator>(comm_.get());
    core::require_intra(communicator);
    rank_ = communicator.rank();
    size_ = communicator.size();
  });
}

Group Comm::group(Where where) const {
  return new_group(where, [&] {
    return core::make<core::Group>(core::object_at<core::Communicator>(comm_.get()).group());
  });
}

Comm Comm::duplicate(Where where) const {
  return *child_of(comm_, "Comm::duplicate", where, core::duplicate);
}

Comm Comm::split(int colour, int key, Where where) const { return *split(std::optional(colour), key, where); }

std::optional<Comm> Comm::split(std::optional<int> colour, int key, Where where) const {
  return child_of(comm_, "Comm::split", where, [&](const core::Communicator& parent) {
    const bool valid = colour.value_or(0) >= 0;
    auto child = core::split(parent, colour && valid ? *colour : core::undefined, key);
    if (!valid) core::fail(ErrorClass::arg, "The colour is {}. Use one from 0 up, or std::nullopt.", *colour);
    return child;
  });
}

std::optional<Comm> Comm::split(const Group& members, Where where) const {
  return child_of(comm_, "Comm::split", where, [&](const core::Communicator& parent) {
    return core::create(parent, group_at(members.group_));
  });
}

Comm Comm::split_by_host(Where where) const {
  return *child_of(comm_, "Comm::split_by_host", where, [](const core::Communicator& parent) {
    return core::split_by_type(parent, core::SplitType::shared, 0, core::Info());
  });
}

}  // namespace belay
