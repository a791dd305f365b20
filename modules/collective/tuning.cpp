// The thresholds that choose between algorithms. All ranks of a call must use the same ones.
export module belay.collective.tuning;
export import belay.base.quantities;

export namespace belay::core {

struct Tuning {
  // A node of a tree has 2^tree_bits - 1 children a level. Posting a small message costs a fraction of
  // its latency, so a fan of four beats a fan of two.
  int tree_bits = 2;
  // Up to this many ranks, each talks straight to every other: one round beats log p of them.
  int direct_ranks = 4;
  // Up to this many, a root serves each rank itself, and blocks are not forwarded to save messages.
  int flat_ranks = 16;
  // The peers that a rank has messages in flight with, which bounds its requests.
  int window = 16;
  // Forwarding a block through a tree copies it log p times, which costs more than a message of its own
  // past this size.
  Bytes forwarded_block = 1 * kib;
  // The same for all-to-all, where each rank forwards half of all blocks in every round.
  Bytes shuffled_block = 256;
  // A message this long spends more time being copied than on its way, so it pays to split the work
  // into more messages.
  Bytes long_message = 16 * kib;
  // Long vectors are processed in pieces of this size, which bounds temporary memory and lets a piece
  // stay in the cache between two steps. A multiple of 64, so that no piece ends inside a number.
  Bytes segment = 512 * kib;
  // The same, for an allreduce in which partners exchange whole pieces.
  Bytes exchanged_segment = segment;
  // Ranks share cores, so an algorithm with a round for each rank is never the best.
  bool few_rounds = false;

  // Ranks that share cores pay for every message in turn, so past a few of them 2p messages to a root
  // and back beat one round of p^2.
  [[nodiscard]] constexpr bool meets_at_root(int ranks) const { return few_rounds && ranks > 4; }
};

inline constexpr Tuning usual_tuning;

// Shared memory takes a piece this long at once, so the partner's can be folded in even in place.
inline constexpr Tuning one_host_tuning{.exchanged_segment = 64 * kib};

// With more ranks than cores, each round costs a trip through the scheduler, or some tens of messages.
inline constexpr Tuning crowded_tuning{
    .tree_bits = 5, .direct_ranks = 16, .flat_ranks = 32, .window = 32, .few_rounds = true};

}  // namespace belay::core
