// A space of messages among some processes: the part of a communicator that matching needs.
module;
#include <cstdint>
#include <string>
#include <utility>
export module belay.message.context;
export import belay.message.group;

export namespace belay::core {

// Any one member makes an id, with Engine::new_context_id, and tells the others. Messages for a
// context that a rank does not have yet wait there like any other unexpected message.
enum class ContextId : std::uint64_t { world, self };

// Messages in different lanes of a context never match.
enum class Lane : std::uint8_t {
  user,
  collective,
  local,         // among this side of an intercommunicator: ranks are those of group()
  construction,  // for the constructors that take a tag from the user
  partitioned,
};

// The other end of a message. A receive may use any_source and any_tag; both may use proc_null.
struct Address {
  Rank rank = any_source;
  Tag tag = any_tag;
  Lane lane = Lane::user;
  // Identifies a collective call. A message with another identity than its receive is an error.
  std::uint32_t call = 0;
};

// The Address::call of a ready send under --check. No collective call has it, and any user's receive takes
// it.
inline constexpr std::uint32_t ready_send = 0x10;
constexpr bool of_collective(std::uint32_t call) { return call != 0 && call != ready_send; }

class Context : public Object {
 public:
  // `remote` is the other side of an intercommunicator.
  Context(ContextId id, Ref<const Group> group, Rank rank, Ref<const Group> remote = nullptr)
      : id_(id), rank_(rank), peers_(remote ? std::move(remote) : group), group_(std::move(group)) {}

  [[nodiscard]] ContextId id() const { return id_; }
  // For one that is handed out before its id is agreed, and has carried no message yet.
  void set_id(ContextId id) { id_ = id; }
  [[nodiscard]] Rank rank() const { return rank_; }
  [[nodiscard]] int size() const { return group_->size(); }
  [[nodiscard]] const Group& group() const { return *group_; }
  // Those whom ranks in messages name: the remote group, if there is one.
  [[nodiscard]] const Group& peers() const { return *peers_; }
  [[nodiscard]] bool inter() const { return peers_.get() != group_.get(); }

  // Every member takes one for each collective call, in the same order, so all get the same tag.
  Tag next_collective_tag() const { return static_cast<Tag>(collectives_++ & 0x7fffffff); }

  // What error messages call it.
  [[nodiscard]] virtual std::string describe() const { return "an internal context"; }

 private:
  ContextId id_;
  Rank rank_;
  mutable std::uint32_t collectives_ = 0;
  Ref<const Group> peers_;
  Ref<const Group> group_;
};

}  // namespace belay::core
