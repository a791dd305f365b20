// The collective calls, each written once for both modes.
//
// The output is the last argument, or a type in angle brackets, and has a default. A container is sized to
// fit, with counts inferred, and a container of containers gets one for each rank. A span, a Buffer or a
// loan is filled with equal blocks. An output that is a temporary, or was moved in, is returned.
module;
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>
export module belay.api.collectives;
export import belay.api.call;

export namespace belay {

struct Root {
  int root = 0;
};

namespace detail {

struct Fresh {};

// What can hold a copy of T's elements.
template <class Given, class T = std::remove_cvref_t<Given>>
using Holder = std::conditional_t<!Range<T> || Array<T> || Resizable<T>, T, std::vector<Element<T>>>;

template <class Given, class T = std::remove_cvref_t<Given>>
using Gathered = std::vector<std::conditional_t<Plain<T>, T, Element<T>>>;

template <class Given>
using Parts = std::vector<Holder<Element<Given>>>;

struct AsItIs {
  template <class T>
  T operator()(T value) const {
    return value;
  }
};

}  // namespace detail

// A Comm is the blocking form. Comm::nonblocking() gives the other, whose calls return a Request.
template <detail::Mode mode>
class Collectives {
  using Where = detail::Where;
  using Fresh = detail::Fresh;
  using Pattern = detail::Pattern;

 public:
  Collectives(detail::Owner comm, int rank) : comm_(std::move(comm)), rank_(rank) {}

  auto barrier(Where where = Where::current()) const {
    if constexpr (mode == detail::Mode::blocking) {
      detail::barrier(comm_.get(), where);
    } else {
      return collect<Pattern::barrier, char>(detail::InPlace(), Fresh(), {}, where, {}, [](char) {});
    }
  }

  // Gives the root's value. A span, a Slice or a loan is filled instead.
  template <class T>
  [[nodiscard]] auto broadcast(T value, Root root = {}, Where where = Where::current()) const {
    return collect<Pattern::broadcast, T>(detail::InPlace(), std::move(value), root, where);
  }

  // The output is left as it was, apart from the root's.
  template <class Out = Fresh, class In>
  [[nodiscard]] auto gather(In&& in, Root root = {}, Out&& out = {}, Where where = Where::current()) const {
    return collect<Pattern::gather, detail::Gathered<In>>(std::forward<In>(in), std::forward<Out>(out), root,
                                                          where);
  }

  template <class Out = Fresh, class In>
  [[nodiscard]] auto allgather(In&& in, Out&& out = {}, Where where = Where::current()) const {
    return collect<Pattern::allgather, detail::Gathered<In>>(std::forward<In>(in), std::forward<Out>(out), {},
                                                             where);
  }

  // Gives each rank its element of the root's input.
  template <class Out = Fresh, class In>
  [[nodiscard]] auto scatter(In&& in, Root root = {}, Out&& out = {}, Where where = Where::current()) const {
    return collect<Pattern::scatter, detail::Holder<Element<In>>>(std::forward<In>(in),
                                                                  std::forward<Out>(out), root, where);
  }

  // The input is a range for each rank, or one range that divides evenly among them.
  template <class Out = Fresh, class In>
  [[nodiscard]] auto alltoall(In&& in, Out&& out = {}, Where where = Where::current()) const {
    return collect<Pattern::alltoall, detail::Parts<In>>(std::forward<In>(in), std::forward<Out>(out), {},
                                                         where);
  }

  // These two are for a Cartesian or a Graph, with a block for each source and destination.
  template <class Out = Fresh, class In>
  [[nodiscard]] auto neighbour_allgather(In&& in, Out&& out = {}, Where where = Where::current()) const {
    return collect<Pattern::neighbour_allgather, detail::Gathered<In>>(std::forward<In>(in),
                                                                       std::forward<Out>(out), {}, where);
  }

  template <class Out = Fresh, class In>
  [[nodiscard]] auto neighbour_alltoall(In&& in, Out&& out = {}, Where where = Where::current()) const {
    return collect<Pattern::neighbour_alltoall, detail::Parts<In>>(std::forward<In>(in),
                                                                   std::forward<Out>(out), {}, where);
  }

  // Takes a map from destinations to values, and gives one from sources to values. Its cost follows the
  // number of messages, and not the number of ranks.
  template <class Map>
  [[nodiscard]] auto sparse_alltoall(Map outgoing, Where where = Where::current()) const {
    if constexpr (detail::check_receivable<typename Map::mapped_type>() &&
                  detail::check_owning<typename Map::mapped_type>()) {
      Request<Map> request(new detail::Exchanging<Map>(std::move(outgoing)), where,
                           [&](auto& state) { return state.begin(comm_.get(), where); });
      if constexpr (mode == detail::Mode::blocking) {
        return std::move(request).wait(where);
      } else {
        return request;
      }
    }
  }

  // Reductions combine ranges element by element, and the output may be the input. The operation must be
  // associative. It need not commute: the lower rank's value is always on the left.
  template <class Out = Fresh, class In, class Op>
  [[nodiscard]] auto allreduce(In&& in, Op op, Out&& out = {}, Where where = Where::current()) const {
    return combine<Pattern::allreduce>(std::forward<In>(in), op, std::forward<Out>(out), where);
  }

  // What it returns is an optional, which is empty except on the root.
  template <class Out = Fresh, class In, class Op>
  [[nodiscard]] auto reduce(In&& in, Op op, Root root = {}, Out&& out = {},
                            Where where = Where::current()) const {
    const auto on_root = [here = rank_ == root.root]<class T>(T value) {
      return here ? std::optional<T>(std::move(value)) : std::nullopt;
    };
    return combine<Pattern::reduce>(std::forward<In>(in), op, std::forward<Out>(out), where, root, on_root);
  }

  template <class Out = Fresh, class In, class Op>
  [[nodiscard]] auto scan(In&& in, Op op, Out&& out = {}, Where where = Where::current()) const {
    return combine<Pattern::scan>(std::forward<In>(in), op, std::forward<Out>(out), where);
  }

  // Rank 0's output is left as it was, which for the default is value-initialised.
  template <class Out = Fresh, class In, class Op>
  [[nodiscard]] auto exscan(In&& in, Op op, Out&& out = {}, Where where = Where::current()) const {
    return combine<Pattern::exscan>(std::forward<In>(in), op, std::forward<Out>(out), where);
  }

  // The input is a range for each rank, or one range that divides evenly among them.
  template <class Out = Fresh, class In, class Op>
  [[nodiscard]] auto reduce_scatter(In&& in, Op op, Out&& out = {}, Where where = Where::current()) const {
    if constexpr (detail::Nested<std::remove_reference_t<In>>) {
      return reduce_scatter(detail::Shares<Element<Element<In>>>::of(in), std::move(op),
                            std::forward<Out>(out), where);
    } else {
      return collect<Pattern::reduce_scatter, std::vector<Element<In>>>(
          std::forward<In>(in), std::forward<Out>(out), {}, where, detail::operation_of<Element<In>>(op));
    }
  }

 protected:
  detail::Owner comm_;
  int rank_;

 private:
  template <Pattern pattern, class Default, class In, class Out, class Finish = detail::AsItIs>
  auto collect(In&& in, Out&& out, Root root, Where where, const detail::Operation& operation = {},
               Finish finish = {}) const {
    if constexpr (std::is_same_v<Out, Fresh>) {
      return collect<pattern, Default>(std::forward<In>(in), Default{}, root, where, operation, finish);
    } else {
      return detail::perform<mode, pattern>({comm_.get(), pattern, root.root, operation},
                                            std::forward<In>(in), std::forward<Out>(out), finish, where);
    }
  }

  template <Pattern pattern, class In, class Op, class Out, class Finish = detail::AsItIs>
  auto combine(In&& in, Op& op, Out&& out, Where where, Root root = {}, Finish finish = {}) const {
    return collect<pattern, detail::Holder<In>>(std::forward<In>(in), std::forward<Out>(out), root, where,
                                                detail::operation_of<Element<In>>(op), finish);
  }
};

}  // namespace belay
