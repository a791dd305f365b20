// One collective call as the library sees it, and how C++ arguments become one in either mode.
module;
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>
export module belay.api.call;
export import belay.api.lend;
export import belay.api.operation;
export import belay.api.request;

export namespace belay::detail {

enum class Mode : bool { blocking, nonblocking };

// clang-format off
enum class Pattern : std::uint8_t {
  barrier = 1, broadcast, gather, scatter, allgather, alltoall,
  reduce, allreduce, reduce_scatter, scan, exscan, neighbour_allgather, neighbour_alltoall,
};
// clang-format on

constexpr bool reduces(Pattern pattern) { return pattern >= Pattern::reduce && pattern <= Pattern::exscan; }
constexpr bool sends_parts(Pattern pattern) {
  return pattern == Pattern::scatter || pattern == Pattern::alltoall ||
         pattern == Pattern::neighbour_alltoall;
}
constexpr bool receives_parts(Pattern pattern) {
  return !reduces(pattern) && pattern != Pattern::broadcast && pattern != Pattern::scatter;
}

// A side that is a range of ranges has a function that gives each part. Then `send` is only the address
// of that range and its number of parts, and `receive` is resized to `parts`.
struct Call {
  Handle comm;
  Pattern pattern;
  int root;
  Operation operation;
  View send{};
  bool same_size = false;                             // on every rank, as the type of the input shows
  const std::vector<std::int64_t>* shares = nullptr;  // of an input that is Shares
  Destination receive{};
  View (*send_part)(const void* range, std::size_t index) = nullptr;
  Destination (*receive_part)(void* range, std::size_t parts, std::size_t index) = nullptr;
};

void barrier(Handle comm, Where where);
void run(const Call& call, Where where);
// With loans, the operation goes to their ledgers and the result is empty.
Pending start(const Call& call, Where where, LedgerId output = {}, LedgerId input = {});

// The input of a call whose output is its input too.
struct InPlace {
  char unused;
};

template <class T>
concept Nested = Contiguous<T> && !Plain<T> && !Flat<T> && Flat<Element<T>>;

// The input of a reduce_scatter that has a row for each rank: those rows end to end, and their lengths.
template <class T>
struct Shares : std::vector<T> {
  template <class Rows>
  static Shares of(const Rows& rows) {
    Shares all;
    for (const auto& row : rows) {
      all.insert(all.end(), row.begin(), row.end());
      all.lengths.push_back(row.size());
    }
    return all;
  }

  std::vector<std::int64_t> lengths;
};

template <Pattern pattern, class In, class Out>
class Binding {
  static constexpr bool in_parts = sends_parts(pattern) && Nested<In>;
  static constexpr bool out_parts = receives_parts(pattern) && Nested<Out> && Resizable<Element<Out>>;

 public:
  static constexpr bool check() {
    if constexpr (check_sendable<In>() && check_receivable<Out>()) {
      constexpr bool rows =
          pattern == Pattern::broadcast || ((Row<In> || in_parts) && (Row<Out> || out_parts));
      static_assert(rows,
                    "belay: this collective takes plain values or ranges of them. Only broadcast and "
                    "sparse_alltoall take any sendable type.");
      static_assert(!reduces(pattern) || std::is_same_v<Element<In>, Element<Out>>,
                    "belay: the input and the output of a reduction must have the same elements.");
      static_assert(!reduces(pattern) || !(Sliced<In> || Sliced<Out>),
                    "belay: a reduction cannot work on a Slice. Copy its elements into a container.");
      return rows;
    }
    return false;
  }

  // Whether the engine would read memory that a copy of the input does not own.
  static constexpr bool borrows = in_parts ? !Owning<In> || !Owning<Element<In>> : Direct<In> && !Owning<In>;

  void bind(Call& call, In& in, Out& out) {
    if constexpr (std::is_same_v<In, InPlace>) {
      call.send = output_.source(out);
    } else if constexpr (in_parts) {
      call.send = {&in, in.size(), type_of<Element<Element<In>>>()};
      call.send_part = [](const void* range, std::size_t index) {
        return view_of(static_cast<const In*>(range)->data()[index]);
      };
    } else {
      call.send = input_.source(in);
      call.same_size = Plain<In>;
      if constexpr (std::is_same_v<In, Shares<Element<In>>>) call.shares = &in.lengths;
    }
    if constexpr (out_parts) {
      call.receive = {{nullptr, 0, type_of<Element<Element<Out>>>()}, &out};
      call.receive_part = [](void* range, std::size_t parts, std::size_t index) {
        Out& whole = *static_cast<Out*>(range);
        whole.resize(parts);
        return Wire<Element<Out>>::destination(whole[index]);
      };
    } else {
      call.receive = output_.destination(out);
    }
  }

  void deliver(Out& out, Where where) {
    if constexpr (!out_parts) output_.deliver(out, where);
  }

 private:
  Wire<In> input_;
  Wire<Out> output_;
};

template <Pattern pattern, class In, class Out, class Finish>
struct Collecting final : State<std::invoke_result_t<Finish&, Out>> {
  Collecting(In input, Out output, Finish last)
      : in(std::move(input)), out(std::move(output)), finish(last) {}
  std::invoke_result_t<Finish&, Out> take(Status, Where where) override {
    binding.deliver(out, where);
    return finish(std::move(out));
  }

  In in;
  Out out;
  Finish finish;
  Binding<pattern, In, Out> binding;
};

// An output that the caller has given away comes back through `finish`. Any other is filled.
template <Mode mode, Pattern pattern, class Input, class Output, class Finish>
auto perform(Call call, Input&& in, Output&& out, Finish finish, Where where) {
  using In =
      std::conditional_t<mode == Mode::blocking, std::remove_reference_t<Input>, std::remove_cvref_t<Input>>;
  using Out = std::remove_reference_t<Output>;
  using Bound = Binding<pattern, In, Out>;
  constexpr bool given = !std::is_lvalue_reference_v<Output> && Owning<Out>;
  if constexpr (!Bound::check()) {
    return;
  } else if constexpr (mode == Mode::blocking) {
    check_blocking<In>(), check_blocking<Out>();
    Bound binding;
    binding.bind(call, in, out);
    run(call, where);
    binding.deliver(out, where);
    if constexpr (given) return finish(std::forward<Output>(out));
  } else if constexpr (Lent<Out> && (Lent<In> || std::is_same_v<In, InPlace>)) {
    In input = in;
    Bound().bind(call, input, out);
    if constexpr (Lent<In>) {
      start(call, where, out.ledger(), in.ledger());
    } else {
      start(call, where, out.ledger());
    }
  } else if constexpr (!given || Bound::borrows) {
    static_assert(given && !Bound::borrows,
                  "belay: a nonblocking collective must own its input and output, or have loans of both.");
  } else {
    using Held = Collecting<pattern, In, Out, Finish>;
    return Request<std::invoke_result_t<Finish&, Out>>(
        new Held(std::forward<Input>(in), std::forward<Output>(out), finish), where, [&](Held& held) {
          held.binding.bind(call, held.in, held.out);
          return start(call, where);
        });
  }
}

struct Parcel {
  int to;
  View data;
};

// Each message goes to the `next` destination, and then `arrived` is called.
struct Sparse {
  Handle comm;
  const Parcel* parcels;
  std::size_t count;
  void* state;
  Destination (*next)(void* state);
  void (*arrived)(void* state, int source);
};
Pending start(const Sparse& call, Where where);

template <class Map>
class Exchanging final : public State<Map> {
  using Value = typename Map::mapped_type;

 public:
  explicit Exchanging(Map outgoing) : outgoing_(std::move(outgoing)), wires_(outgoing_.size()) {}

  Pending begin(Handle comm, Where where) {
    std::vector<Parcel> parcels;
    parcels.reserve(outgoing_.size());
    for (auto& [rank, value] : outgoing_) parcels.push_back({rank, wires_[parcels.size()].source(value)});
    const auto next = [](void* state) {
      Exchanging& self = *static_cast<Exchanging*>(state);
      return self.wire_.destination(self.next_);
    };
    const auto arrived = [](void* state, int source) {
      Exchanging& self = *static_cast<Exchanging*>(state);
      self.wire_.deliver(self.next_, {});
      self.incoming_.emplace(source, std::exchange(self.next_, {}));
    };
    return start(Sparse{comm, parcels.data(), parcels.size(), this, next, arrived}, where);
  }

  Map take(Status, Where) override { return std::move(incoming_); }

 private:
  Map outgoing_;
  std::vector<Wire<Value>> wires_;
  Map incoming_;
  Value next_{};
  Wire<Value> wire_;
};

}  // namespace belay::detail
